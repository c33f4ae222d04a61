"""A function and its arguments, packed for _runner.py."""

from __future__ import annotations

import functools
import inspect
import io
import marshal
import os
import pickle
import site
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import]

from . import _chunk, _runner, _script
from ._decorator import unwrap
from ._options import merge, sbatch_words


@dataclass
class Submission:
    """All that libclustrix is told. `addresses` has one entry for each task."""

    options: Mapping[str, object]
    words: list[str]
    script: str
    files: dict[str, bytes]
    addresses: list[str]
    is_map: bool
    max_running: int


@dataclass
class Settings:
    """The keywords of an Executor, taken apart and checked as far as that needs no Slurm."""

    setup: list[str]
    python: list[str]
    max_running: int
    cleanup: bool
    options: dict[str, object]
    words: list[str]

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> Settings:
        options = dict(keywords)
        setup = _script.words_of("setup", options.pop("setup", None))
        python = _script.words_of("python", options.pop("python", None))
        most = options.pop("max_running", None)
        cleanup = options.pop("cleanup_on_success", None)
        if most is not None and not (isinstance(most, int) and 0 < most < 2 ** 31):
            raise ValueError(f"max_running= takes a whole number above zero, not {most!r}")
        return cls(setup, python, most if isinstance(most, int) else 0,
                   cleanup is None or bool(cleanup), options, sbatch_words(options))


def _name_of(function: object) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def _own_paths() -> tuple[list[str], list[str]]:
    """What the program has on sys.path before and after the interpreter's own entries.

    That is mostly the directory of the script. Another interpreter brings its own libraries.
    """
    standard = os.path.dirname(os.__file__)
    given = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(":")
             if entry}
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    paths: tuple[list[str], list[str]] = [], []
    side = 0
    for position, entry in enumerate(os.path.abspath(entry) for entry in sys.path):
        if entry == standard:
            side = 1
        elif (entry not in sites and (entry not in given or position == 0)
              and os.path.basename(entry) not in ("lib-dynload", "python%d%d.zip"
                                                  % sys.version_info[:2])):
            paths[side].append(entry)
    return paths


def _pickle(thing: object, describe: Callable[[], str]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(thing, _runner.PROTOCOL))
    except Exception as error:
        raise TypeError(f"cannot pickle {describe()}: {error}") from error


def _culprit(arguments: Sequence[object], keywords: Mapping[str, object]) -> str:
    numbered = [(f"argument {number}", value) for number, value in enumerate(arguments, 1)]
    for name, value in numbered + [(f"argument {key!r}", value) for key, value in keywords.items()]:
        try:
            cloudpickle.dumps(value, _runner.PROTOCOL)
        except Exception:
            return name
    return "the arguments"


@functools.cache
def _code_of(module: ModuleType) -> bytes:
    """Compiled here, once, and not in every job."""
    loader: Any = module.__dict__["__spec__"].loader
    return marshal.dumps(loader.get_code(module.__name__))


class Call:
    """One function, to be called with one or many sets of arguments."""

    def __init__(self, function: Callable[..., Any], keywords: Mapping[str, object]) -> None:
        self.function, plain, defaults = unwrap(function)
        if not callable(plain):
            raise TypeError(f"{plain!r} is not callable")
        self.name = _name_of(plain)
        if (inspect.iscoroutinefunction(plain) or inspect.isgeneratorfunction(plain)
                or inspect.isasyncgenfunction(plain)):
            raise TypeError(f"{self.name} gives a coroutine or generator, which cannot leave the "
                            "job. Submit a function that runs it to its end.")
        self.settings = Settings.of(merge({"job_name": self.name, **defaults}, keywords))

    def once(self, arguments: Sequence[object], keywords: Mapping[str, object]) -> Submission:
        return self._pack("value", [self._pickle_call(arguments, keywords, "")], is_map=False)

    def for_each(self, inputs: Sequence[Sequence[object]], chunksize: int) -> Submission:
        if chunksize == 1:
            return self._pack("value", (self._pickle_call(each, {}, f" for input {index}")
                                        for index, each in enumerate(inputs)), is_map=True)
        return self._pack("chunk", (
            _pickle(inputs[first:first + chunksize],
                    lambda: f"an argument of {self.name} in the chunk from input {first}")
            for first in range(0, len(inputs), chunksize)), is_map=True)

    def _pickle_call(self, arguments: Sequence[object], keywords: Mapping[str, object],
                     where: str) -> bytes:
        return _pickle((arguments, keywords),
                       lambda: f"{_culprit(arguments, keywords)} of {self.name}{where}")

    def _pack(self, kind: str, tasks: Iterable[bytes], is_map: bool) -> Submission:
        settings = self.settings
        shared = {
            "name": self.name,
            "kind": kind,
            "path": _own_paths(),
            # Under these options the user, not the runner, says when the work is done.
            "confirm": not any(word.startswith(("--clustrix-done", "--clustrix-signal"))
                               for word in settings.words),
            "needs_done": any(word.startswith("--clustrix-done") for word in settings.words),
            "function": _pickle(self.function, lambda: f"{self.name}, or something that it uses"),
        }
        file = io.BytesIO()

        def append(part: bytes) -> str:
            return f"{file.tell()}:{file.write(part)}:{_runner.digest(part)}"

        address = append(pickle.dumps(shared, _runner.PROTOCOL))
        addresses = [append(task) for task in tasks]
        files = {"call": file.getvalue(), "runner": _code_of(_runner)}
        if kind == "chunk":
            files["chunk"] = _code_of(_chunk)
        script = _script.compose(settings.setup, settings.python, address, is_map, kind == "chunk")
        return Submission(settings.options, settings.words, script, files, addresses, is_map,
                          settings.max_running)
