"""why for an ended job, whose log is short, or 10 GB of which the parts that are read are text."""

from typing import Iterator

from .tools import Row, boot, usage_of

LINE = "epoch 12 step 34567: loss 0.123456, learning rate 3.0e-04, 1234.5 tokens/s\n"
SCRIPT = """
    yes '{line}' | head -c {text}
    truncate -s +{hole} "slurm-$SLURM_JOB_ID.out"
    yes '{line}' | head -c {text}; echo
    python3 -c 1/0
"""


def explaining(quick: bool) -> Iterator[Row]:
    with boot() as user:
        for size, text, hole in ("1 kB", 500, 0), ("10 GB", 4 << 20, 10 ** 10):
            job = user.submit(SCRIPT.format(line=LINE.strip(), text=text, hole=hole))
            job.wait()
            assert "ZeroDivisionError" in user.clustrix("why", job).stdout
            runs = 3 if quick else 20
            why = usage_of(user, "clustrix", "why", job, runs=runs)
            bare = usage_of(user, "scontrol", "show", "job", job, runs=runs)
            yield Row(f"`why` for a failed job with a {size} log",
                      f"{why.wall * 1000:.0f} ms, {why.megabytes:.1f} MB",
                      f"`scontrol show job`: {bare.wall * 1000:.0f} ms, {bare.megabytes:.1f} MB",
                      "under 100 ms and 20 MB", why.wall < 0.1 and why.megabytes < 20)
