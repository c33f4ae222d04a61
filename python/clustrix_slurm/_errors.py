"""The exceptions of this package."""

from __future__ import annotations

from collections.abc import Sequence


def printable(text: str) -> str:
    """Text that a job wrote, made safe for a terminal."""
    return "".join(letter if letter.isprintable() or letter in "\n\t" else ascii(letter)[1:-1]
                   for letter in text)


class Error(Exception):
    """The base of this package's errors.

    `reason` is a word for programs, such as "bad_signature". `token`, `job_id` and `directory` are
    those of the job, or None where there is none.
    """

    __module__ = "clustrix_slurm"
    token: str | None = None
    job_id: str | None = None
    directory: str | None = None

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class SubmitError(Error):
    """Slurm refused the job, or could not be reached."""

    __module__ = "clustrix_slurm"


class UntrustedError(Error):
    """What the job left is unsigned, changed or somebody else's, and was not unpickled."""

    __module__ = "clustrix_slurm"


class JobError(Error):
    """The job ended without the function having returned or raised.

    The attributes are those of `clustrix why`: the word `cause`, the sentence `summary`, and the
    lists `evidence`, `advice` and `next`, the last of which holds commands for a shell.
    """

    __module__ = "clustrix_slurm"

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message, reason)
        self.cause = "unknown"
        self.summary = message
        self.evidence: Sequence[str] = []
        self.advice: Sequence[str] = []
        self.next: Sequence[str] = []

    def __str__(self) -> str:
        lines = [f"{self.summary} (job {self.job_id or self.token}, cause: {self.cause})"]
        lines += ["  | " + line for piece in self.evidence for line in piece.splitlines()]
        lines += self.advice
        lines += ["Next: " + command for command in self.next]
        return "\n".join(lines)


class RemoteError(Error):
    """The function raised an exception that cannot be rebuilt here.

    `type`, `message` and `traceback` describe it as text.
    """

    __module__ = "clustrix_slurm"
    type = ""
    message = ""
    traceback = ""


class RemoteTraceback(Exception):
    """The `__cause__` of an exception from a job. Its text is the traceback on the node."""

    __module__ = "clustrix_slurm"
