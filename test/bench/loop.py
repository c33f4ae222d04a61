"""What watching a script for failures costs its shell."""

import re
from typing import Iterator

from harness.user import User

from .tools import Row, boot

AIM = 1.2
# What is repeated, the command, how often.
LOOPS = [("builtin", ":", 100_000), ("external", "/bin/true", 5_000)]
SCRIPT = """
    start=${EPOCHREALTIME/[.,]}
    for ((i = 0; i < %d; i++)); do %s; done
    echo "took $((${EPOCHREALTIME/[.,]} - start)) us"
"""


def seconds_in_job(user: User, *arguments: object) -> float:
    job = user.sbatch(*arguments)
    assert job.wait() == "COMPLETED"
    return int(re.findall(r"took (\d+) us", job.log)[0]) / 1e6


def loops(quick: bool) -> Iterator[Row]:
    """The least of several rounds, since whatever else the machine does can only add."""
    rounds = 2 if quick else 7
    with boot() as user:
        for kind, command, count in LOOPS:
            script = user.script(SCRIPT % (count, command))
            samples = [(seconds_in_job(user, script), seconds_in_job(user, "--clustrix", script))
                       for _ in range(rounds)]
            plain, flagged = map(min, zip(*samples))
            yield Row(f"A bash loop of {count:,} {kind} commands",
                      f"{flagged:.3f} s ({flagged / plain:.2f}×)",
                      f"{plain:.3f} s without `--clustrix`", f"≤ {AIM}×", flagged <= AIM * plain)
