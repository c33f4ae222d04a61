"""What clustrix adds to a job."""

import re
import time
from contextlib import ExitStack
from itertools import chain, islice, permutations
from pathlib import Path
from statistics import median
from typing import Iterator

from harness import wait_until
from harness.user import User

from .tools import Row, boot, cluster_cpu

NO_OP = "#!/bin/sh\ntrue"


def cpu_of_array(user: User, tasks: int, *options: str) -> float:
    """Milliseconds for each task. The end is seen in the log: squeue would cost CPU too."""
    def done() -> int:
        return len(re.findall(r"_job_complete: .* done", user.cluster.log("slurmctld")))

    goal, before = done() + tasks, cluster_cpu(user.cluster)
    job = user.sbatch(f"--array=1-{tasks}%8", *options, user.script(NO_OP))
    wait_until(lambda: done() >= goal, timeout=1800)
    time.sleep(1)
    used = cluster_cpu(user.cluster) - before
    assert job.wait() == "COMPLETED"
    assert not options or len(list(job.dir.glob("*/result.json"))) == tasks
    return 1000 * used / tasks


def cpu_per_task(quick: bool) -> Iterator[Row]:
    """Each kind has a cluster of its own, since a job costs more where more have run before it. And
    they run in every order, since one array leaves the file system work to do during the next."""
    tasks, rounds = (20, 1) if quick else (100, 6)
    options: list[list[str]] = [[], [], ["--clustrix"]]
    samples: list[list[float]] = [[], [], []]
    with ExitStack() as clusters:
        users = [clusters.enter_context(boot(**s)) for s in (dict(plugstack=[]), {}, {})]
        for kind in chain(*islice(permutations(range(3)), rounds)):
            samples[kind].append(cpu_of_array(users[kind], tasks, *options[kind]))
    plain, without, flagged = map(median, samples)
    for name, figure, aim in ("with", flagged, 1.3), ("without", without, 1.05):
        yield Row(f"CPU per no-op task, {name} `--clustrix`",
                  f"{figure:.1f} ms ({figure / plain:.2f}×)", f"{plain:.1f} ms with no plugin",
                  f"≤ {aim}×", figure <= aim * plain)


def shepherd_of(user: User) -> Path:
    wanted = f"SLURM_SUBMIT_DIR={user.dir}\0".encode()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if ((process / "exe").readlink().name.startswith("clustrix-shepherd")
                    and wanted in (process / "environ").read_bytes()):
                return process
        except OSError:
            continue
    raise RuntimeError("the job has no shepherd")


def shepherd(quick: bool) -> Iterator[Row]:
    seconds = 10 if quick else 60
    with boot() as user:
        user.submit("echo started; sleep 600", "--time=60").wait_for_log("started")
        process = shepherd_of(user)
        before = int((process / "schedstat").read_text().split()[0])
        time.sleep(seconds)
        share = (int((process / "schedstat").read_text().split()[0]) - before) / 1e7 / seconds
        peak = int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) * 1024 / 1e6
    yield Row("Shepherd, peak resident", f"{peak:.1f} MB", "", "≤ 4 MB", peak <= 4)
    yield Row(f"Shepherd, CPU over the first {seconds} s", f"{share:.4f}% of a core", "", "< 0.1%",
              share < 0.1)


def inodes(quick: bool) -> Iterator[Row]:
    with boot() as user:
        def count() -> int:
            return len({path.lstat().st_ino for path in (user.home / ".clustrix").rglob("*")})

        def added_by(*options: str) -> int:
            before = count()
            job = user.job(user.clustrix("submit", *options, user.script(NO_OP)).stdout)
            assert job.wait() == "COMPLETED"
            return count() - before

        added_by()
        job = added_by()
        task = (added_by("--array=1-12") - added_by("--array=1-2")) / 10
    for name, figure in ("task of an array", task), ("job", job):
        yield Row(f"Inodes left by a no-op {name}, besides its log", f"{figure:g}", "", "≤ 8",
                  figure <= 8)
