"""Jobs around test/programs/work.c, judged by their answer: right, or stopped."""

import re
import shutil
import subprocess
from typing import Any, Iterable

import pytest

from .counter import request_save
from .job import Job
from .stage import program
from .user import User

SUM = "55\n"
ROWS = "".join(f"{term}\n" for term in range(1, 11))
TWO_NODES = ["--nodes=2", "--ntasks=2"]
MPIRUN = "mpirun --oversubscribe --bind-to none"
# A process that is warned and never ends is then waited for 10 s.
SHORT_LEAD = ["--time=30", "--clustrix-warn=20s"]
HAS_FUNSUB = subprocess.run(["bash", "-c", "x=${ :; }"], capture_output=True).returncode == 0


def cases(names: Iterable[str], main_path: str) -> list[Any]:
    """The names as parameters of a test, one of them with the marker main_path."""
    return [pytest.param(name, marks=pytest.mark.main_path if name == main_path else ())
            for name in names]


def needs(command: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(not shutil.which(command),
                              reason=f"needs {command}: scripts/packages applications")


def mpi_over_tcp(user: User) -> str:
    """A line of a script. Left alone, Open MPI 6 talks between these nodes over loopback."""
    interface = "eth0" if user.cluster.has("namespaces") else "lo"
    return ("export OMPI_MCA_btl=tcp,self OMPI_MCA_pml=ob1 PMIX_MCA_gds=hash "
            f"OMPI_MCA_btl_tcp_if_include={interface}")


def submit_work(user: User, text: str, *options: object) -> Job:
    """Submits text, in which $WORK is the program. A job that would loop soon gives up."""
    user.env["WORK"] = str(program("work"))
    return user.submit(text, "--clustrix-max-restarts=4", *options)


def interrupted(user: User, text: str) -> Job:
    """Submits text, and has it save and be requeued once its program is ready."""
    job = submit_work(user, text)
    request_save(job)
    return job


def requeued_when_ready(user: User, text: str) -> Job:
    """Submits text, and has Slurm requeue it once its program is ready."""
    job = user.submit(text)
    job.wait_for_log("is ready")
    user.run("scontrol", "requeue", job)
    return job


def _expect(job: Job, what: str, found: object, *wanted: object) -> None:
    __tracebackhide__ = True
    assert found in wanted, (
        f"the {what} of job {job} is {found!r:.200}, not {' or '.join(map(repr, wanted)):.200}")


def assert_right(job: Job, answer: str = SUM, *, restarts: int = 0, resumed: int = 0) -> None:
    """A verified success with this value, in which so many copies of work used their save."""
    __tracebackhide__ = True
    _expect(job, "state", job.wait(), "COMPLETED")
    job.user.clustrix("verify", job)
    _expect(job, "answer", job.user.clustrix("result", job).stdout, answer)
    _expect(job, "restart count", job.restarts, restarts)
    _expect(job, "count of saves used", job.log.count("has resumed"), resumed)


def assert_resumed(job: Job, answer: str = SUM, copies: int = 1) -> None:
    __tracebackhide__ = True
    assert_right(job, answer, restarts=1, resumed=copies)


def assert_stopped(job: Job, *named: object, restarts: int = 0) -> None:
    """A signed failure, for Slurm too, whose message has each of these words."""
    __tracebackhide__ = True
    state = job.wait()
    _expect(job, "outcome and state", (job.record["outcome"], state), ("failed", "FAILED"),
            ("out_of_memory", "FAILED"), ("out_of_memory", "OUT_OF_MEMORY"))
    job.user.clustrix("verify", job, status=1)
    _expect(job, "restart count", job.restarts, restarts)
    message = job.error["message"]
    for words in named:
        assert re.search(rf"{re.escape(str(words))}(?!\d)", message), f"no {words} in: {message}"


def assert_resumed_or_stopped(job: Job, answer: str = SUM, copies: int = 1) -> None:
    __tracebackhide__ = True
    if job.wait() == "COMPLETED":
        assert_resumed(job, answer, copies)
    else:
        assert_stopped(job, restarts=min(job.restarts, 1))
