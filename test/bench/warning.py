"""How close to its moment the warning reaches the program."""

import re
from typing import Iterator

from .tools import Row, boot

LEAD = 50
SAY_END = 'SLURM_TIME_FORMAT=%s squeue -hj "$SLURM_JOB_ID" -o "ends at %e"'
PROGRAM = """
    #!/usr/bin/python3
    import signal, sys, time
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(f"warned at {time.time()}"))
    time.sleep(600)
"""


def lateness(quick: bool) -> Iterator[Row]:
    count = 2 if quick else 5
    with boot() as user:
        user.script(PROGRAM, "program")
        for name, launcher in ("directly", ""), ("under `srun` on 2 nodes", "srun"):
            jobs = [user.submit(f"{SAY_END}; {launcher} ./program", "-N2", "--time=1",
                                f"--clustrix-warn={LEAD}s", "--clustrix-max-restarts=0")
                    for _ in range(count)]
            late = []
            for job in jobs:
                job.wait()
                moment = int(re.findall(r"ends at (\d+)", job.log)[0]) - LEAD
                times = re.findall(r"warned at (\d+\.\d+)", job.log)
                assert len(times) == (2 if launcher else 1), job.log
                late += [float(time) - moment for time in times]
            yield Row(f"Lateness of the warning, {name}",
                      f"{min(late):.2f} to {max(late):.2f} s in {count} jobs",
                      "Slurm's `EndTime`, less the lead time", "within 0.1 s",
                      max(map(abs, late)) <= 0.1)
