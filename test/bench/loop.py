"""What watching a script for failures costs its shell."""

import re
from typing import Iterator

from harness.user import User

from .tools import Row, boot

AIM = 1.2
# What is repeated, the command, how often, and the loop's passes in one job. A virtual machine can
# run at half speed for a second or two, so a short loop needs many passes.
LOOPS = [("builtin", ":", 100_000, 20), ("external", "/bin/true", 5_000, 1)]
SCRIPT = """
    for ((pass = 0; pass < %d; pass++)); do
        start=${EPOCHREALTIME/[.,]}
        for ((i = 0; i < %d; i++)); do %s; done
        echo "took $((${EPOCHREALTIME/[.,]} - start)) us"
    done
"""


def seconds_in_job(user: User, *arguments: object) -> float:
    job = user.sbatch(*arguments)
    assert job.wait() == "COMPLETED"
    return min(map(int, re.findall(r"took (\d+) us", job.log))) / 1e6


def loops(quick: bool) -> Iterator[Row]:
    """The least of several rounds, since whatever else the machine does can only add."""
    rounds = 2 if quick else 7
    with boot() as user:
        for kind, command, count, passes in LOOPS:
            script = user.script(SCRIPT % (passes, count, command))
            samples = [(seconds_in_job(user, script), seconds_in_job(user, "--clustrix", script))
                       for _ in range(rounds)]
            plain, flagged = map(min, zip(*samples))
            yield Row(f"A bash loop of {count:,} {kind} commands",
                      f"{flagged:.3f} s ({flagged / plain:.2f}×)",
                      f"{plain:.3f} s without `--clustrix`", f"≤ {AIM}×", flagged <= AIM * plain)
