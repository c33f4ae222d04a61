"""The calls that a job makes on its work directory, which a file server would have to answer."""

import re
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator

from harness import program, wait_until
from harness.job import Job

from .tools import Row, boot

IDLE_SECONDS = 20
# Closing a file that was only read, or seeking in it, asks nothing of a server.
TRACED = "%file,%fstat,getdents64,read,write,pread64,pwrite64,fsync,fdatasync,ftruncate,flock"
BY_PATH = re.compile(r'\("|at[x2]?\([^,]*, "[^"]')


def shepherds(job: Job) -> list[str]:
    """Their process ids, on all nodes."""
    group = Path((job.cluster.dir / "cgroups").read_text().splitlines()[0])
    members = {pid for procs in group.rglob("cgroup.procs") for pid in procs.read_text().split()}
    return [pid for pid in members if "clustrix" in Path(f"/proc/{pid}/comm").read_text()]


def calls_during(job: Job, action: Callable[[], object]) -> tuple[int, int]:
    """By its shepherds and their helpers: those that name a path, and all. The others read or write
    what has just been opened."""
    log, pids = job.cluster.dir / "calls", shepherds(job)
    with subprocess.Popen(["strace", "-fqq", "-y", f"--trace={TRACED}", f"--output={log}",
                           *(f"--attach={pid}" for pid in pids)]) as tracer:
        attached = f"TracerPid:\t{tracer.pid}\n"
        wait_until(lambda: all(attached in Path(f"/proc/{pid}/status").read_text() for pid in pids))
        action()
        tracer.terminate()
    calls = [line for line in log.read_text(errors="replace").splitlines()
             if str(job.dir) in line and "resumed>" not in line]
    by_path = [line for line in calls if BY_PATH.search(line)]
    assert by_path
    return len(by_path), len(calls)


def save(job: Job) -> None:
    job.cancel("--batch", "--signal=USR1")
    job.wait()


def calls(quick: bool) -> Iterator[Row]:
    many = 12 if quick else 100
    with boot() as user:
        for tasks, nodes in (1, 1), (many, 1), (many, 2):
            job = user.submit(f"srun --overcommit -n{tasks} {program('counter')}", f"-N{nodes}",
                              "--time=30", "--clustrix-max-restarts=0")
            job.wait_for_log("is ready", tasks)
            time.sleep(10)
            count, total = calls_during(job, lambda: time.sleep(3 * IDLE_SECONDS))
            yield Row(f"Calls on the work directory in {IDLE_SECONDS} idle seconds, "
                      f"`srun -N{nodes} -n{tasks}`", f"{count / 3:.0f} ({total / 3:.0f})", "",
                      "≤ 10 for each node", count / 3 <= 10 * nodes)
            if nodes > 1:
                count, total = calls_during(job, lambda: save(job))
                assert job.log.count("saved after") == tasks, job.log
                yield Row(f"Those of a save of {tasks} ranks, on 2 nodes",
                          f"{count} ({total})", "", "≤ 20 for each rank", count <= 20 * tasks)
            job.cancel()
            job.wait()
