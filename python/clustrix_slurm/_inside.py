"""What a function can do for the job that it runs in."""

from __future__ import annotations

import ctypes
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ._errors import Error
from ._library import Context, c, encode

# In the attempt's directory. It tells _runner.py that some process, perhaps a worker of the
# function's, was told to stop, so that what the function returns is not its final value.
STOP_SEEN = "python-stopped"


def _in_job() -> bool:
    return "CLUSTRIX_DIR" in os.environ


@contextmanager
def _this_job() -> Iterator[tuple[Context, int]]:
    with Context() as context:
        job = context.make(c.self_open, context.handle)
        try:
            yield context, job
        finally:
            c.self_free(job)


class _Listener:
    """From its first question until it is closed, the process takes the warning by polling."""

    def __init__(self) -> None:
        self.job: int | None = None
        self.stopped = False
        self.had_handler = False
        self.renew_lock()
        os.register_at_fork(after_in_child=self.renew_lock)

    def renew_lock(self) -> None:
        self.lock = threading.Lock()

    def note_handler(self) -> None:
        """A process with a handler gets the signal, and may stop without having asked us."""
        if not self.had_handler:
            handler = signal.getsignal(signal.SIGUSR1)
            self.had_handler = handler not in (signal.SIG_DFL, signal.SIG_IGN)

    def ask(self) -> bool:
        # Not blocking, since a signal handler may ask while the code that it interrupted does.
        if self.stopped or not self.lock.acquire(blocking=False):
            return self.stopped
        try:
            if self.job is None:
                if not _in_job():
                    return False
                self.context = Context()
                self.job = self.context.make(c.self_open, self.context.handle)
            self.note_handler()
            if c.self_stop_requested(self.job):
                Path(os.environ["CLUSTRIX_RESULT"]).with_name(STOP_SEEN).touch()
                self.stopped = True
            return self.stopped
        finally:
            self.lock.release()

    def close(self) -> bool:
        """Returns whether a warning can have reached the function only by its asking."""
        self.lock.acquire()  # and kept: a thread that outlives the function asks no more
        if self.job is None:
            return False
        c.self_free(self.job)
        c.context_free(self.context.handle)
        self.job = None
        self.note_handler()
        return not self.had_handler and not self.stopped

    def reopen(self) -> None:
        self.had_handler = False
        self.renew_lock()


_listener = _Listener()


def stop_listening() -> bool:
    """For _runner.py, after a call: whether it has asked, and no warning has reached it."""
    return _listener.close()


def listen_anew() -> None:
    """For _chunk.py, before a call: how the last one took the warning says nothing of this one."""
    _listener.reopen()


def confirm_finished() -> None:
    """For the runner that is stored with a job of an earlier release."""
    if stop_listening():
        with _this_job() as (context, job):
            context.check(c.self_done(job))


def stop_requested() -> bool:
    """Whether to save a checkpoint and return, because the job is about to be interrupted.

    Once this has returned true, what the function returns is dropped, and it is called again in
    the job's next attempt. Cheap enough for an inner loop. Always false outside a job.
    """
    return _listener.ask()


def resume_path() -> Path | None:
    """The checkpoint to start from, or None if there is none, as outside a job."""
    path = os.environ.get("CLUSTRIX_RESUME")
    return Path(path) if path else None


def _discard(draft: Path) -> None:
    with suppress(OSError):
        if draft.is_dir() and not draft.is_symlink():
            shutil.rmtree(draft)
        else:
            draft.unlink()


def _require_written(draft: Path) -> None:
    if not os.path.lexists(draft):
        raise Error(f"nothing was saved at {draft}. Write a file or make a directory at exactly "
                    "the path that checkpoint() gives; to a function that adds a suffix, such as "
                    "numpy.save, pass an open file.", "no_checkpoint")


@contextmanager
def checkpoint() -> Iterator[Path]:
    """Gives an unused path, at which to write a file or make a directory.

    If the block ends without an exception, that becomes the call's newest checkpoint. Otherwise
    it is removed, and so it is outside a job, where nothing could resume from it.
    """
    if not _in_job():
        with tempfile.TemporaryDirectory() as directory:
            yield Path(directory, "checkpoint")
            _require_written(Path(directory, "checkpoint"))
        return
    with _this_job() as (context, job):
        name = context.make(c.self_draft_checkpoint, job)
        draft = Path(os.fsdecode(ctypes.string_at(name)))
        c.free(name)
        try:
            yield draft
        except BaseException:
            _discard(draft)
            raise
        _require_written(draft)
        context.check(c.self_commit_checkpoint(job, encode(draft), None))
