"""Runs the measures and prints them as the table of docs/performance.md."""

import argparse
import os
import re
import subprocess
from pathlib import Path

from . import ended, files, hashing, loop, overhead, python, queries, why, warning

MEASURES = {
    "task": overhead.cpu_per_task,
    "python": python.cpu_per_call,
    "shepherd": overhead.shepherd,
    "loop": loop.loops,
    "warning": warning.lateness,
    "files": files.calls,
    "inodes": overhead.inodes,
    "queries": queries.controller_queries,
    "status": ended.status_and_verify,
    "hashing": hashing.hashing,
    "why": why.explaining,
}


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    slurm = subprocess.check_output(["slurmd", "-V"], text=True).strip()
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else os.uname().machine}), "
            f"{slurm}, load average {os.getloadavg()[0]:.1f} at the start")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--quick", action="store_true", help="smaller sizes, to see that it runs")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"no measure {', '.join(unknown)}; there are {', '.join(MEASURES)}")
    print(describe_machine(), end="\n\n")
    print("| Measure | clustrix | Baseline | Aim | Met |\n|---|---|---|---|---|")
    for name in options.measures or MEASURES:
        for row in MEASURES[name](options.quick):
            print("|", " | ".join([*row[:-1], "yes" if row.met else "**no**"]), "|", flush=True)


main()
