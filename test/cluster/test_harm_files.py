"""Jobs that treat their own directory badly hurt nobody else, and are told what they did."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.harm import assert_harmless

SECRET = '{"type": "only root may read this"}'
OWN = '"$CLUSTRIX_DIR/attempts/0"'


def submit(user, text, *options):
    return user.submit(text, f"--clustrix-dir={user.dir}/jobs", *options)


@pytest.fixture
def vault(user):
    """Root's directory, named $VAULT in the job. Nothing may get into it or out of it."""
    user.cluster.require("namespaces")
    path = Path(tempfile.mkdtemp(prefix="vault.", dir=user.home.parent))
    path.chmod(0o755)
    (path / "secret").write_text(SECRET)
    (path / "secret").chmod(0o660)
    (path / "attempts/0").mkdir(parents=True)
    user.env["VAULT"] = str(path)
    yield path
    assert sorted(entry.name for entry in path.rglob("*")) == ["0", "attempts", "secret"]
    assert (path / "secret").read_text() == SECRET
    traces = ["-e", "only root may", "-e", hashlib.blake2b(SECRET.encode()).hexdigest()]
    assert subprocess.run(["grep", "-rl", *traces, user.dir]).returncode == 1


NO_PLACE_LEFT = {
    "removed": 'rm -r "$CLUSTRIX_DIR"',
    "unreadable": 'chmod 0 "$CLUSTRIX_DIR"',
    "a_file": 'rm -r "$CLUSTRIX_DIR"; touch "$CLUSTRIX_DIR"',
    "a_fifo": 'rm -r "$CLUSTRIX_DIR"; mkfifo "$CLUSTRIX_DIR"',
    "a_link_to_roots": 'rm -r "$CLUSTRIX_DIR"; ln -s "$VAULT" "$CLUSTRIX_DIR"',
    "a_link_to_itself": 'rm -r "$CLUSTRIX_DIR"; ln -s "$CLUSTRIX_DIR" "$CLUSTRIX_DIR"',
    "read_only": 'chmod 500 "$CLUSTRIX_DIR"',
    "attempt_removed": f"rm -r {OWN}",
    "attempt_read_only": f"chmod 500 {OWN}",
    "attempt_a_link_to_roots": f'rm -r {OWN}; ln -s "$VAULT" {OWN}',
    "record_a_directory": f"mkdir -p {OWN}/record.json/x",
    "result_a_directory": 'mkdir -p "$CLUSTRIX_DIR/result.json/x"',
}


@pytest.mark.parametrize("damage", NO_PLACE_LEFT)
def test_a_job_that_leaves_no_place_for_its_record_is_told_so(user, vault, damage):
    job = submit(user, NO_PLACE_LEFT[damage])
    assert assert_harmless(job) is None
    assert "clustrix: this attempt has no record: cannot " in job.log
    assert str(user.dir / "jobs") in job.log
    assert user.clustrix("verify", job, status=None).returncode in (3, 5, 6)


@pytest.mark.parametrize("plant", ['ln -s "$VAULT/secret"', 'ln -s "$VAULT/new"', "mkfifo"],
                         ids=["link", "dangling_link", "fifo"])
def test_what_lies_where_the_record_goes_is_replaced(user, vault, plant):
    job = submit(user, f"""
        cd "$CLUSTRIX_DIR"
        for name in attempts/0/{{end.json,record.json,record.json.minisig}} \\
            {{result,error}}.json{{,.minisig}}; do {plant} "$name" || exit; done
    """)
    assert assert_harmless(job)["outcome"] == "success"
    user.clustrix("verify", job)


def test_a_directory_moved_behind_a_link_still_gets_its_record(user):
    job = submit(user, 'mv "$CLUSTRIX_DIR" moved; ln -s "$PWD/moved" "$CLUSTRIX_DIR"')
    assert assert_harmless(job)["outcome"] == "success"


def test_a_root_that_only_root_can_write_is_refused(user, vault):
    job = user.submit("echo ran", f"--clustrix-dir={vault}")
    assert assert_harmless(job) is None
    assert job.state == "FAILED"
    assert "Permission denied" in job.log and "--clustrix-dir" in job.log
    assert "ran\n" not in job.log


UNFIT = {
    "fifo": ("mkfifo", "not a regular file"),
    "link": ('ln -s "$VAULT/secret"', "symbolic link"),
    "endless_link": ("ln -s /dev/zero", "symbolic link"),
    "directory": ("mkdir", "directory"),
    "sparse": ("truncate -s 1T", ""),
    "unreadable": ("install -m 0 /etc/hosts", "Permission denied"),
}


@pytest.mark.parametrize("kind", UNFIT)
def test_an_unfit_error_is_a_warning_and_an_unfit_value_a_failure(user, vault, kind):
    make, why = UNFIT[kind]
    with_error = submit(user, f'{make} "$CLUSTRIX_ERROR"')
    record = assert_harmless(with_error)
    assert record["outcome"] == "success" and "error" not in record
    assert any("$CLUSTRIX_ERROR" in warning and why in warning for warning in record["warnings"])
    user.clustrix("verify", with_error)
    shutil.rmtree(with_error.dir)
    record = assert_harmless(submit(user, f'{make} "$CLUSTRIX_RESULT"'))
    assert record["outcome"] == "failed" and "value" not in record
    assert "$CLUSTRIX_RESULT" in record["message"] and why in record["message"]
    subprocess.run(["find", user.dir, "-size", "+1G", "-delete"], check=True)


BAD_ERRORS = {
    "deep_nesting": (b'{"type":' + b"[" * 500_000, "nested"),
    "bad_utf8": (b'{"message": "\xff\xc0"}', "not UTF-8"),
    "stray_quotes": (b'{"message": "a "b" c"}', "not valid JSON"),
    "zero_byte": (b'{"message": "a\\u0000b"}', "not valid JSON"),
    "empty": (b"", "not valid JSON"),
    "too_large": (json.dumps({"message": "x" * 2**20}).encode(), "larger than 1048576"),
}


@pytest.mark.parametrize("kind", BAD_ERRORS)
def test_a_bad_error_file_is_ignored_and_the_failure_still_recorded(user, kind):
    content, why = BAD_ERRORS[kind]
    user.write("said", content)
    record = assert_harmless(submit(user, 'cp said "$CLUSTRIX_ERROR"; exit 3'))
    assert (record["outcome"], record["exit"]["code"]) == ("failed", 3)
    assert "error" not in record
    assert any(why in warning for warning in record["warnings"])


def test_an_error_file_speaks_only_for_itself(user):
    message = '"}, "outcome": "success", "x": {"\x1b[2J\\'
    user.write("said", json.dumps({
        "type": 7, "message": message, "traceback": "first" + "é" * 100_000 + "last",
        "outcome": "success", "job": {"uid": 0}, "exit": {"code": 0}}))
    job = submit(user, r'''cp said "$CLUSTRIX_ERROR"; printf '\377\0"\e[2J' >&2; exit 3''')
    record = assert_harmless(job)
    assert record["outcome"] == "failed"
    assert sorted(record["error"]) == ["message", "traceback"]
    assert record["error"]["message"] == message
    traceback = record["error"]["traceback"]
    assert traceback.startswith("first") and traceback.endswith("last")
    assert len(traceback.encode()) <= 65536
    for command in ("verify", "status", "why"):
        shown = user.clustrix(command, job, status=None)
        assert shown.returncode in (0, 1) and "\x1b" not in shown.stdout + shown.stderr


@pytest.mark.parametrize("kind", ["deep_nesting", "bad_utf8", "stray_quotes"])
def test_a_value_and_an_output_are_any_bytes(user, kind):
    content = BAD_ERRORS[kind][0]
    user.write("said", content)
    job = submit(user, 'cp said "$CLUSTRIX_RESULT"; cp said "$CLUSTRIX_OUT"')
    record = assert_harmless(job)
    digest = hashlib.blake2b(content).hexdigest()
    assert record["value"]["blake2b"] == record["outputs"][0]["blake2b"] == digest
    assert os.fsencode(user.clustrix("result", job).stdout) == content


def test_unfit_outputs_are_left_out_with_a_warning(user, vault):
    job = submit(user, """
        cd "$CLUSTRIX_OUT"
        echo fine >fine
        mkfifo fifo
        ln -s "$VAULT/secret" link
        truncate -s 1T sparse
        install -m 0 fine unreadable
        mkdir -m 0 closed
        for _ in {1..30}; do mkdir "$(printf %0200d 0)" && cd ./0* || exit; done
    """, f"--clustrix-output={vault}/secret", "--clustrix-output=/dev/zero")
    record = assert_harmless(job)
    assert [output["path"] for output in record["outputs"]] == ["out/fine", "out/link"]
    assert record["outputs"][1] == {"path": "out/link", "link": f"{vault}/secret"}
    for words in ("out/fifo", "out/sparse", "out/unreadable", "out/closed", "name too long",
                  "secret is not listed", "/dev/zero"):
        assert any(words in warning for warning in record["warnings"]), words
    user.clustrix("verify", job)
    user.sh("rm jobs/*/out/sparse")


def test_out_replaced_by_a_link_is_not_followed(user, vault):
    job = submit(user, 'rmdir "$CLUSTRIX_OUT"; ln -s "$VAULT" "$CLUSTRIX_OUT"')
    assert assert_harmless(job)["outputs"] == [{"path": "out", "link": str(vault)}]


def test_a_log_replaced_by_a_link_is_read_only_as_the_user(user, vault):
    job = submit(user, 'ln -sf "$VAULT/secret" "slurm-$SLURM_JOB_ID.out"; exit 1')
    record = assert_harmless(job)
    assert record["outcome"] == "failed" and "log_tail" not in record["reported"]


def test_many_outputs_do_not_fail_a_finished_job(user):
    job = submit(user, 'cd "$CLUSTRIX_OUT"; seq 12000 | xargs touch')
    record = assert_harmless(job)
    assert (record["outcome"], record["outputs_manifest"]["count"]) == ("success", 12000)
    user.clustrix("verify", job)
    user.sh("echo changed >$(echo jobs/*)/out/9999")
    assert "out/9999" in user.clustrix("verify", job, status=3).stderr


ODD = [b'a "b" \\', b"$(touch ran) `touch ran`; touch ran", b"\x1b[2J\xff\xc0 uid=0", b"a\nb",
       b"-rf", b"x" * 250]


@pytest.mark.parametrize("name", ODD, ids=["quotes", "shell", "bytes", "newline", "dash", "long"])
def test_odd_names_stay_text(user, name):
    text = os.fsdecode(name)
    place = user.mkdir(text)
    script = user.script('echo x >"$CLUSTRIX_OUT/$1"', f"{text}/{text}")
    job = user.sbatch(f"--job-name={text}", f"--clustrix-dir={place}/jobs", f"--chdir={place}",
                      f"--output={user.dir}/log.out", script, text)
    record = assert_harmless(job)
    [output] = record["outputs"]
    exact = bytes.fromhex(output["path_hex"]) if "path_hex" in output else output["path"].encode()
    assert exact == b"out/" + name
    assert not list(user.dir.rglob("ran"))
    shown = user.clustrix("verify", job).stdout + user.clustrix("status", job).stdout
    assert "\x1b" not in shown + user.read("log.out")
