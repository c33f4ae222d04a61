"""libclustrix through ctypes. clustrix.h documents the calls."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint, c_void_p
from typing import Any

from ._errors import Error, UntrustedError

SONAME = "libclustrix.so.0"

OK, FAILED, INVALID, UNTRUSTED, NOT_ENDED, SYSTEM, MISSING = range(7)
STATE_PENDING, STATE_RUNNING, STATE_SUCCEEDED, STATE_FAILED, STATE_LOST = range(5)
LOG_WARNING, LOG_INFO, LOG_DEBUG = 1, 2, 3
CLEANUP_IF_EMPTY = 1
WHY_NO_PROBE = 1

Logger = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
_HANDLE, _OUT = c_void_p, POINTER(c_void_p)

# The result's type, then those of the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "free": (None, c_void_p),
    "context_new": (_HANDLE,),
    "context_free": (None, _HANDLE),
    "message": (c_char_p, _HANDLE),
    "reason": (c_char_p, _HANDLE),
    "set_logger": (None, _HANDLE, c_int, Logger, c_void_p),
    "request_new": (_HANDLE, _HANDLE),
    "request_free": (None, _HANDLE),
    "request_set_script_text": (c_int, _HANDLE, c_char_p),
    "request_add_option": (c_int, _HANDLE, c_char_p, c_char_p),
    "request_add_bytes": (c_int, _HANDLE, c_char_p, c_char_p, c_size_t),
    "request_add_argument": (c_int, _HANDLE, c_char_p),
    "request_add_input": (c_int, _HANDLE, c_char_p),
    "request_set_max_running": (c_int, _HANDLE, c_int64),
    "submit": (c_int, _HANDLE, _OUT),
    "attach": (c_int, _HANDLE, c_char_p, _OUT),
    "job_free": (None, _HANDLE),
    "job_state": (c_int, _HANDLE),
    "job_verdict": (c_int, _HANDLE),
    "job_id": (c_char_p, _HANDLE),
    "job_token": (c_char_p, _HANDLE),
    "job_directory": (c_char_p, _HANDLE),
    "job_index": (c_int64, _HANDLE),
    "job_task_count": (c_size_t, _HANDLE),
    "job_task": (_HANDLE, _HANDLE, c_size_t),
    "job_read_record": (c_int, _HANDLE, _OUT),
    "job_read_value": (c_int, _HANDLE, _OUT, POINTER(c_size_t)),
    "job_set_cleanup_on_success": (c_int, _HANDLE, c_int),
    "job_cancel": (c_int, _HANDLE),
    "waiter_new": (_HANDLE, _HANDLE),
    "waiter_add": (c_int, _HANDLE, _HANDLE),
    "waiter_remove": (None, _HANDLE, _HANDLE),
    "waiter_next": (c_int, _HANDLE, c_int64, _OUT),
    "waiter_delay": (c_int64, _HANDLE),
    "record_free": (None, _HANDLE),
    "record_json": (c_char_p, _HANDLE, c_void_p),
    "self_open": (c_int, _HANDLE, _OUT),
    "self_free": (None, _HANDLE),
    "self_stop_requested": (c_int, _HANDLE),
    "self_done": (c_int, _HANDLE),
    "self_draft_checkpoint": (c_int, _HANDLE, _OUT),
    "self_commit_checkpoint": (c_int, _HANDLE, c_char_p, _OUT),
    "why": (c_int, _HANDLE, c_char_p, c_uint, _OUT),
    "diagnosis_free": (None, _HANDLE),
    "diagnosis_cause": (c_char_p, _HANDLE),
    "diagnosis_summary": (c_char_p, _HANDLE),
    "diagnosis_next": (c_char_p, _HANDLE, c_size_t),
    "diagnosis_advice": (c_char_p, _HANDLE, c_size_t),
    "diagnosis_evidence": (c_char_p, _HANDLE, c_size_t),
}


@functools.cache
def _load() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(SONAME)
    except OSError as error:
        raise Error(f"cannot load libclustrix on {os.uname().nodename}: {error}. Install clustrix "
                    "there, or add its lib directory to LD_LIBRARY_PATH.", "no_library") from None


class _Calls:
    """`c.submit` is clustrix_submit(). The library is loaded by the first call."""

    def __getattr__(self, name: str) -> Any:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        call = getattr(_load(), "clustrix_" + name)
        call.restype, *call.argtypes = _SIGNATURES[name]
        setattr(self, name, call)
        return call


c = _Calls()


def encode(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a null character")
    return encoded


def decode(text: bytes | None) -> str | None:
    return None if text is None else os.fsdecode(text)


def allocated(handle: int | None) -> int:
    if not handle:
        raise MemoryError
    return handle


class Context:
    """A `struct clustrix`. With all that is made from it, it serves one thread at a time."""

    def __init__(self) -> None:
        self.handle = allocated(c.context_new())

    def __enter__(self) -> Context:
        return self

    def __exit__(self, *exception: object) -> None:
        c.context_free(self.handle)

    def error(self, code: int, kind: type[Error] = Error) -> Error:
        """The last error, given the code that came with it."""
        if code == UNTRUSTED:
            kind = UntrustedError
        return kind(os.fsdecode(c.message(self.handle)), os.fsdecode(c.reason(self.handle)))

    def check(self, code: int, kind: type[Error] = Error) -> None:
        if code != OK:
            raise self.error(code, kind)

    def make(self, call: Any, *arguments: object) -> int:
        """For a call that hands over a pointer through its last argument."""
        made = c_void_p()
        self.check(call(*arguments, made))
        return allocated(made.value)
