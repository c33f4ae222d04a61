"""Jobs as libclustrix holds them. Whoever calls these holds the waiter's lock."""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
import weakref
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from . import _library
from ._errors import Error, JobError, SubmitError, UntrustedError
from ._library import Context, c, decode, encode
from ._options import unknown_keyword

if TYPE_CHECKING:
    from ._call import Submission

E = TypeVar("E", bound=Error)


@dataclass
class Ending:
    """What a job left: a verified value, or else an error and perhaps a verified record."""

    value: bytes | None = None
    record: Any = None
    error: Error | None = None


class Job:
    """A submitted or attached job. The handles of its tasks last as long as it does."""

    def __init__(self, context: Context, handle: int, unused: deque[int], attached: bool) -> None:
        self.context = context
        self.handle = handle
        self.attached = attached
        self.cleanup = False
        # The collector runs in any thread, so the handle is only noted for the waiter to free.
        weakref.finalize(self, unused.append, handle)
        self.token = _token(handle)
        self.job_id = decode(c.job_id(handle))
        self.directory = decode(c.job_directory(handle))
        self.handles: list[int] = [c.job_task(handle, position)
                                   for position in range(c.job_task_count(handle))] or [handle]
        self.is_map = self.handles != [handle]
        self.undelivered = set(self.handles)

    def tasks(self) -> list[Task]:
        return [Task(self, handle) for handle in self.handles]

    def cancel(self) -> None:
        self.context.check(c.job_cancel(self.handle))

    def clean_up(self) -> None:
        """Removes the directory now. Set earlier, it would go before the value is unpickled."""
        c.job_set_cleanup_on_success(self.handle, _library.CLEANUP_IF_EMPTY)


def _token(handle: int) -> str:
    token, index = decode(c.job_token(handle)), c.job_index(handle)
    if token is None:
        return decode(c.job_id(handle)) or ""
    return token if index < 0 else f"{token}:{index}"


class Task:
    """A task of a map, or the whole of any other job."""

    def __init__(self, job: Job, handle: int) -> None:
        self.job = job
        self.handle = handle
        self.token = _token(handle)
        self.refresh()

    def refresh(self) -> None:
        self.job_id = decode(c.job_id(self.handle))
        self.directory = decode(c.job_directory(self.handle))

    def label(self, error: E) -> E:
        error.token, error.job_id, error.directory = self.token, self.job_id, self.directory
        return error

    def unreadable(self, trouble: BaseException) -> Error:
        error = self.label(Error(
            f"what job {self.token} left cannot be loaded here: {type(trouble).__name__}: "
            f"{trouble}. It is kept: in an environment like the job's, call "
            f"attach({self.token!r}).result()", "unreadable_value"))
        error.__cause__ = trouble
        return error

    def state(self) -> int:
        return int(c.job_state(self.handle))

    def cancel(self) -> None:
        self.job.context.check(c.job_cancel(self.handle))

    def read_ending(self) -> Ending:
        self.refresh()
        context = self.job.context
        code = c.job_verdict(self.handle)
        try:
            if code == _library.OK:
                return Ending(value=self._read_value())
            kind = JobError if code in (_library.FAILED, _library.MISSING) else Error
            error = self.label(context.error(code, kind))
            return Ending(error=error,
                          record=self._read_record() if code == _library.FAILED else None)
        except Error as trouble:
            return Ending(error=self.label(trouble))

    def _read_record(self) -> Any:
        record = self.job.context.make(c.job_read_record, self.handle)
        try:
            fields = json.loads(c.record_json(record, None))
        finally:
            c.record_free(record)
        # A signature says whose a pickle is, not that it is harmless.
        if fields["job"]["uid"] != os.geteuid():
            raise UntrustedError(
                f"job {self.token} is a foreign one, of uid {fields['job']['uid']}. To unpickle "
                "what it left would run that user's code as you.", "foreign")
        return fields

    def _read_value(self) -> bytes:
        # The owner of a job that was submitted here is known, and libclustrix holds it to that.
        record = self._read_record() if self.job.attached else None
        memory, size = ctypes.c_void_p(), ctypes.c_size_t()
        self.job.context.check(c.job_read_value(self.handle, memory, size))
        try:
            # string_at() stops at 2 GiB.
            value = bytes((ctypes.c_char * size.value).from_address(memory.value or 0))
        finally:
            c.free(memory)
        if record and value and (hashlib.blake2b(value).hexdigest()
                                 != record.get("value", {}).get("blake2b")):
            raise UntrustedError(f"the record of job {self.token} changed while its value was "
                                 "being read", "changed_output")
        return value


def _fill(context: Context, request: int, submission: Submission) -> None:
    def check(code: int) -> None:
        context.check(code, SubmitError)

    check(c.request_set_script_text(request, encode(submission.script)))
    for word in submission.words:
        check(c.request_add_option(request, encode(word), None))
    for name, content in submission.files.items():
        check(c.request_add_bytes(request, encode(name), content, len(content)))
    add = c.request_add_input if submission.is_map else c.request_add_argument
    for address in submission.addresses:
        check(add(request, encode(address)))
    if submission.is_map and submission.max_running:
        check(c.request_set_max_running(request, submission.max_running))


def submit(context: Context, submission: Submission) -> int:
    """Returns the job's handle."""
    request = _library.allocated(c.request_new(context.handle))
    job = ctypes.c_void_p()
    try:
        _fill(context, request, submission)
        code = c.submit(request, job)
    finally:
        c.request_free(request)
    if code == _library.OK:
        return _library.allocated(job.value)
    error = context.error(code, SubmitError)
    if job.value:  # some of it is in the queue, or may be
        error.token, error.job_id = _token(job.value), decode(c.job_id(job))
        error.directory = decode(c.job_directory(job))
        c.job_free(job)
    keyword = unknown_keyword(submission.options, str(error))
    if keyword:
        raise TypeError(f"unknown keyword {keyword!r}: {error}")
    raise error
