"""Real programs for which the warning's signal means something else, and unknown ones like them."""

import json
import os
import re

import pytest
from harness import warned_after
from harness.counter import request_save
from harness.work import ROWS, assert_right, assert_stopped, needs, submit_work

# Debian 12 has no Julia.
JULIA = os.environ.get("CLUSTRIX_TEST_JULIA")

# These outlast the warning by some seconds, and end long before the limit.
EARLY_WARNING = ["--time=3", "--clustrix-warn=175s"]
R = 'Sys.sleep(12); writeLines(format(sum(1:10)), Sys.getenv("CLUSTRIX_RESULT"))'
FAULTHANDLER = """
import faulthandler, signal, time
faulthandler.register(signal.SIGUSR1)
time.sleep(9)
print(sum(range(11)))
"""


@needs("Rscript")
@pytest.mark.parametrize("command", [
    "Rscript sum.R", "srun Rscript sum.R", "R CMD BATCH --no-save sum.R"])
def test_r_is_left_to_finish(user, command):
    user.write("sum.R", R + "\n")
    assert_right(submit_work(user, command, *EARLY_WARNING))
    assert not (user.dir / ".RData").exists()


@needs("Rscript")
def test_r_is_signalled_when_it_is_the_target(user):
    user.write("sum.R", """
        if (nzchar(Sys.getenv("CLUSTRIX_RESUME"))) {
            total <- readRDS(Sys.getenv("CLUSTRIX_RESUME")) + sum(6:10)
            writeLines(format(total), Sys.getenv("CLUSTRIX_RESULT"))
        } else {
            .Last <- function() {
                saveRDS(sum(1:5), Sys.getenv("CLUSTRIX_CHECKPOINT"))
                quit("no", status = 85, runLast = FALSE)
            }
            message("is ready")
            repeat Sys.sleep(0.5)
        }
    """)
    job = submit_work(user, "Rscript sum.R", "--clustrix-target=R")
    request_save(job)
    assert_right(job, restarts=1)


if JULIA:
    @pytest.mark.parametrize("launch", ["", "srun"])
    def test_julia_is_left_to_finish(user, launch):
        user.write("sum.jl", "sleep(12); println(sum(1:10))\n")
        job = submit_work(user, f'{launch} {JULIA} sum.jl >"$CLUSTRIX_RESULT"', *EARLY_WARNING)
        assert_right(job)


ARGON = """
[ defaults ]
1 2
[ atomtypes ]
AR 39.948 0 A 0.34 0.996
[ moleculetype ]
Argon 1
[ atoms ]
1 AR 1 AR AR 1 0
[ system ]
Argon
[ molecules ]
Argon 8
"""
MDRUN = "gmx -quiet mdrun -nt 1 -reprod"


def prepare_argon(user):
    """Makes md.tpr, for eight atoms at the corners of a cube."""
    atoms = [f"{atom + 1:5}AR      AR{atom + 1:5}"
             + "".join(f"{1 + 0.4 * (atom >> axis & 1):8.3f}" for axis in range(3))
             for atom in range(8)]
    user.write("conf.gro", "\n".join(["Argon", "8", *atoms, "3 3 3", ""]))
    user.write("topol.top", ARGON)
    user.write("md.mdp", "nsteps=-1\nnstlog=0\nnstenergy=0\nverlet-buffer-tolerance=-1\n")
    user.run("gmx", "-quiet", "grompp", "-f", "md.mdp", "-o", "md.tpr")


@needs("gmx")
@pytest.mark.parametrize("launch", ["srun", ""])
def test_gromacs_saves_and_goes_on_with_the_bare_flag(user, launch):
    prepare_argon(user)
    # It runs until it is warned, twice, and then 1,000 steps more.
    job = submit_work(user, f"""
        {launch} {MDRUN} -deffnm md -cpi md.cpt -nsteps $((CLUSTRIX_ATTEMPT < 2 ? -1 : 1000))
        cp md.gro "$CLUSTRIX_RESULT"
    """, "--clustrix-max-idle=1")
    for attempt in range(2):
        job.wait_for_log("starting mdrun", attempt + 1).cancel("--batch", "--signal=USR1")
    assert job.wait() == "COMPLETED"
    first, second = map(int, re.findall(r"continuing from step (\d+)", job.log))
    assert 0 < first < second
    for attempt in range(2):
        record = json.loads((job.dir / f"attempts/{attempt}/record.json").read_text())
        assert record["reported"]["progressed"]
    user.sh(f"{MDRUN} -s md.tpr -deffnm uninterrupted -nsteps {second + 1000}")
    assert_right(job, user.read("uninterrupted.gro"), restarts=2)


@needs("gmx")
@pytest.mark.parametrize("lines, count", [
    (f"clustrix stage md -- {MDRUN} -deffnm md -cpi md.cpt -nsteps 900000000", 1),
    (f"{MDRUN} -s md.tpr -deffnm eq -cpi eq.cpt -nsteps 10\n{MDRUN} -deffnm md -cpi md.cpt", 2),
])
def test_gromacs_is_stopped_before_it_adds_its_steps_again(user, lines, count):
    prepare_argon(user)
    job = submit_work(user, lines)
    job.wait_for_log("starting mdrun", count).cancel("--batch", "--signal=USR1")
    assert_stopped(job, "convert-tpr -nsteps", restarts=1)
    assert "continuing from step" not in job.log


def assert_right_in_the_end(job, idle_attempts):
    assert job.wait(timeout=300) == "COMPLETED"
    assert_right(job, restarts=min(job.restarts, idle_attempts))


@pytest.mark.parametrize("command", [
    "python3 sum.py", "srun python3 sum.py", "$WORK 1 --finish --seconds=9"])
def test_a_program_that_catches_the_signal_for_its_own_ends_finishes(user, command):
    user.write("sum.py", FAULTHANDLER)
    job = submit_work(user, f'{command} >"$CLUSTRIX_RESULT"', "--clustrix-max-idle=1",
                      *EARLY_WARNING)
    assert_right_in_the_end(job, idle_attempts=1)


def test_it_finishes_with_the_default_number_of_idle_attempts(user):
    job = submit_work(user, '$WORK 1 --finish --seconds=9 >"$CLUSTRIX_RESULT"', *EARLY_WARNING)
    assert_right_in_the_end(job, idle_attempts=3)


@pytest.mark.parametrize("launch", ["", "srun"])
def test_a_program_that_quits_on_the_signal_is_not_guessed_to_have_finished(user, launch):
    job = submit_work(user, f'{launch} $WORK 1 rows --quit --seconds=9 >"$CLUSTRIX_RESULT"',
                      "--clustrix-max-idle=1", *EARLY_WARNING)
    assert job.wait() == "COMPLETED"
    assert_right(job, ROWS, restarts=min(job.restarts, 1))


def test_there_is_only_one_attempt_with_no_signal(user):
    job = submit_work(user, "$WORK 1 --quit --seconds=600", "--clustrix-max-idle=1",
                      *warned_after(5))
    assert job.wait(timeout=300) != "COMPLETED"
    assert job.error["outcome"] in ("no_progress", "timeout")
    assert job.restarts == 1
