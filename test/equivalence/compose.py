"""From a seed to a script. The numbers in the tables are weights."""

import random
from dataclasses import replace
from typing import Mapping, TypeVar

from .parts import TERMS, Block, Call, Pause, Script
from .rules import blocks_are_fair, is_fair
from .timeline import phases

T = TypeVar("T")

BLOCKS = {1: 3, 2: 5, 3: 2}
WARNINGS = {1: 5, 2: 3, 3: 2}
TRAPS = {"": 12, "copy": 2, "lock": 1, "term": 1}
WAYS = {"file": 5, "directory": 2, "arguments": 3, "commit": 2, "rename": 2, "periodic": 1,
        "state": 2, "never": 4}
TASKS = {0: 10, 1: 1, 2: 1}
DRIVERS = {"": 32, "python": 1, "capture": 1, "wrapper": 3, "xargs": 1, "timeout": 1}
REPEATS = {"": 20, "loop": 3, "function": 2, "xargs": 1, "parallel": 6}
AFTERS = {"move": 2, "copy": 1, "collect": 1, "edit": 1, "note": 1, "footer": 1}
PIPES = {"": 14, "cat": 1, "tee": 1, "sort": 1, "gzip": 1, "number": 1, "total": 1, "read": 1}
SUBSTITUTIONS = {"": 18, "variable": 2, "word": 1, "process": 1}
SINKS = {"truncate": 8, "append": 7, "header": 3, "emptied": 1, "apart": 1, "descriptor": 1,
         "rename": 2, "scratch": 1, "inherit": 5, "own": 3, "log": 3, "tee log": 2}
TARGETS = {"file": 5, "out": 2, "result": 2}
ENCLOSURES = {"": 14, "function": 2, "subshell": 1, "if": 1, "script": 1, "make": 1, "forward": 1}
GUARDS = {"": 14, "size": 3, "marker": 1, "exit": 2, "make": 2}


def _pick(dice: random.Random, weights: Mapping[T, int]) -> T:
    return dice.choices(list(weights), list(weights.values()))[0]


def _call(dice: random.Random, number: int, staged: bool) -> Call:
    call = Call(number, way=_pick(dice, WAYS), rows=dice.random() < 0.55,
                tasks=_pick(dice, TASKS), driver=_pick(dice, DRIVERS))
    staged = (staged and call.saves) or dice.random() < (0.6 if staged else 0.15)
    return replace(call, staged=staged, exits_85=call.takes_signal and dice.random() < 0.15,
                   driver_in_stage=staged and bool(call.driver) and dice.random() < 0.5)


def _block(dice: random.Random, number: int, staged: bool) -> Block:
    numbers = [2 * number - 1, 2 * number][:_pick(dice, {1: 5, 2: 1})]
    if dice.random() < 0.06:
        calls = tuple(replace(_call(dice, call, staged), staged=True) for call in numbers)
        return Block(number, calls, repeat="loop", after=_pick(dice, AFTERS), sink="own",
                     enclosure=_pick(dice, ENCLOSURES))
    return Block(number, tuple(_call(dice, call, staged) for call in numbers),
                 repeat=_pick(dice, REPEATS), framed=dice.random() < 0.15, pipe=_pick(dice, PIPES),
                 substitution=_pick(dice, SUBSTITUTIONS), sink=_pick(dice, SINKS),
                 target=_pick(dice, TARGETS), enclosure=_pick(dice, ENCLOSURES),
                 guard=_pick(dice, GUARDS), background=dice.random() < 0.2)


def _warnings(dice: random.Random, script: Script) -> tuple[tuple[Pause, ...], ...]:
    """Mostly in the script's order. Programs that run side by side all wait for the warning."""
    every = phases(script)
    chosen = dice.choices(range(len(every)), k=_pick(dice, WARNINGS))
    warnings: list[tuple[Pause, ...]] = []
    for index in sorted(set(chosen), reverse=dice.random() < 0.15):
        lanes = []
        for lane in every[index]:
            points = sorted((dice.randrange(len(lane)), dice.randint(0, TERMS))
                            for _ in range(chosen.count(index)))
            lanes.append([Pause(lane[place].call.number, lane[place].turn, terms)
                          for place, terms in points])
        warnings += zip(*lanes)
    return tuple(warnings)


def compose(seed: int) -> Script:
    """A script with an even seed has each saving program in a stage, and no other script has."""
    dice = random.Random(seed)
    staged = seed % 2 == 0
    count = _pick(dice, BLOCKS)
    frame = Script((), (), shell=_pick(dice, {"bash": 2, "dash": 1}), strict=dice.random() < 0.3,
                   trap=_pick(dice, TRAPS), redirected=dice.random() < 0.2,
                   summary=dice.random() < 0.3, stop_file=dice.random() < 0.1,
                   declares_state=dice.random() < 0.7, two_nodes=dice.random() < 0.5)
    while True:
        script = replace(frame, blocks=tuple(_block(dice, number + 1, staged)
                                             for number in range(count)))
        if script.is_staged == staged and blocks_are_fair(script):
            script = replace(script, warnings=_warnings(dice, script))
            if is_fair(script):
                return script
