"""From what a job left, once verified, to a value or an exception. _runner.py wrote it."""

from __future__ import annotations

import binascii
import ctypes
import itertools
import os
import pickle
import shlex
import zlib
from dataclasses import dataclass
from typing import Any

from ._errors import Error, JobError, RemoteError, RemoteTraceback, printable
from ._job import Ending, Task
from ._library import OK, WHY_NO_PROBE, Context, c, encode
from ._runner import MAGIC, PYTHON, rebuild


@dataclass
class Outcome:
    value: Any = None
    is_chunk: bool = False  # the value is a list of the values of several calls
    error: BaseException | None = None
    needs_diagnosis: bool = False


def _open(payload: bytes) -> tuple[str, str, memoryview]:
    """The kind, the Python and the body. The kind is empty if the runner did not write this."""
    line = payload[:100].partition(b"\n")[0]
    words = line.decode("ascii", "replace").rsplit(" ", 2)
    if len(words) != 3 or words[0] != MAGIC:
        return "", "", memoryview(b"")
    return words[1], words[2], memoryview(payload)[len(line) + 1:]


def _unpickle(python: str, body: bytes | memoryview) -> Any:
    if python not in ("any", PYTHON):
        raise ValueError(f"it may hold code of {printable(python)}, and this is {PYTHON}")
    return pickle.loads(body)


def _of_value(task: Task, payload: bytes) -> Outcome:
    kind, python, body = _open(payload)
    if kind not in ("value", "values"):
        return Outcome(error=task.label(Error(
            f"job {task.token} succeeded, but left no value that this version of clustrix_slurm "
            f"wrote. To see what it left: clustrix result {task.token}", "no_value")))
    try:
        return Outcome(_unpickle(python, body), is_chunk=kind == "values")
    except BaseException as trouble:  # a module may call sys.exit() as it is imported
        return Outcome(error=task.unreadable(trouble))


def _exception(task: Task, reported: dict[str, str], python: str, body: memoryview
               ) -> BaseException:
    kind, message, traceback = (reported.get(key, "") for key in ("type", "message", "traceback"))
    error: BaseException
    try:
        error = rebuild(_unpickle(python, zlib.decompress(binascii.a2b_base64(body))))
    except BaseException:
        error = task.label(RemoteError(printable(f"{kind}: {message}"), "failed"))
        error.type, error.message, error.traceback = kind, message, traceback
    # Not by assignment, which a frozen dataclass refuses.
    BaseException.__setattr__(error, "__cause__", RemoteTraceback(printable(
        f"job {task.job_id}, in {task.directory}\n{traceback.rstrip()}")))
    return error


def _environment_error(task: Task, reported: dict[str, str]) -> JobError:
    error = task.label(JobError(printable(reported.get("message", "")), "failed"))
    error.cause = "python_environment"
    error.advice = ["Choose an environment like the caller's with python= or setup=. Your own "
                    "modules must be in a directory that compute nodes can read."]
    error.next = [f"clustrix logs {shlex.quote(task.token)}"]
    if reported.get("traceback"):
        error.__cause__ = RemoteTraceback(printable("\n" + reported["traceback"].rstrip()))
    return error


def interpret(task: Task, ending: Ending) -> Outcome:
    if ending.value is not None:
        return _of_value(task, ending.value)
    # An exception may be only the symptom of a cancel, or of a worker that ran out of memory.
    if ending.record and ending.record["outcome"] == "failed":
        reported = ending.record.get("error", {})
        kind, python, body = _open(reported.get("data", "").encode())
        if kind == "exception":
            return Outcome(error=_exception(task, reported, python, body))
        if kind == "environment":
            return Outcome(error=_environment_error(task, reported))
    return Outcome(error=ending.error, needs_diagnosis=isinstance(ending.error, JobError))


def _lines(call: Any, diagnosis: ctypes.c_void_p) -> list[str]:
    lines = (call(diagnosis, position) for position in itertools.count())
    return [os.fsdecode(line) for line in itertools.takewhile(lambda x: x is not None, lines)]


def diagnose(error: JobError) -> None:
    """Fills in what `clustrix why` says. It asks Slurm, so it has a context of its own."""
    diagnosis = ctypes.c_void_p()
    with Context() as context:
        for name in filter(None, (error.token, error.directory)):
            if c.why(context.handle, encode(name), WHY_NO_PROBE, diagnosis) == OK:
                break
        else:
            error.next = [f"clustrix why {shlex.quote(error.token or '')}"]
            return
        error.cause = os.fsdecode(c.diagnosis_cause(diagnosis))
        error.summary = os.fsdecode(c.diagnosis_summary(diagnosis))
        error.evidence = _lines(c.diagnosis_evidence, diagnosis)
        error.advice = _lines(c.diagnosis_advice, diagnosis)
        error.next = _lines(c.diagnosis_next, diagnosis)
        c.diagnosis_free(diagnosis)
