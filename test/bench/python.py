"""What a call through the Python package costs."""

import re
import time
from contextlib import ExitStack
from statistics import median
from typing import Iterator

from harness import SOURCE, wait_until
from harness.user import User

from .tools import Row, boot, cluster_cpu

# Prints the CPU time that the calls took in this process and its children, such as sbatch.
CALLER = """
import resource, subprocess, sys
import module
from clustrix_slurm import Executor

def nothing(*arguments):
    pass

def bare():
    for _ in calls:
        subprocess.run(["sbatch", "-Q", "--wrap", "python3 -c pass"], check=True)

def submit(function):
    assert not any([each.result() for each in [Executor().submit(function) for _ in calls]])

def used():
    return sum(sum(resource.getrusage(who)[:2])
               for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

calls = range(int(sys.argv[2]))
before = used()
eval(sys.argv[1])
print(used() - before)
"""

CALLS = {
    "`submit` of a function of the main script": "submit(nothing)",
    "`submit` of a function of a module": "submit(module.nothing)",
    "`map` of a function of the main script": "list(Executor().map(nothing, calls))",
}


def cpu_of_calls(user: User, statement: str, calls: int) -> float:
    """Milliseconds for each call, in the caller and on the cluster together."""
    def done() -> int:
        return len(re.findall(r"_job_complete: .* done", user.cluster.log("slurmctld")))

    user.write("module.py", "def nothing():\n    pass\n")
    goal, before = done() + calls, cluster_cpu(user.cluster)
    caller = user.run("python3", user.write("caller.py", CALLER), statement, calls, timeout=1800,
                      env={"PYTHONPATH": str(SOURCE / "python")})
    wait_until(lambda: done() >= goal, timeout=1800)
    time.sleep(1)
    return 1000 * (cluster_cpu(user.cluster) - before + float(caller.stdout)) / calls


def cpu_per_call(quick: bool) -> Iterator[Row]:
    calls, rounds = (20, 1) if quick else (40, 3)
    with ExitStack() as clusters:
        bare, loaded = (clusters.enter_context(boot(**s)) for s in (dict(plugstack=[]), {}))
        samples = [(cpu_of_calls(bare, "bare()", calls),
                    *(cpu_of_calls(loaded, statement, calls) for statement in CALLS.values()))
                   for _ in range(rounds)]
    plain, *figures = map(median, zip(*samples))
    for name, figure in zip(CALLS, figures):
        yield Row(f"CPU per no-op Python call, {name}", f"{figure:.1f} ms ({figure / plain:.2f}×)",
                  f"{plain:.1f} ms for `sbatch --wrap 'python3 -c pass'` with no plugin", "≤ 2.5×",
                  figure <= 2.5 * plain)
