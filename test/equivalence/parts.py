"""What a script is made of. The default of each field is its simplest value."""

from dataclasses import dataclass
from typing import NamedTuple

TERMS = 6  # as in test/programs/series.c


@dataclass(frozen=True)
class Call:
    """A command that runs test/programs/series.c."""
    number: int
    way: str = "file"
    rows: bool = False
    exits_85: bool = False
    tasks: int = 0  # of srun
    staged: bool = False
    driver: str = ""
    driver_in_stage: bool = False

    @property
    def saves(self) -> bool:
        return self.way != "never"

    @property
    def takes_signal(self) -> bool:
        return self.way not in ("never", "periodic")


@dataclass(frozen=True)
class Block:
    """Calls, and the shell around them, from the inside out. No two blocks write the same file."""
    number: int
    calls: tuple[Call, ...]
    repeat: str = ""
    after: str = ""  # the calls all write one file, and this is what follows each
    framed: bool = False
    pipe: str = ""
    substitution: str = ""
    sink: str = "truncate"
    target: str = "file"
    enclosure: str = ""
    guard: str = ""
    background: bool = False  # beside the next block

    @property
    def turns(self) -> tuple[int, ...]:
        return (1, 2) if self.repeat else (0,)


class Pause(NamedTuple):
    """A call waits for the warning when it has so many terms, in this turn if it is repeated."""
    call: int
    turn: int
    terms: int


@dataclass(frozen=True)
class Script:
    blocks: tuple[Block, ...]
    warnings: tuple[tuple[Pause, ...], ...]  # one for each attempt but the last
    shell: str = "bash"
    strict: bool = False
    trap: str = ""
    redirected: bool = False
    summary: bool = False
    stop_file: bool = False
    declares_state: bool = False
    two_nodes: bool = False

    @property
    def calls(self) -> list[Call]:
        return [call for block in self.blocks for call in block.calls]

    @property
    def is_staged(self) -> bool:
        return all(call.staged for call in self.calls if call.saves)
