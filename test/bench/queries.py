"""How often the controller is asked about jobs."""

import time
from typing import Callable, Iterator

from harness import wait_until
from harness.user import User

from .overhead import NO_OP
from .tools import Row, boot, job_queries


def queries_during(user: User, action: Callable[[], object]) -> int:
    before = job_queries(user.cluster)
    action()
    return job_queries(user.cluster) - before


def wait_for_log(user: User, name: str, text: str, count: int = 1) -> None:
    """Unlike a job's wait_for_log, it asks Slurm nothing."""
    wait_until(lambda: user.read(name).count(text) >= count)


def controller_queries(quick: bool) -> Iterator[Row]:
    seconds = 10 if quick else 60
    with boot() as user:
        def no_op() -> None:
            job = user.submit(NO_OP)
            wait_until(lambda: f"JobId={job} done" in user.cluster.log("slurmctld"))

        count = queries_during(user, no_op)
        yield Row("Controller queries by a no-op job", str(count), "", "0", count == 0)

        job = user.submit('srun counter.sh', "-N3", "--time=60", "--output=log", "--hold")
        user.script("trap exit USR1; echo ready; sleep 600 & wait", "counter.sh")
        user.run("scontrol", "release", job)
        wait_for_log(user, "log", "ready", 3)
        time.sleep(5)

        def requeue() -> None:
            user.run("scontrol", "requeuehold", job)
            wait_until(lambda: (job.dir / "attempts/0/record.json").exists())

        # scontrol asks nothing itself.
        count = queries_during(user, requeue)
        yield Row("Controller queries when a job on 3 nodes is requeued", str(count), "", "≤ 3",
                  count <= 3)

        def waiting_on(tasks: int) -> int:
            token = user.clustrix("map", "-", "--hold", "--wrap=true", input="x\n" * tasks).stdout
            return queries_during(user, lambda: user.clustrix(
                "wait", token.strip(), f"--timeout={seconds}s", status=4))

        few, many = waiting_on(10), waiting_on(1000)
        yield Row(f"Controller queries in {seconds} s of `wait` on 1,000 tasks", str(many),
                  f"{few} on 10 tasks", "no more, but for jitter", many <= few + 1)
