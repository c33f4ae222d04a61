"""What a run has left, and what that makes of its script."""

import re
from enum import Enum
from pathlib import Path
from typing import NamedTuple

Files = dict[str, bytes]


class Run(NamedTuple):
    outcome: str  # that of a verified record, or HUNG, or UNSIGNED
    files: Files
    message: str = ""
    log: str = ""
    warnings: int = 0


HUNG = "hung"
UNSIGNED = "unsigned"


class Kind(Enum):
    RIGHT = "right"
    STOPPED = "stopped"
    WRONG = "wrong"
    STAGED_STOP = "stopped in spite of stages"
    FALSE_ALARM = "false alarm"
    HANG = "hang"
    BROKEN = "broken"


class Verdict(NamedTuple):
    kind: Kind
    reason: str = ""
    log: str = ""

    @property
    def passes(self) -> bool:
        return self.kind in (Kind.RIGHT, Kind.STOPPED)


def _tree(top: Path, prefix: str) -> Files:
    """Of a log or a directory, only that it exists."""
    return {f"{prefix}{path.relative_to(top)}":
            path.read_bytes() if path.is_file() and path.suffix != ".log" else b""
            for path in top.rglob("*")}


def collect(directory: Path, out: Path, value: Path) -> Files:
    return {**_tree(directory, ""), **_tree(out, "$CLUSTRIX_OUT/"),
            "$CLUSTRIX_RESULT": value.read_bytes() if value.exists() else b""}


def _differences(expected: Files, found: Files) -> str:
    def show(files: Files, name: str) -> str:
        return f"{files[name]!r:.400}" if name in files else "missing"

    return "\n".join(f"{name} differs\n  expected: {show(expected, name)}\n"
                     f"  found:    {show(found, name)}"
                     for name in sorted({*expected, *found})
                     if expected.get(name) != found.get(name))


def _judge(expected: Files, run: Run, failure: Kind) -> Verdict:
    if run.outcome == "success":
        reason = _differences(expected, run.files)
        return Verdict(Kind.WRONG if reason else Kind.RIGHT, reason, run.log)
    if run.outcome == HUNG:
        return Verdict(Kind.HANG, f"it did not end after {run.warnings} warnings", run.log)
    if run.outcome == "failed" and run.message:
        return Verdict(failure, run.message, run.log)
    return Verdict(Kind.BROKEN, f"it ended as {run.outcome}: {run.message}", run.log)


def judge_uninterrupted(expected: Files, run: Run) -> Verdict:
    verdict = _judge(expected, run, Kind.FALSE_ALARM)
    return verdict._replace(reason=f"with no warning, {verdict.reason}")


def judge_interrupted(expected: Files, run: Run, is_staged: bool) -> Verdict:
    verdict = _judge(expected, run, Kind.STAGED_STOP if is_staged else Kind.STOPPED)
    if verdict.passes and not run.warnings:
        return Verdict(Kind.BROKEN, "it ended before its first warning", run.log)
    return verdict


def gist(message: str) -> str:
    """The first sentence of a message, without what differs from one script to the next."""
    message = re.sub(r"`[^`]*`|\S*/\S*[^\s.,:;]", "…", message)
    message = re.sub(r"\bseries(_bare)?\b|\b(data|draft|copy)[\d.]*\d|\beverything\b", "…", message)
    return re.sub(r"\d+", "N", re.split(r"(?<=\.)\s|\n", message)[0])
