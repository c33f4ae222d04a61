"""Hashing outputs, through `verify`, which shares that code with the node."""

import os
from typing import Iterator

from .tools import Row, boot, usage_of


def hashing(quick: bool) -> Iterator[Row]:
    megabytes = 64 if quick else 512
    cpus = os.sched_getaffinity(0)
    one_core = "taskset", "-c", min(cpus)
    with boot() as user:
        large = user.submit(f'head -c {megabytes}MB /dev/urandom >"$CLUSTRIX_OUT/data"')
        assert large.wait() == "COMPLETED"
        ours = usage_of(user, *one_core, "clustrix", "verify", large.dir)
        theirs = usage_of(user, *one_core, "b2sum", large.dir / "out/data")
        yield Row(f"Hashing {megabytes} MB on one core",
                  f"{megabytes / ours.cpu:.0f} MB/s ({theirs.cpu / ours.cpu:.2f}×), "
                  f"in {ours.megabytes:.0f} MB of memory",
                  f"`b2sum`, {megabytes / theirs.cpu:.0f} MB/s", "≥ 0.9×",
                  theirs.cpu >= 0.9 * ours.cpu)

        pieces = user.submit(f'split -n 64 {large.dir}/out/data "$CLUSTRIX_OUT/"')
        assert pieces.wait() == "COMPLETED"
        alone = usage_of(user, *one_core, "clustrix", "verify", pieces.dir)
        spread = usage_of(user, "clustrix", "verify", pieces.dir)
        yield Row(f"Hashing it as 64 files on {len(cpus)} CPUs",
                  f"{spread.wall:.2f} s ({alone.wall / spread.wall:.1f}× as fast)",
                  f"{alone.wall:.2f} s on one", "faster", alone.wall > 1.2 * spread.wall)
