"""The process's one connection to libclustrix, and the thread that waits for all of its jobs."""

from __future__ import annotations

import atexit
import ctypes
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from . import _library
from ._job import Ending, Job, Task
from ._library import Context, c

T = TypeVar("T")
Receiver = Callable[[Task, Ending], None]

log = logging.getLogger("clustrix_slurm")
log.addHandler(logging.NullHandler())

_LEVELS = {_library.LOG_WARNING: logging.WARNING, _library.LOG_INFO: logging.INFO}
_JOBS_NAMED = 10


def _log(data: object, level: int, line: bytes) -> None:
    log.log(_LEVELS.get(level, logging.DEBUG), "%s", os.fsdecode(line))


_logger = _library.Logger(_log)


class Waiter:
    """`lock` guards the context and every handle. No callback or unpickling runs under it."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self.context = Context()
        self._process = os.getpid()
        self._handle = _library.allocated(c.waiter_new(self.context.handle))
        self._watched: dict[int, tuple[Task, Receiver]] = {}
        self._unused: deque[int] = deque()
        self._announced: BaseException | None = None
        c.set_logger(self.context.handle, _library.LOG_DEBUG, _logger, None)
        threading.Thread(target=self._run, name="clustrix_slurm waiter", daemon=True).start()

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    def call(self, action: Callable[[], T]) -> T:
        """Runs `action` under the lock, and to its end even if Ctrl-C is pressed once.

        It runs outside the main thread, where a KeyboardInterrupt would strike in the library's
        logger and be lost, or between sbatch and noting the job that it made.
        """
        if self.is_inherited:
            raise RuntimeError("a future does not survive fork(); use attach() with its token")
        values: list[T] = []
        errors: list[BaseException] = []
        ended = threading.Event()

        def run() -> None:
            try:
                with self.lock:
                    values.append(action())
            except BaseException as error:
                errors.append(error)
            ended.set()

        if threading.current_thread() is not threading.main_thread():
            run()
        else:
            thread = threading.Thread(target=run, name="clustrix_slurm call", daemon=True)
            with self.interruptible():
                try:
                    thread.start()
                    ended.wait()
                except KeyboardInterrupt:
                    ended.wait(None if thread.ident else 1)
                    raise
        if errors:
            raise errors.pop()
        return values[0]

    def adopt(self, handle: int, attached: bool) -> Job:
        return Job(self.context, handle, self._unused, attached)

    def watch(self, task: Task, receiver: Receiver) -> None:
        """Needs the lock, as does forget()."""
        self.context.check(c.waiter_add(self._handle, task.handle))
        self._watched[task.handle] = task, receiver
        self.lock.notify()

    def is_watching(self, task: Task) -> bool:
        return task.handle in self._watched

    def forget(self, task: Task) -> None:
        c.waiter_remove(self._handle, task.handle)
        self._watched.pop(task.handle, None)

    def _next(self) -> tuple[Task, Receiver]:
        ended = ctypes.c_void_p()
        while True:
            while self._unused:
                c.job_free(self._unused.pop())
            if self._watched and c.waiter_next(self._handle, 0, ended) == _library.OK:
                return self._watched.pop(_library.allocated(ended.value))
            delay = c.waiter_delay(self._handle)
            self.lock.wait(None if delay < 0 else delay / 1000)

    def _serve_one(self) -> None:
        with self.lock:
            task, receiver = self._next()
            try:
                ending = task.read_ending()
            except Exception as trouble:  # such as a value that does not fit in memory
                ending = Ending(error=task.unreadable(trouble))
        receiver(task, ending)

    def _run(self) -> None:
        while True:
            try:
                self._serve_one()
            except BaseException:  # such as sys.exit() in a callback; other futures still wait
                log.exception("exception in the waiter")

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt as interrupt:
            self.announce(interrupt)
            raise

    def announce(self, interrupt: BaseException) -> None:
        """Says once for each Ctrl-C how to get back to the jobs that it leaves running."""
        tokens = list(dict.fromkeys(task.job.token for task, _ in list(self._watched.values())))
        if interrupt is self._announced or not tokens:
            return
        self._announced = interrupt
        lines = ["clustrix_slurm: interrupted, but the jobs go on. For their values:"]
        lines += [f"    clustrix_slurm.attach({token!r}).result()"
                  for token in tokens[:_JOBS_NAMED]]
        if len(tokens) > _JOBS_NAMED:
            lines.append(f"    and {len(tokens) - _JOBS_NAMED} more, which `clustrix ls` lists")
        lines.append("To end one: clustrix cancel TOKEN")
        print("\n".join(lines), file=sys.stderr, flush=True)


_current: Waiter | None = None
_starting = threading.Lock()


def current() -> Waiter:
    global _current
    with _starting:
        if _current is None:
            _current = Waiter()
        return _current


def announce(interrupt: object) -> None:
    if _current and isinstance(interrupt, KeyboardInterrupt):
        _current.announce(interrupt)


def _start_afresh() -> None:
    global _current, _starting
    _current, _starting = None, threading.Lock()


os.register_at_fork(after_in_child=_start_afresh)
# For a Ctrl-C that ends the program from elsewhere, such as concurrent.futures.wait().
atexit.register(lambda: announce(getattr(sys, "last_value", None)))
