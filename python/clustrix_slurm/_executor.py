"""Submitting calls, and finding them again."""

from __future__ import annotations

import concurrent.futures
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from . import _job, _waiter
from ._call import Call, Settings, Submission
from ._errors import Error
from ._future import Future, cancel_together
from ._library import c, encode

if TYPE_CHECKING:
    from typing_extensions import ParamSpec
    P = ParamSpec("P")
T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs each call as a Slurm job.

    Any option of sbatch is a keyword, with _ for -: `time=30` (minutes), `mem="8G"`,
    `cpus_per_task=4`, `exclusive=True`. Keywords given here win over those of @cluster.

    setup: lines for bash that run before Python, such as "module load cuda".
    python: the interpreter on the node, or the words of a command that starts one. By default,
        the one that is running.
    max_running: how many tasks of one map may run at once.
    cleanup_on_success: unless false, a job's directory is removed once its value was fetched, if
        it holds no outputs, checkpoints or other files that the function left.
    """

    __module__ = "clustrix_slurm"

    def __init__(self, *, setup: Sequence[str] | None = None,
                 python: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
                 max_running: int | None = None, cleanup_on_success: bool | None = None,
                 **options: object) -> None:
        self._keywords = dict(options, setup=setup, python=python, max_running=max_running,
                              cleanup_on_success=cleanup_on_success)
        Settings.of(self._keywords)
        self._lock = threading.Condition()
        self._unfinished: set[Future[Any]] = set()
        self._submitting = 0
        self._is_shut_down = False

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Submits `fn(*args, **kwargs)`, and returns when Slurm has taken the job."""
        call = Call(fn, self._keywords)
        return self._submit(call.once(args, kwargs), call.settings.cleanup)[0]

    def sweep(self, fn: Callable[..., T], /, *iterables: Iterable[Any]) -> list[Future[T]]:
        """Submits as map() does, but gives a future for each call."""
        return self._submit_all(fn, iterables, 1)

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: float | None = None,
            chunksize: int = 1) -> Iterator[T]:
        """Submits all calls as one job array, `chunksize` to a task, and gives values in order.

        The other tasks go on after one has failed, after the timeout, or if the iterator is left.
        """
        if not isinstance(chunksize, int) or chunksize < 1:
            raise ValueError(f"chunksize= takes a whole number above zero, not {chunksize!r}")
        deadline = None if timeout is None else time.monotonic() + timeout
        futures = deque(self._submit_all(fn, iterables, chunksize))

        def values() -> Iterator[T]:
            while futures:
                left = None if deadline is None else deadline - time.monotonic()
                yield from futures.popleft()._values(left)

        return values()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more calls. `cancel_futures` cancels running jobs as well as pending ones."""
        try:
            with self._lock:
                self._is_shut_down = True
                self._lock.wait_for(lambda: not self._submitting or not (wait or cancel_futures))
                futures = list(self._unfinished)
            if cancel_futures:
                cancel_together(futures)
            with self._lock:
                self._lock.wait_for(lambda: not wait or not self._unfinished)
        except KeyboardInterrupt as interrupt:
            _waiter.announce(interrupt)
            raise

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        _waiter.announce(error)
        self.shutdown(wait=not isinstance(error, KeyboardInterrupt))

    def _submit_all(self, fn: Callable[..., T], iterables: Sequence[Iterable[Any]],
                    chunksize: int) -> list[Future[T]]:
        call = Call(fn, self._keywords)
        return self._submit(call.for_each(list(zip(*iterables)), chunksize), call.settings.cleanup)

    def _submit(self, submission: Submission, cleanup: bool) -> list[Future[Any]]:
        waiter = _waiter.current()

        def start() -> list[Future[Any]]:
            job = waiter.adopt(_job.submit(waiter.context, submission), attached=False)
            job.cleanup = cleanup
            futures: list[Future[Any]] = [Future(waiter, [task]) for task in job.tasks()]
            with self._lock:
                self._unfinished.update(futures)
            for future in futures:
                future.add_done_callback(self._note_end)
            return futures

        with self._lock:
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._submitting += 1
        try:
            return waiter.call(start) if submission.addresses else []
        finally:
            with self._lock:
                self._submitting -= 1
                self._lock.notify_all()

    def _note_end(self, future: Any) -> None:
        with self._lock:
            self._unfinished.discard(future)
            self._lock.notify_all()


def attach(job: str | int | os.PathLike[str], *, cleanup_on_success: bool = False) -> Future[Any]:
    """The future of a job that was submitted earlier, by any process.

    `job` is a token, a Slurm id or a work directory. The value of a whole map is the list of its
    values. The directory stays, so that the job can be attached again, unless `cleanup_on_success`.
    """
    name = encode(str(job) if isinstance(job, int) else job)
    waiter = _waiter.current()

    def start() -> Future[Any]:
        found = waiter.adopt(waiter.context.make(c.attach, waiter.context.handle, name), True)
        if found.directory is None:
            raise Error(f"job {found.token} has no work directory, so it is not a call that "
                        "clustrix_slurm submitted, or it was cleaned up", "no_such_job")
        found.cleanup = cleanup_on_success
        return Future(waiter, found.tasks(), as_list=found.is_map)

    return waiter.call(start)
