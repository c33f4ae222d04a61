"""Jobs whose ranks write numbered rows, and save at set places."""

from typing import Callable, Iterable

from .job import Job
from .user import User
from .work import SHORT_LEAD, mpi_over_tcp, submit_work

# Each rank writes nine rows, and waits for the warning after three more in each of `stops`
# attempts. In `quick=RANK` that rank does not. In `late=RANK.ATTEMPT` it is still loading.
ROWS = """
    #!/usr/bin/python3
    import os, pathlib, signal, sys, time

    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("SLURM_PROCID", 0)))
    attempt, warned = int(os.environ["CLUSTRIX_ATTEMPT"]), []
    options = dict((word + "=").split("=")[:2] for word in sys.argv[1:])
    name = options.get("name", "rank") + str(rank)

    def await_warning():
        pathlib.Path(os.environ["SLURM_SUBMIT_DIR"], f".ready.{attempt}.{name}").touch()
        while not warned:
            time.sleep(0.1)

    if "early" in options or options.get("late") != f"{rank}.{attempt}":
        signal.signal(signal.SIGUSR1, lambda *_: warned.append(1))
    if options.get("late") == f"{rank}.{attempt}":
        await_warning()
        sys.exit()
    part = pathlib.Path(os.environ.get("CLUSTRIX_RESUME", "none"), name)
    done = int(part.read_text()) if part.exists() else 0
    file = options.get("file", os.environ.get("FILE", "")).replace("{}", str(rank))
    file = f"{options['prefix']}.{rank}" if "prefix" in options else file
    if "anew" in options:
        open(file, "w").close()
    output = open(file, "w" if "anew" in options else "a") if "open" in options else sys.stdout
    if "large" in options and not done:
        output.truncate(output.seek(65 << 20))
    for row in range(done + 1, 10):
        line = f"{name} {row}" + (f" {time.time()}" if "timed" in options else "")
        print(line, file=open(file, "a") if file and "open" not in options else output,
              flush="buffered" not in options)
        stops = 0 if options.get("quick") == str(rank) else int(options.get("stops", 1))
        if attempt < stops and row == 3 * attempt + 3:
            await_warning()
            os.makedirs(os.environ["CLUSTRIX_CHECKPOINT"], exist_ok=True)
            pathlib.Path(os.environ["CLUSTRIX_CHECKPOINT"], name).write_text(str(row))
            sys.exit()
    pathlib.Path(os.environ["SLURM_SUBMIT_DIR"], f".ready.{attempt}.{name}").touch()
"""
ONE_NODE = ["--nodes=1", "--ntasks=2"]


def rows_of(*names: str) -> str:
    return "".join(f"{name} {row}\n" for name in names for row in range(1, 10))


def run(user: User, line: str, *options: str, stops: int = 1,
        names: Iterable[str] = ("rank0", "rank1"),
        meanwhile: Callable[[], None] = lambda: None) -> Job:
    """Submits a line that runs ./rows, and interrupts it. The job's answer is table*, sorted."""
    user.script(ROWS, "rows")
    job = submit_work(user, f'{mpi_over_tcp(user)}\n{line}\nsort table* >"$CLUSTRIX_RESULT"',
                      *options, *SHORT_LEAD)
    for attempt in range(stops):
        job.wait_until(lambda: all((user.dir / f".ready.{attempt}.{name}").exists()
                                   for name in names))
        meanwhile()
        job.cancel("--batch", "--signal=USR1")
    return job
