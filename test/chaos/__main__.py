"""The full run, on the stage that scripts/chaos has set."""

import argparse
import shutil
import sys
import time

from harness import STAGE, Cluster, wait_until
from harness.cluster import up_options

from .audit import figures, find_faults
from .storm import CONF, Storm


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/chaos")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=200,
                        help="how many must hit a running job (200)")
    parser.add_argument("--proctrack", choices=("cgroup", "linuxproc"), default="cgroup")
    parser.add_argument("--keep", metavar="DIR",
                        help="copy the logs and work directories into this new directory")
    options = parser.parse_args()
    start = time.monotonic()

    def say(text: str) -> None:
        print(f"{time.strftime('%T')} {text}", flush=True)

    cluster = Cluster(STAGE / "clusters/chaos", "chaos")
    cluster.control("up", *up_options(conf=CONF, proctrack=options.proctrack))
    storm = Storm(cluster, options.seed, 300, say)
    try:
        storm.rage(options.events)
        wait_until(storm.has_cleared, "the jobs to end", timeout=600, interval=2)
    finally:
        for part in ("log", "home") if options.keep else ():
            shutil.copytree(cluster.dir / part, f"{options.keep}/{part}", symlinks=True)
    faults = find_faults(storm)
    for kind, evidence in faults:
        print(f"\nAmong the {kind}: {evidence}")
    print("\nseed %d, Slurm %d.%02d, proctrack/%s, %d s" % (
        options.seed, *cluster.version, options.proctrack, time.monotonic() - start))
    print("\n".join(figures(storm, faults)))
    return 1 if faults else 0


sys.exit(main())
