"""The order in which a script's programs run, and where they wait for each warning."""

from typing import NamedTuple

from .parts import Block, Call, Pause, Script


class Copy(NamedTuple):
    """One run of a call."""
    call: Call
    turn: int

    @property
    def number(self) -> int:
        """The program's K."""
        return self.call.number * 10 + self.turn if self.turn else self.call.number

    def is_at(self, pause: Pause) -> bool:
        return self.call.number == pause.call and self.turn in (0, pause.turn)


Lane = list[Copy]  # in turn
Phase = list[Lane]  # side by side
Moment = dict[Copy, int]  # how many terms each waiting copy has


def _lanes(block: Block) -> list[Lane]:
    turns = [[Copy(call, turn) for call in block.calls] for turn in block.turns]
    return turns if block.repeat == "parallel" else [sum(turns, [])]


def phases(script: Script) -> list[Phase]:
    found: list[Phase] = []
    joins = False
    for block in script.blocks:
        if not joins:
            found.append([])
        found[-1] += _lanes(block)
        joins = block.background
    return found


def _moment(script: Script, pauses: tuple[Pause, ...]) -> Moment:
    for phase in phases(script):
        lanes = [[(copy, pause.terms) for copy in lane for pause in pauses if copy.is_at(pause)]
                 for lane in phase]
        if any(lanes):
            return dict(lane[0] for lane in lanes if lane)
    return {}


def moments(script: Script) -> list[Moment]:
    """One for each warning, without the pauses that shrinking has put out of reach."""
    return [moment for pauses in script.warnings if (moment := _moment(script, pauses))]
