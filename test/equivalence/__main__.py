"""The command line of scripts/equivalence."""

import argparse
import sys

from .compose import compose
from .render import listing


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/equivalence", allow_abbrev=False)
    parser.add_argument("--seed", type=int, default=1, help="that of the first script (1)")
    parser.add_argument("--count", type=positive, default=1000, help="how many scripts (1000)")
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED",
                        help="run these scripts, and print each with its log")
    parser.add_argument("--show", action="store_true", help="print the scripts, and run nothing")
    parser.add_argument("--jobs", type=positive, default=64, help="how many run at once (64)")
    parser.add_argument("--failures", type=positive, default=3, metavar="N",
                        help="how many failures to shrink and print in full (3)")
    parser.add_argument("--shrink", type=int, default=120, metavar="SECONDS",
                        help="start no round of shrinking after this long (120)")
    parser.add_argument("--no-shrink", dest="shrink", action="store_const", const=0,
                        help="print failures as they were composed")
    parser.add_argument("--keep", metavar="DIR",
                        help="copy the logs and the jobs' directories into this new directory")
    options = parser.parse_args()
    seeds = options.only or list(range(options.seed, options.seed + options.count))
    if options.show:
        for seed in seeds:
            print(f"=== seed {seed}\n{listing(compose(seed))}")
        return 0
    from .campaign import run  # which needs the stage
    return run(seeds, options)


sys.exit(main())
