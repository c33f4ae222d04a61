"""The future of a job, of one task of a map, or of all of them."""

from __future__ import annotations

import concurrent.futures
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from ._errors import JobError
from ._job import Ending, Job, Task
from ._library import STATE_FAILED, STATE_RUNNING, STATE_SUCCEEDED
from ._outcome import Outcome, diagnose, interpret
from ._waiter import Waiter, log

T = TypeVar("T")


class Future(concurrent.futures.Future[T]):
    """A concurrent.futures.Future whose work is a Slurm job. Executor and attach() make these."""

    __module__ = "clustrix_slurm"

    def __init__(self, waiter: Waiter, tasks: Sequence[Task], as_list: bool = False) -> None:
        super().__init__()
        self._waiter = waiter
        self._tasks = tasks
        self._as_list = as_list
        self._subject: Job | Task = tasks[0].job if as_list else tasks[0]
        self._outcomes: dict[int, Outcome] = {}
        self._diagnosing = threading.Lock()
        for task in tasks:
            waiter.watch(task, self._receive)

    @property
    def token(self) -> str:
        """The name to give to attach() and to the clustrix command; TOKEN:INDEX for a task."""
        return self._subject.token

    @property
    def job_id(self) -> str | None:
        """Slurm's id, such as "41" or "41_7"; None for a task that was never submitted."""
        return self._subject.job_id

    @property
    def directory(self) -> Path:
        """The work directory."""
        return Path(self._subject.directory or "")

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else "done" if self.done() else "not done"
        return f"<Future of job {self.job_id} ({self.token}): {state}>"

    def running(self) -> bool:
        """Whether the job was running at the waiter's last look."""
        with self._waiter.lock:
            return not self.done() and any(task.state() == STATE_RUNNING for task in self._tasks)

    def cancel(self) -> bool:
        """Cancels the job, even if it is running. Returns false if it has already ended."""
        if not self.done():
            _cancel(self._subject, [self])
        return self.cancelled()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        with self._waiter.interruptible():
            error = super().exception(timeout)
            self._diagnose()
            return error

    def result(self, timeout: float | None = None) -> T:
        error = self.exception(timeout)
        if error is not None:
            raise error
        self._note_delivery()
        return super().result()

    def _values(self, timeout: float | None) -> list[Any]:
        """The values of all calls that the task made."""
        value = self.result(timeout)
        return cast("list[Any]", value) if self._first_outcome().is_chunk else [value]

    def _first_outcome(self) -> Outcome:
        """That of the first task that failed, or else of the first task."""
        outcomes = [self._outcomes[task.handle] for task in self._tasks]
        return next((each for each in outcomes if each.error is not None), outcomes[0])

    def _receive(self, task: Task, ending: Ending) -> None:
        outcome = self._outcomes[task.handle] = interpret(task, ending)
        log.info("job %s %s", task.job_id,
                 "returned" if outcome.error is None else f"raised {type(outcome.error).__name__}")
        if len(self._outcomes) < len(self._tasks) or self.cancelled():
            return
        try:
            # Slurm soon forgets a job. But of a map's thousand failures, few will be read.
            if self._as_list or not task.job.is_map:
                self._diagnose()
        finally:
            self._finish(self._first_outcome())

    def _finish(self, outcome: Outcome) -> None:
        if outcome.error is not None:
            self.set_exception(outcome.error)
        elif self._as_list:
            self.set_result(cast(T, _flatten(self._outcomes[each.handle] for each in self._tasks)))
        else:
            self.set_result(outcome.value)

    def _diagnose(self) -> None:
        with self._diagnosing:
            outcome = self._first_outcome()
            if outcome.needs_diagnosis and isinstance(outcome.error, JobError):
                diagnose(outcome.error)
                outcome.needs_diagnosis = False

    def _note_delivery(self) -> None:
        """A directory goes only when the program has had every value: it may end before that."""
        job = self._tasks[0].job
        if job.cleanup and not self._waiter.is_inherited:
            job.undelivered.difference_update(task.handle for task in self._tasks)
            if not job.undelivered:
                job.cleanup = False
                self._waiter.call(job.clean_up)

    def _watched_tasks(self) -> list[Task]:
        return [task for task in self._tasks if self._waiter.is_watching(task)]

    def _give_up(self) -> bool:
        """After a cancel, under the lock. A job that had ended by then keeps its outcome."""
        tasks = self._watched_tasks()
        if all(task.state() in (STATE_SUCCEEDED, STATE_FAILED) for task in tasks):
            return False
        for task in tasks:
            self._waiter.forget(task)
        return True

    def _mark_cancelled(self) -> None:
        super().cancel()
        self.set_running_or_notify_cancel()  # wakes wait() and as_completed()


def _flatten(outcomes: Iterable[Outcome]) -> list[Any]:
    return [value for outcome in outcomes
            for value in (outcome.value if outcome.is_chunk else [outcome.value])]


def _cancel(subject: Job | Task, futures: Sequence[Future[Any]]) -> None:
    given_up: list[Future[Any]] = []

    def cancel() -> None:
        if any(future._watched_tasks() for future in futures):
            subject.cancel()
        given_up.extend(future for future in futures if future._give_up())

    try:
        futures[0]._waiter.call(cancel)
    finally:  # also after Ctrl-C, since nothing else will end a future that the waiter forgot
        for future in given_up:
            future._mark_cancelled()


def cancel_together(futures: Iterable[Future[Any]]) -> None:
    """Cancels whole jobs, so that a map costs one scancel and not one for each task."""
    by_job: dict[Job, list[Future[Any]]] = {}
    for future in futures:
        by_job.setdefault(future._tasks[0].job, []).append(future)
    for job, members in by_job.items():
        _cancel(job, members)
