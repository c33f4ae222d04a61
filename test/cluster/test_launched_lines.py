"""A preparation or an analysis is checked in the same way, whatever launches it."""

import pytest
from harness.counter import request_save
from harness.work import MPIRUN, SUM, TWO_NODES, assert_resumed, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
# The kernel reports no access through a mapping, as it reports none on another node.
FILES = """
import mmap, os, sys
def read(name):
    with open(name, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)[:] if "unheard" in sys.argv else file.read()
def write(name, data):
    if "unheard" not in sys.argv or not os.path.exists(name):
        return open(name, "wb").write(data)
    with open(name, "r+b") as file:
        mmap.mmap(file.fileno(), 0)[:] = data
"""
CODE = {
    "total.py": "print(sum(map(int, read('out/rows').split())))",
    "scale.py": "write('data', b'x %d\\n' % (int(read('data')[2:]) * 2))",
    "draw.py": "import random; write('order', b'%d\\n' % random.randrange(10 ** 8, 10 ** 9))",
}
LAUNCHES = {
    "nothing": ("python3 {}", []),
    "srun": ("srun python3 {}", []),
    "mpirun": (f"{MPIRUN} -n 1 python3 {{}}", []),
    "wrapper": ("timeout 600 python3 {}", []),
    "shell_in_a_task": ("srun bash -c 'python3 {}'", []),
    "shell_below_mpirun": (f"{MPIRUN} -n 1 bash -c 'python3 {{}}'", []),
    "shell_on_another_node": ("srun -N1 -n1 -r1 bash -c 'python3 {} unheard; true'", TWO_NODES),
    "another_node": ("srun -N1 -n1 -r1 python3 {} unheard", TWO_NODES),
}


def run(user, launch, code, script):
    line, options = LAUNCHES[launch]
    user.write(code, FILES + CODE[code])
    job = submit_work(user, script.replace("LINE", line.format(code)), *options)
    request_save(job)
    return job


@pytest.mark.parametrize("launch", LAUNCHES)
def test_an_analysis_between_stages_does_not_get_a_later_stages_rows(user, launch):
    job = run(user, launch, "total.py", f"""
        mkdir -p out
        for k in 10 100 1; do
            [ $k = 1 ] && wait= || wait=--seconds=0
            clustrix stage s$k -- sh -c "exec $WORK $k rows $wait >>out/rows"
            LINE >sum$k
        done
        cat sum10 sum100 sum1 >{RESULT}
    """)
    assert_resumed(job, "550\n6050\n6105\n")


@pytest.mark.parametrize("launch, work", [*((launch, "$WORK 1") for launch in LAUNCHES),
                                          ("srun", "srun $WORK 1"),
                                          ("srun", "clustrix stage a -- srun $WORK 1")])
def test_an_input_is_not_edited_twice(user, launch, work):
    user.write("data", "x 11\n")
    job = run(user, launch, "scale.py", f"LINE; {work}")
    assert_stopped(job, "data for the second time", restarts=1)
    assert user.read("data") == "x 22\n"


@pytest.mark.parametrize("launch", LAUNCHES)
def test_an_input_that_was_drawn_at_random_stays_as_it_was(user, launch):
    job = run(user, launch, "draw.py", f"""
        LINE
        cp order seen.$(ls "$CLUSTRIX_DIR/attempts" | wc -l).log
        $WORK 1 --order=order >{RESULT}
    """)
    assert_resumed(job, SUM)
    assert user.read("seen.1.log") == user.read("seen.2.log")


def test_a_step_between_stages_may_pack_the_files_of_the_ranks(user):
    job = submit_work(user, f"""
        for k in 10 1; do
            [ $k = 1 ] && wait= || wait=--seconds=0
            clustrix stage s$k -- srun bash -c "$WORK $k $wait >walk.\\$SLURM_PROCID"
            srun bash -c "gzip -nc walk.\\$SLURM_PROCID >packed.$k.\\$SLURM_PROCID"
        done
        zcat packed.10.* packed.1.* >{RESULT}
    """, *TWO_NODES)
    request_save(job, ranks=2)
    assert_resumed(job, f"550\n550\n{SUM}{SUM}", copies=2)
