"""What a failed test shows of its cluster, which will be gone when somebody looks."""

import re
from pathlib import Path
from typing import Iterator

from .cluster import Cluster
from .user import User

MOST_JOBS = 4


def _tail(text: str, lines: int) -> str:
    tail = "\n".join(line[:300] for line in text.splitlines()[-lines:])
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", "?", tail)


def _file_tail(path: Path, lines: int) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 20000))
        return _tail(file.read().decode(errors="replace"), lines)


def _of_user(user: User) -> Iterator[tuple[str, str]]:
    yield f"commands of {user.name}", _tail("\n".join(user.transcript), 40)
    for log in sorted(user.dir.glob("*.out"))[:MOST_JOBS]:
        if log.is_file():
            yield _tail(log.name, 9), _file_tail(log, 40)
    for job in user.jobs[:MOST_JOBS]:
        if job.has_dir:
            names = sorted(str(path.relative_to(job.dir)) for path in job.dir.rglob("*"))
            yield _tail(str(job.dir), 9), _tail("\n".join(names), 40)
            for record in job.dir.glob("*.json"):
                if record.is_file():
                    yield _tail(f"{record.name} of job {job}", 9), _file_tail(record, 80)


def gather(cluster: Cluster) -> Iterator[tuple[str, str]]:
    """Titles and texts."""
    for user in cluster.users:
        yield from _of_user(user)
    jobs = cluster.own_jobs()
    yield "jobs", _tail("\n".join(f"{job.id} {job.state}" for job in jobs), 20)
    ids = "|".join({job.array_id for job in jobs})
    ours = re.compile(rf"(\[|[Jj]ob ?|Id=|job=)({ids})(?!\d)" if ids else "error")
    for name in ("slurmctld", *cluster.nodes):
        lines = [line for line in cluster.log(name).splitlines() if ours.search(line, 25)]
        yield f"{name}.log, on these jobs", _tail("\n".join(lines), 20)
