"""From keywords to the options of sbatch."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from numbers import Real

_IN_MINUTES = ("time", "time_min")
_WITH_UNIT = ("clustrix_warn", "clustrix_stall")
_REPEATED = ("clustrix_checkpoint", "clustrix_output")
_OPPOSITES = {"requeue": "--no-requeue"}
_REFUSED = {
    "array": "use Executor.map or Executor.sweep",
    "wrap": "the job runs the function",
    "max_workers": "Slurm decides how many jobs run; max_running= limits the tasks of one map",
}
# sbatch refuses two of one family.
_FAMILIES = ({"mem", "mem_per_cpu", "mem_per_gpu"}, {"cpus_per_task", "cpus_per_gpu"})


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def merge(defaults: Mapping[str, object], chosen: Mapping[str, object]) -> dict[str, object]:
    chosen = {keyword: value for keyword, value in chosen.items() if value is not None}
    replaced = {keyword for family in _FAMILIES if family & set(chosen) for keyword in family}
    return {**{key: value for key, value in defaults.items() if key not in replaced}, **chosen}


def _duration(keyword: str, seconds: float) -> str:
    # Slurm takes a limit of 0 to mean none.
    if not 0 < seconds < math.inf:
        raise ValueError(f"{keyword}= takes a time above zero, or text such as 'UNLIMITED'")
    whole = math.ceil(seconds)
    if keyword in _WITH_UNIT:
        return f"{whole}s"
    return f"{whole // 60}:{whole % 60:02}" if whole % 60 else str(whole // 60)


def _text(keyword: str, value: object) -> str:
    if isinstance(value, timedelta) and keyword in _IN_MINUTES + _WITH_UNIT:
        return _duration(keyword, value.total_seconds())
    if isinstance(value, Real) and not isinstance(value, bool):
        return _duration(keyword, float(value) * 60) if keyword in _IN_MINUTES else str(value)
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    raise TypeError(f"{keyword}= takes text, a number, a path or a list of those, not {value!r}")


def _words(keyword: str, value: object) -> list[str]:
    if keyword in _REFUSED:
        raise TypeError(f"{keyword}= cannot be used here: {_REFUSED[keyword]}")
    if value is False and keyword in _OPPOSITES:
        return [_OPPOSITES[keyword]]
    if value is None or isinstance(value, bool):
        return [flag(keyword)] if value else []
    if not isinstance(value, Sequence) or isinstance(value, (str, bytes)):
        value = [value]
    texts = [_text(keyword, each) for each in value]
    if texts and keyword not in _REPEATED:
        texts = [",".join(texts)]
    return [f"{flag(keyword)}={text}" for text in texts]


def sbatch_words(options: Mapping[str, object]) -> list[str]:
    """Which options exist is left to sbatch, since plugins and new releases add some."""
    return [word for keyword, value in options.items() for word in _words(keyword, value)]


def unknown_keyword(options: Mapping[str, object], refusal: str) -> str | None:
    """The keyword that sbatch's refusal says it does not know, if that is what it says."""
    if "unrecognized option" not in refusal and "is ambiguous" not in refusal:
        return None
    named = refusal.partition("option '")[2].partition("'")[0].partition("=")[0]
    return next((keyword for keyword in options if flag(keyword) == named), None)
