"""The jobs: scripts around test/programs/chain.c, and the answers that they must give."""

import random
from typing import NamedTuple

from harness import Job, User, program


class Shape(NamedTuple):
    name: str
    line: str
    options: tuple[str, ...] = ()
    ranks: int = 1


TWO_NODES = ("--nodes=2", "--ntasks=2")
SHAPES = (
    Shape("foreground", "$CHAIN --every=20"),
    Shape("srun", "srun $CHAIN --every=20", TWO_NODES, 2),
    Shape("saves only when warned", "$CHAIN"),
    Shape("srun with TERM", "srun $CHAIN --every=20 --signal=15",
          (*TWO_NODES, "--clustrix-signal=TERM"), 2),
    Shape("takes no warning", "$CHAIN --every=10 --signal=-1"),
    Shape("pipe under a trap", "trap 'echo tidying' EXIT\n$CHAIN --every=20 | tee /dev/null"),
    Shape("srun with a wrapper", "srun bash -c '$CHAIN; echo wrapped'", ("--ntasks=3",), 3),
    Shape("stop file", "$CHAIN --every=20 --signal=0", ("--clustrix-signal=file",)),
    Shape("array", "$CHAIN --every=20", ("--array=0-1",)),
)
# No script checks a status, so only clustrix stands between an interruption and a wrong answer.
SCRIPT = """\
export CHAIN="{chain} {steps}" ANSWER=answer.$SLURM_JOB_ID.$CLUSTRIX_ATTEMPT
{line}
cat "$ANSWER".* | tee "$CLUSTRIX_OUT/answer" >"$CLUSTRIX_RESULT"
"""


class Work(NamedTuple):
    job: Job
    shape: Shape
    answer: str


def right_answer(steps: int, ranks: int) -> str:
    values = list(range(ranks))
    for _ in range(steps):
        values = [(value * 6364136223846793005 + 1442695040888963407) % 2**64 for value in values]
    return "".join(f"{value}\n" for value in values)


def submit(user: User, shape: Shape, dice: random.Random, most_steps: int) -> list[Work]:
    steps = dice.randint(most_steps // 3, most_steps)
    options = [f"--partition={dice.choice(('main', 'abrupt'))}", "--time=10",
               f"--clustrix-warn={dice.choice((90, 585))}s", "--clustrix-max-idle=50"]
    job = user.submit(SCRIPT.format(chain=program("chain"), steps=steps, line=shape.line),
                      *options, *shape.options)
    tasks = [job.task(0), job.task(1)] if shape.name == "array" else [job]
    return [Work(task, shape, right_answer(steps, shape.ranks)) for task in tasks]
