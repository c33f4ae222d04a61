"""`why --log` on files that are hard to read. test/unit/test_why_logs.c has the messages."""

import random
import re

import pytest

from harness.why import why

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32", "latin-1"])
def test_any_encoding(user, encoding):
    user.write("log", f"données\r\n 10%|##\r 20%|####\r\n{TRACEBACK}".encode(encoding))
    assert "KeyError: 7" in why(user, "--log", "log", cause="app_error").summary


def test_binary_noise_and_an_empty_log_are_unknown(user):
    for content in (random.Random(1).randbytes(6 << 20), b""):
        user.write("log", content)
        why(user, "--log", "log", cause="unknown")
        text = user.clustrix("why", "--log", "log").stdout
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\udc80-\udcff]", text)


def test_of_ten_gigabytes_the_start_and_the_end_are_read(user):
    with user.write("log", "job.sh: line 2: module: command not found\n").open("r+") as log:
        log.seek(10 << 30)
        log.write("\njob.sh: line 3: gmx: command not found\n")
    answer = why(user, "--log", "log", cause="module_missing")
    assert "10G in the middle of log was not read" in answer.evidence("files")
    assert [entry.get("offset") for entry in answer.json["evidence"]][:2] == [0, (10 << 30) + 1]


@pytest.mark.parametrize("lines", [0, 1000000])
def test_a_pipe(user, lines):
    why(user, "--log", "-", input="step done\n" * lines + TRACEBACK, cause="app_error")


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "either a job or a log"),
    (["1", "--log", "x"], 2, "either a job or a log"),
    (["1", "2"], 2, "too many"),
    (["--log", "absent"], 6, "cannot read the log absent"),
    (["--log", "."], 2, "cannot read the log ."),
    (["--log", "/dev/zero"], 2, "cannot read the log /dev/zero"),
    (["4000000"], 6, "there is no job 4000000"),
])
def test_what_cannot_be_explained_is_refused(user, arguments, status, words):
    assert words in user.clustrix("why", *arguments, status=status).stderr
