"""What each format has left behind still verifies, reads and resumes. See test/frozen/README.md."""

import json
import re

import pytest

from harness import PREFIX, SOURCE, program
from harness.work import ROWS, assert_right

ARCHIVE = SOURCE / "test/frozen/format-1.tar"
SAVED = SOURCE / "test/frozen/format-1-saved.tar"
KEYS = PREFIX / "etc/clustrix"


def thaw(user):
    """Returns the path of the public key."""
    user.run("tar", "-xf", ARCHIVE)
    [key] = (user.dir / "keys/trusted").iterdir()
    return key


def test_frozen_records_verify(user):
    key = thaw(user)
    for name, status in {"succeeded": 0, "failed": 1, "map/0": 0, "map/1": 1, "map": 1}.items():
        user.clustrix("verify", f"./{name}", "--key", key, status=status)
    user.clustrix("verify", "./succeeded", status=3)
    user.write("succeeded/out/\udcff name", "Odd\n")
    user.clustrix("verify", "./succeeded", "--key", key, status=3)


@pytest.fixture
def alice(private_cluster):
    """On a cluster that has kept the frozen key as its own."""
    cluster = private_cluster()
    user = cluster.user()
    thaw(user)
    cluster.admin("mount", "-t", "tmpfs", "-o", "mode=755", "keys", KEYS)
    cluster.admin("cp", "-rT", "--preserve=mode", user.dir / "keys", KEYS)
    return user


@pytest.mark.needs_root
def test_frozen_records_read_as_they_did(alice):
    assert alice.clustrix("result", "./succeeded").stdout == "forty-two\n"
    assert alice.clustrix("result", "./map/0").stdout == "one\n"
    status = json.dumps(json.loads(alice.clustrix("status", "--json", "./failed").stdout))
    assert '"state": "failed"' in status
    assert "no good" in alice.clustrix("why", "./failed").stdout


@pytest.mark.needs_root
def test_frozen_jobs_can_be_retried_and_the_frozen_key_signs(alice):
    for name in ("./failed", "./map"):
        alice.clustrix("retry", name, f"--output={alice.dir}/%j.out", env={"AGAIN": "yes"})
    alice.clustrix("wait", "./failed", "./map")
    assert alice.clustrix("result", "./failed").stdout == "whole\n"
    assert alice.clustrix("result", "./map/1").stdout == "two words\n"


def test_a_job_that_saved_on_a_warning_resumes(private_cluster):
    user = private_cluster().user()
    user.run("tar", "-xf", SAVED)
    retried = user.clustrix("retry", "./saved", f"--output={user.dir}/%j.out",
                            env={"WORK": str(program("work"))})
    job = user.job(retried.stdout)
    assert_right(job, resumed=1)
    assert job.result["reported"]["resumed_from"] == "ckpt.41.r0"


@pytest.mark.parametrize("archive, answer, skipped", [
    ("format-1-stages.tar", "once\nprinted\n55\n", ["once"]),
    ("format-2.tar", "one\ntwo three\n" + "".join(reversed(ROWS.splitlines(True))),
     ["value", "word"]),
], ids=["1", "2"])
def test_a_job_with_stages_verifies_and_resumes(private_cluster, archive, answer, skipped):
    user = private_cluster().user()
    user.run("tar", "-xf", SOURCE / "test/frozen" / archive)
    [key] = (user.dir / "trusted").iterdir()
    user.clustrix("verify", "./staged", "--key", key, status=1)
    retried = user.clustrix("retry", "./staged", f"--output={user.dir}/%j.out",
                            f"--export=PATH,WORK={program('work')}")
    job = user.job(retried.stdout)
    assert_right(job, answer, resumed=1)
    assert re.findall(r"stage (\w+) has finished before, and is skipped", job.log) == skipped
