"""Cuts a failing script down. A trial mostly waits, so each round tries many scripts at once."""

import time
from dataclasses import MISSING, fields, replace
from functools import partial
from itertools import accumulate
from typing import Any, Callable, Iterator, Union

from .parts import Block, Call, Pause, Script
from .render import listing
from .rules import is_fair

# An edit names its part by number, so that it can follow other edits.
Edit = Callable[[Script], Script]
# Returns those of the scripts that fail.
Sieve = Callable[[list[Script]], list[Script]]


def _simplifications(part: Union[Script, Block, Call]) -> list[dict[str, Any]]:
    return [{field.name: field.default} for field in fields(part)
            if field.default not in (MISSING, getattr(part, field.name))]


def _drop_warning(warning: tuple[Pause, ...], script: Script) -> Script:
    return replace(script, warnings=tuple(other for other in script.warnings if other != warning))


def _drop_calls(numbers: set[int], script: Script) -> Script:
    blocks = [replace(block, calls=calls) for block in script.blocks
              if (calls := tuple(call for call in block.calls if call.number not in numbers))]
    return replace(script, blocks=(*blocks[:-1],
                                   *(replace(last, background=False) for last in blocks[-1:])))


def _change_block(number: int, change: dict[str, Any], script: Script) -> Script:
    return replace(script, blocks=tuple(
        replace(block, **change) if block.number == number else block for block in script.blocks))


def _change_call(number: int, change: dict[str, Any], script: Script) -> Script:
    return replace(script, blocks=tuple(
        replace(block, calls=tuple(replace(call, **change) if call.number == number else call
                                   for call in block.calls)) for block in script.blocks))


def _edits(script: Script) -> Iterator[Edit]:
    """Those that cut the most come first."""
    for block in script.blocks:
        yield partial(_drop_calls, {call.number for call in block.calls})
    for call in script.calls:
        yield partial(_drop_calls, {call.number})
    for warning in script.warnings:
        yield partial(_drop_warning, warning)
    for change in _simplifications(script):
        yield partial(replace, **change)
    for block in script.blocks:
        for change in _simplifications(block):
            yield partial(_change_block, block.number, change)
        for call in block.calls:
            for change in _simplifications(call):
                yield partial(_change_call, call.number, change)


def _apply(script: Script, edit: Edit) -> Script:
    edited = edit(script)
    return edited if is_fair(edited) else script


def size(script: Script) -> int:
    return len(listing(script))


def shrink(script: Script, failing: Sieve, seconds: float) -> Script:
    """The smallest failing script that it finds. No round starts after so many seconds."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        edits = {edited: edit for edit in _edits(script)
                 if listing(edited := _apply(script, edit)) != listing(script)}
        found = failing(list(edits))
        if not found:
            break
        if time.monotonic() < deadline:
            # Edits that keep the fault one by one mostly keep it together.
            together = accumulate((edits[edited] for edited in found), _apply, initial=script)
            found += failing([edited for edited in dict.fromkeys(together)
                              if edited not in (script, *found)])
        script = min(found, key=size)
    return script
