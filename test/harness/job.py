"""A submitted job: what Slurm says of it, its log, and what clustrix left for it."""

from __future__ import annotations

import json
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Optional, TypeVar

from .waiting import TIMEOUT, describe, wait_until

if TYPE_CHECKING:
    from .user import User

T = TypeVar("T")

# In the order in which they speak for an array whose tasks differ.
LIVE_STATES = ("RUNNING", "SUSPENDED", "STOPPED", "SIGNALING", "CONFIGURING", "COMPLETING",
               "PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT")
FORGOTTEN = "FORGOTTEN"


def warned_after(seconds: int = 5) -> list[str]:
    """Options that get each attempt warned so soon, though no limit is shorter than a minute."""
    return ["--time=1", f"--clustrix-warn={60 - seconds}s"]


class Job:
    def __init__(self, user: User, job_id: str) -> None:
        self.user = user
        self.cluster = user.cluster
        self.id = job_id
        self.sbatch_stderr = ""
        self._log_path: Optional[Path] = None

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"<job {self.id}>"

    def task(self, index: int) -> Job:
        return self.user.job(f"{self.id}_{index}")

    def _state(self, since: Optional[float]) -> str:
        states = {entry.state for entry in self.cluster.queue(since, f"{self.id}|")
                  if self.id in (entry.id, entry.array_id)}
        ranked = [state for state in LIVE_STATES if state in states]
        return (ranked + sorted(states - {"COMPLETED"}) + list(states) + [FORGOTTEN])[0]

    @property
    def state(self) -> str:
        """As squeue puts it. An array is COMPLETED only if all of its tasks are."""
        return self._state(None)

    def show(self) -> dict[str, str]:
        """The fields of `scontrol show job`, such as ExitCode and Reason."""
        jobs = self.cluster.admin("scontrol", "-o", "show", "job", self.id)
        line = jobs.split("\nJobId=")[0]
        parts = re.split(r"(?:^| )([A-Z][\w:/]*)=", line)
        return {name: value.strip() for name, value in zip(parts[1::2], parts[2::2])}

    @property
    def restarts(self) -> int:
        return int(self.show()["Restarts"])

    @property
    def node(self) -> str:
        """Where the script runs."""
        return self.show()["BatchHost"]

    @property
    def log_path(self) -> Path:
        if self._log_path is None:
            self._log_path = self.user.dir / f"slurm-{self.id}.out"
            if not self._log_path.exists():
                self._log_path = self._ask_for_log_path()
        return self._log_path

    def _ask_for_log_path(self) -> Path:
        # For a task that has not started, Slurm shows a placeholder in place of the index.
        index = self.id.partition("_")[2]
        return Path(self.show()["StdOut"].replace("4294967294", index))

    @property
    def log(self) -> str:
        return self.user.read(self.log_path)

    @property
    def _index_link(self) -> Path:
        number = int(self.id.partition("_")[0])
        index = self.user.home / ".clustrix/index" / self.cluster.name
        return index / str(number // 1000) / str(number)

    @property
    def has_dir(self) -> bool:
        return self._index_link.exists() and self.dir.exists()

    @property
    def dir(self) -> Path:
        """The work directory. Of an array, the one that holds those of its tasks."""
        assert self._index_link.is_symlink(), f"job {self} has no link at {self._index_link}"
        return self._index_link.resolve() / self.id.partition("_")[2]

    def _read_record(self, name: str) -> Any:
        __tracebackhide__ = True
        present = [path.name for path in self.dir.glob("*.json")]
        assert name in present, f"job {self} has no {name}, but {present}"
        return json.loads((self.dir / name).read_bytes())

    @property
    def result(self) -> Any:
        """result.json, parsed but not verified."""
        return self._read_record("result.json")

    @property
    def error(self) -> Any:
        return self._read_record("error.json")

    @property
    def record(self) -> Any:
        """Whichever of the two there is."""
        return self.result if (self.dir / "result.json").exists() else self.error

    def cancel(self, *options: str) -> None:
        self.user.run("scancel", *options, self.id)

    def wait_until(self, condition: Callable[[], Optional[T]], what: str = "", *,
                   timeout: float = TIMEOUT) -> T:
        """Like harness.wait_until, but fails at once if the job ends first."""
        __tracebackhide__ = True
        start = time.monotonic()

        def check() -> Optional[T]:
            __tracebackhide__ = True
            if value := condition():
                return value
            state = self._state(max(start, time.monotonic() - 2))
            value = None if state in LIVE_STATES else condition()
            assert value or state in LIVE_STATES, f"job {self} ended {state} before {what}"
            return value

        what = what or describe(condition)
        return wait_until(check, what, timeout=timeout, interval=0.2)

    def wait_for_log(self, text: str, count: int = 1, *, timeout: float = TIMEOUT) -> Job:
        __tracebackhide__ = True
        self.wait_until(lambda: self.log.count(text) >= count,
                        f"its log had {text!r} {count} time(s)", timeout=timeout)
        return self

    def wait_for_state(self, *states: str, timeout: float = TIMEOUT) -> Job:
        __tracebackhide__ = True
        start = time.monotonic()
        self.wait_until(lambda: self._state(max(start, time.monotonic() - 0.5)) in states,
                        f"it was {' or '.join(states)}", timeout=timeout)
        return self

    def wait(self, *, timeout: float = TIMEOUT) -> str:
        """Waits, across requeues, until the job has ended, and returns Slurm's state for it."""
        __tracebackhide__ = True
        start = time.monotonic()

        def final_state() -> Optional[str]:
            state = self._state(max(start, time.monotonic() - 0.5))
            return None if state in LIVE_STATES else state

        return wait_until(final_state, f"job {self} to end", timeout=timeout)
