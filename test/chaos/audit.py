"""What must hold once the storm is over, and the figures of the run."""

import json
import re
from collections import Counter
from typing import Iterator

from .jobs import Work
from .storm import DECK, Storm

FALSE_SUCCESS = "false successes"
TORN = "resumes from a torn checkpoint"
NO_ANSWER = "jobs without a verified answer"
DRAINED = "drained nodes"
FAULTS = (FALSE_SUCCESS, TORN, NO_ANSWER, DRAINED)


def _faults_of(work: Work) -> Iterator[tuple[str, str]]:
    job = work.job
    state = job.state
    said = job.user.clustrix("result", job, status=None)
    right = said.returncode == 0 and said.stdout == work.answer
    signed = [path.parent / "value" for path in job.dir.glob("attempts/*/record.json")
              if json.loads(path.read_bytes())["outcome"] == "success"]
    controller = "\n".join(line for line in job.user.cluster.log("slurmctld").splitlines()
                           if re.search(rf"JobId={job}\b", line))
    story = f"job {job} ({work.shape.name}) is {state}. {said.stderr}\n{job.log}{controller}"
    if any(job.user.read(value) != work.answer for value in signed) or (
            state == "COMPLETED" and not right):
        yield FALSE_SUCCESS, story
    elif not right:
        yield NO_ANSWER, story
    if "TORN" in job.log:
        yield TORN, story


def find_faults(storm: Storm) -> list[tuple[str, str]]:
    """The kind of each fault, and its evidence."""
    drained = set(storm.cluster.admin("sinfo", "-hN", "-tdrain", "-o%N %E").splitlines())
    return [*((DRAINED, line) for line in drained),
            *(fault for work in storm.work for fault in _faults_of(work))]


def figures(storm: Storm, faults: list[tuple[str, str]]) -> Iterator[str]:
    yield f"{'event':<12}{'made':>6}{'hit a running job':>20}{'jobs hit':>11}"
    columns = (storm.made, storm.hits, storm.jobs_hit)
    rows = {kind: [column[kind] for column in columns] for kind in DECK}
    rows["all"] = [sum(column.values()) for column in columns]
    for kind, (made, hits, jobs) in rows.items():
        yield f"{kind:<12}{made:>6}{hits:>20}{jobs:>11}"
    jobs_done = [work.job for work in storm.work if (work.job.dir / "result.json").exists()]
    causes = Counter(entry["cause"] for job in jobs_done for entry in job.result["history"])
    logs = "".join(work.job.log for work in storm.work)
    yield f"jobs: {len(storm.work)}"
    yield f"interrupted attempts: {sum(causes.values())} (" + ", ".join(
        f"{count} {cause}" for cause, count in causes.most_common()) + ")"
    yield f"resumes from a checkpoint: {logs.count('clustrix: resuming from')}"
    yield f"unconfirmed checkpoints passed over: {logs.count('clustrix: passing over')}"
    yield f"old attempts fenced: {logs.count('a later attempt has taken over')}"
    yield f"jobs that Slurm held, and that were released: {storm.releases}"
    for fault in FAULTS:
        yield f"{fault}: {sum(kind == fault for kind, _ in faults)}"
