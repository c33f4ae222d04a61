"""What must hold after a job, however badly it or its file system behaved."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from .job import Job
from .stage import PREFIX
from .waiting import wait_until

# Seconds within which the notary is gone, whatever happens.
NOTARY_BOUND = 90


def _facts(job: Job) -> dict[str, str]:
    """Like job.show(), but a job's name may hold a newline."""
    text = job.cluster.admin("scontrol", "-o", "show", "job", job.id)
    return dict(re.findall(r"\b(JobId|JobState|Restarts|ExitCode|BatchHost)=(\S+)", text))


def notaries(job: Job, user: str = "") -> list[int]:
    """The job's notary processes, as its node numbers them; or only those of one user."""
    found = subprocess.run(
        [*job.cluster.entrance("root", _facts(job)["BatchHost"]), "pgrep",
         *(["-u", user] if user else []), "-f", f"^[^ ]*clustrix-notary sign job={job} "],
        capture_output=True, text=True)
    assert found.returncode in (0, 1), found.stderr
    return [int(pid) for pid in found.stdout.split()]


def _find(top: Path, *tests: str) -> list[Path]:
    """Unlike Python's own walks, find copes with any depth."""
    found = subprocess.run(["find", top, *tests, "-print0"], capture_output=True, check=True)
    return [Path(os.fsdecode(path)) for path in found.stdout.split(b"\0")[:-1]]


def _check_record(job: Job, path: Path) -> Any:
    """Verifies with minisign, and compares with what Slurm says; so clustrix has no say."""
    __tracebackhide__ = True
    assert any(subprocess.run(["minisign", "-VHq", "-p", key, "-m", path]).returncode == 0
               for key in (PREFIX / "etc/clustrix/trusted").iterdir()), f"{path} does not verify"
    record = json.loads(path.read_bytes().decode())
    facts = _facts(job)
    assert record["job"]["cluster"] == job.cluster.name
    assert record["job"]["id"] == int(facts["JobId"])
    assert record["job"]["uid"] == job.user.uid
    assert record["attempt"] == int(facts["Restarts"])
    assert record["observed"]["node"] == facts["BatchHost"]
    if facts["JobState"] != "CANCELLED":
        assert "{code}:{signal}".format(**record["exit"]) == facts["ExitCode"]
    assert (record["outcome"] == "success") == (path.name == "result.json")
    assert (record["outcome"] == "success") == (facts["JobState"] == "COMPLETED")
    return record


def assert_harmless(job: Job) -> Any:
    """Waits for the job, whose ROOT is in its user's directory; returns its record, or None.

    The cluster's fixture sees to it that no node has drained.
    """
    __tracebackhide__ = True
    job.wait()
    wait_until(lambda: not notaries(job), "the notary to be gone", timeout=NOTARY_BOUND)
    root = job.user.dir
    assert _find(root, "!", "-uid", str(job.user.uid)) == []
    records = _find(root, "-type", "f", "(", "-name", "result.json", "-o", "-name", "error.json",
                    ")", "!", "-path", "*/out/*")
    assert len(records) <= 1
    return _check_record(job, records[0]) if records else None
