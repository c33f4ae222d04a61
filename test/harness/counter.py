"""Jobs around test/programs/counter.c, which saves when it is warned and finishes on resuming."""

import re

from .job import Job
from .stage import program
from .user import User

NEXT_LINE = "the next line ran"


def submit_counter(user: User, text: str, *options: object) -> Job:
    """Submits text, in which $COUNTER is the program, followed by a last line that shows."""
    user.env["COUNTER"] = str(program("counter"))
    lines = re.sub(r"(?m)^ +", "", text).strip("\n")
    return user.submit(f"{lines}\necho {NEXT_LINE}\n", *options)


def request_save(job: Job, ranks: int = 1, attempts: int = 1) -> None:
    """Says "save and requeue now", once all ranks of this many attempts have been ready."""
    job.wait_for_log("is ready", ranks * attempts)
    job.cancel("--batch", "--signal=USR1")


def causes(job: Job) -> list[str]:
    return [entry["cause"] for entry in job.record["history"]]


def assert_resumed_once(job: Job, ranks: int = 1, signals: int = 1) -> None:
    """Each rank saved once, the job was requeued once, and the script went on only at the end."""
    __tracebackhide__ = True
    assert job.wait() == "COMPLETED"
    log = job.log
    for rank in range(ranks):
        assert log.count(f"rank {rank} is saving") == 1
        assert log.count(f"rank {rank} saved after {signals} signal(s)") == 1
        assert log.count(f"rank {rank} resumed") == 1
        assert log.count(f"rank {rank} finished") == 1
    assert "worker" not in log.replace(str(job.user.dir), "")
    assert log.count(NEXT_LINE) == 1
    assert log.index(NEXT_LINE) > log.rindex("clustrix: resuming from")
    assert job.restarts == 1
    assert job.result["attempt"] == 1
