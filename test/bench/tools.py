"""Clusters to measure on, and meters."""

import re
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from harness.cluster import Cluster, up_options
from harness.stage import STAGE
from harness.user import User

# Runs its arguments, and prints their wall time, CPU time and peak memory. In C, since a child
# starts with the peak memory of its parent.
METER = r"""
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t);
                          return t.tv_sec + t.tv_nsec / 1e9; }
int main(int argc, char **argv) {
    struct rusage u; int status; double start = now();
    if (!fork()) { freopen("/dev/null", "w", stdout); execvp(argv[1], argv + 1); _exit(127); }
    wait3(&status, 0, &u);
    printf("%f %f %f\n", now() - start, u.ru_utime.tv_sec + u.ru_stime.tv_sec +
           (u.ru_utime.tv_usec + u.ru_stime.tv_usec) / 1e6, u.ru_maxrss * 1024 / 1e6);
    return status != 0;
}
"""


class Row(NamedTuple):
    measure: str
    figure: str
    baseline: str
    aim: str
    met: bool


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


@contextmanager
def boot(**settings: Any) -> Iterator[User]:
    """alice, on a new cluster."""
    cluster = Cluster(STAGE / "clusters" / uuid.uuid4().hex[:8], "bench")
    cluster.control("up", *up_options(conf=["SlurmdTimeout=600"], **settings))
    try:
        yield cluster.user()
    finally:
        cluster.control("down")


def usage_of(user: User, *command: object, runs: int = 5) -> Usage:
    """The least of several runs, since whatever else the machine does can only add."""
    if not (user.dir / "meter").exists():
        user.run("cc", "-w", "-x", "c", "-", "-o", "meter", input=METER)
    found = [map(float, user.run("./meter", *command).stdout.split()) for _ in range(runs)]
    return Usage(*map(min, zip(*found)))


def cluster_cpu(cluster: Cluster) -> float:
    """Seconds that all daemons and jobs have used so far. Users' logins are not among them."""
    for group in map(Path, (cluster.dir / "cgroups").read_text().splitlines()):
        if (group / "cpuacct.usage").exists():
            return int((group / "cpuacct.usage").read_text()) / 1e9
        if (group / "cpu.stat").exists():
            return int((group / "cpu.stat").read_text().split()[1]) / 1e6
    raise RuntimeError("the cluster has no cgroup that counts CPU time")


def job_queries(cluster: Cluster) -> int:
    """How often the controller has been asked about jobs."""
    pattern = r"REQUEST_JOB\w*_(?:INFO|END_TIME)\w* .*count:(\d+)"
    return sum(map(int, re.findall(pattern, cluster.admin("sdiag"))))
