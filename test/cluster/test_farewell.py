"""An attempt ends no worse than under plain Slurm: with EXIT traps, and a TERM for everybody."""

import textwrap

import pytest
from harness.counter import NEXT_LINE, request_save
from harness.work import ROWS, SUM, assert_resumed, assert_right, cases, needs, submit_work

TRAP_RAN = "the trap ran"
COPY_BACK = f"""
    scratch=$(mktemp -d)
    leave() {{
        echo {TRAP_RAN} >&2
        %s
        cat "$scratch/rows" >>rows
        rm -r "$scratch"
    }}
    trap leave %s
    %s
    echo {NEXT_LINE} >&2
"""
WORK = '$WORK 1 rows >"$scratch/rows"'
PLAIN = COPY_BACK % ("", "EXIT", WORK)
DASH = textwrap.dedent(COPY_BACK % ("", "%s", WORK))

# Name: a script with a trap, and how the job runs it; None if it is the batch script.
TRAPS = {
    "script": (PLAIN, None),
    "slow_trap": (COPY_BACK % ("sleep 3", "EXIT", WORK), None),
    "also_for_signals": (COPY_BACK % ("", "EXIT TERM USR1", WORK), None),
    "in_wait": (COPY_BACK % ("", "EXIT", f"{WORK} & wait"), None),
    "above_srun": (COPY_BACK % ("", "EXIT", f"srun {WORK}"), None),
    "errexit": (COPY_BACK % ("", "EXIT", f"set -euo pipefail; {WORK} --exit=85"), None),
    "nested_script": (PLAIN, "./inner"),
    "subshell": (PLAIN, "( . ./inner )"),
    "task": (PLAIN, "srun ./inner"),
    "below_a_driver": (PLAIN, "launcher 1 ./inner"),
    "dash": ("#!/bin/sh" + DASH % "EXIT", None),
    "dash_also_for_term": ("#!/bin/sh" + DASH % "EXIT INT TERM", None),
    "dash_command": ("#!/bin/sh" + DASH % "EXIT", 'sh -c "$(cat inner)"'),
    "dash_task": ("#!/bin/sh" + DASH % "EXIT", "srun ./inner"),
}
LOCK = f"""
    mkdir lock || exit 0
    trap 'rmdir lock' EXIT
    %s $WORK 1 >"$CLUSTRIX_RESULT"
    echo {NEXT_LINE}
"""


def submit_with_trap(user, name):
    script, launch = TRAPS[name]
    user.script(script, "inner")
    return submit_work(user, launch or script, "--clustrix-output=rows")


def assert_copied_back(job):
    assert job.wait() == "COMPLETED"
    job.user.clustrix("verify", job)
    assert job.user.read("rows") == ROWS
    assert (job.restarts, job.log.count(TRAP_RAN), job.log.count(NEXT_LINE)) == (1, 2, 1)


@pytest.mark.parametrize("name", cases(TRAPS, main_path="script"))
def test_an_exit_trap_copies_results_back(user, name):
    job = submit_with_trap(user, name)
    request_save(job)
    assert_copied_back(job)


@pytest.mark.parametrize("name", ["script", "task"])
def test_an_exit_trap_runs_when_somebody_else_requeues(user, name):
    job = submit_with_trap(user, name)
    user.run("scontrol", "requeue", job.wait_for_log("is ready"))
    assert_copied_back(job)


@pytest.mark.parametrize("launch", ["", "srun"])
def test_an_exit_trap_gives_up_a_lock(user, launch):
    job = submit_work(user, LOCK % launch)
    request_save(job)
    assert_resumed(job)
    assert job.log.count(NEXT_LINE) == 1


def test_an_exit_trap_runs_when_the_job_is_cancelled(user):
    job = submit_work(user, LOCK % "")
    job.wait_for_log("is ready").cancel()
    assert job.wait() == "CANCELLED"
    assert not (user.dir / "lock").exists()
    assert NEXT_LINE not in job.log
    assert (job.error["outcome"], job.restarts) == ("cancelled", 0)


def test_the_traps_of_nested_shells_all_run_and_cannot_claim_a_success(user):
    user.script("trap 'echo inner >>traps.log; exit 0' EXIT\n$WORK 1 >sum\necho on >>traps.log",
                "inner")
    job = submit_work(user, """
        trap 'echo outer >>traps.log; cp sum "$CLUSTRIX_RESULT"; exit 0' EXIT
        ./inner
        echo on >>traps.log
    """)
    request_save(job)
    assert_resumed(job)
    assert sorted(user.read("traps.log").split()) == sorted(["inner", "on", "outer"] * 2)


@pytest.mark.parametrize("shell", ["bash", "sh", pytest.param("zsh", marks=needs("zsh"))])
def test_a_term_trap_that_does_not_exit_runs_before_the_exit_trap(user, shell):
    job = submit_work(user, f"""#!/bin/{shell}
        trap 'echo term >>traps.log' TERM
        trap 'echo exit $? >>traps.log' EXIT
        $WORK 1 >"$CLUSTRIX_RESULT"
        echo on >>traps.log
    """)
    request_save(job)
    assert_resumed(job)
    assert user.read("traps.log") == "term\nexit 143\non\nexit 0\n"


CLEANING_DRIVER = """#!/usr/bin/python3
import os, signal, subprocess, sys, threading
signal.signal(signal.SIGTERM, lambda *_: %s)
work = [os.environ["WORK"], "1", "--out=" + os.environ["CLUSTRIX_RESULT"]]
os.mkdir("lock")
try:
    %s
finally:
    %s
    os.rmdir("lock")
"""
# Name: what it does on TERM, its work, and how its clean-up begins.
CLEAN_UPS = {
    "run": ("sys.exit(143)", "subprocess.run(work, check=True)", "pass"),
    "terminate": ("sys.exit(0)", "child = subprocess.Popen(work); child.wait()",
                  "child.terminate(); child.wait(60)"),
    "forward": ("child.terminate()", "child = subprocess.Popen(work); "
                "os.path.exists('marker') or child.wait() or open('marker', 'w')", "pass"),
    "own_commands": ("sys.exit(143)", "subprocess.run(work, check=True)",
                     "subprocess.run('sleep 1; true', shell=True, check=True)"),
    "piped": ("sys.exit(143)", "child = subprocess.Popen(work, stdout=subprocess.PIPE); "
              "child.communicate()",
              "child.terminate(); child.stdout.closed or child.stdout.read()"),
    "thread": ("child.terminate()", "child = subprocess.Popen(work); waiter = threading.Thread("
               "target=child.wait); waiter.start(); waiter.join(); sys.exit(child.returncode)",
               "pass"),
    "waitid": ("child.kill()", "child = subprocess.Popen(work); os.path.exists('marker') or "
               "os.waitid(os.P_ALL, 0, os.WEXITED).si_status or open('marker', 'w')", "pass"),
}


@pytest.mark.parametrize("name, launch", [
    *((name, "") for name in CLEAN_UPS), ("run", "srun"), ("run", "exec")])
def test_a_drivers_clean_up_may_wait_for_its_child(user, name, launch):
    user.script(CLEANING_DRIVER % CLEAN_UPS[name], "driver")
    job = submit_work(user, f"{launch} ./driver")
    request_save(job)
    assert_resumed(job)


@pytest.mark.parametrize("launch", [
    "{}", "srun --overlap {}", "launcher 1 {}", "setsid --wait {}"])
def test_a_bystander_gets_its_term_and_time_to_act(user, launch):
    bystander = launch.format("$WORK 1000 --signal=15 --state=state --slow=2 --out=b")
    job = submit_work(user, f"""
        {bystander} &
        $WORK 1 >a
        wait
        cat a b >"$CLUSTRIX_RESULT"
    """)
    request_save(job, ranks=2)
    assert_resumed(job, "55\n55000\n", copies=2)


@pytest.mark.parametrize("then, save", [
    ("exit 0", "--state=state"), ("wait", "--state=state --slow=2"), ("sleep 600", "")])
def test_a_step_gets_its_term_when_the_scripts_trap_requeues(user, then, save):
    job = submit_work(user, f"""
        trap 'scontrol requeue $SLURM_JOB_ID; {then}' USR1
        srun $WORK 1 --signal=15 {save} >"$CLUSTRIX_RESULT" &
        wait
    """)
    request_save(job)
    assert_resumed(job)


HANDS_OVER = """
    #SBATCH --clustrix
    on_warning() {
        %s
    }
    trap on_warning USR1
    $WORK 1 --state=state >"$CLUSTRIX_RESULT" &
    wait
"""
SAVE = "kill -USR1 $!; wait $!"
# Name: the trap, the script's exit status.
SUCCESSORS = {
    "by_name": (f"{SAVE}; sbatch job.sh; exit 0", 0),
    "as_dollar_0": (f'{SAVE}; sbatch "$0"; exit 3', 3),
    "before_the_save": (f"sbatch -d afterany:$SLURM_JOB_ID job.sh; {SAVE}; exit 0", 0),
    "without_exit": (f'{SAVE}; next=$(sbatch --parsable "$PWD/job.sh")', None),
}


def assert_handed_over(job, status):
    job.wait()
    assert job.restarts == 0
    assert job.error["outcome"] == "handed_over"
    job.user.clustrix("verify", job, status=1)
    assert status is None or job.show()["ExitCode"] == f"{status}:0"
    [successor] = {entry.id for entry in job.cluster.own_jobs()} - {job.id}
    assert_right(job.user.job(successor), SUM, resumed=1)
    assert len(job.cluster.own_jobs()) == 2


@pytest.mark.parametrize("name", cases(SUCCESSORS, main_path="by_name"))
def test_a_script_that_submits_its_successor_has_one_live_copy(user, name):
    trap, status = SUCCESSORS[name]
    job = submit_work(user, HANDS_OVER % trap)
    request_save(job)
    assert_handed_over(job, status)


def test_slurms_own_requeue_does_not_run_a_script_beside_its_successor(user):
    job = submit_work(user, HANDS_OVER.replace("$WORK", "echo run >>runs; $WORK")
                      % SUCCESSORS["by_name"][0])
    user.run("scontrol", "requeue", job.wait_for_log("is ready"))
    job.wait_until(lambda: job.restarts == 1)
    job.wait()
    [successor] = {entry.id for entry in job.cluster.own_jobs()} - {job.id}
    assert_right(user.job(successor), SUM, resumed=1)
    assert (job.error["outcome"], user.read("runs")) == ("handed_over", "run\nrun\n")


def test_a_script_that_submits_its_successor_unwarned_has_not_succeeded(user):
    job = submit_work(user, """
        #SBATCH --clustrix
        [ -e state ] && exec $WORK 1 --state=state >"$CLUSTRIX_RESULT"
        echo 5 15 >state
        sbatch job.sh
    """)
    assert_handed_over(job, 0)


def test_a_trap_that_submits_another_script_has_not_handed_over(user):
    user.script("echo the job was warned", "notify.sh")
    job = submit_work(user, HANDS_OVER % f"{SAVE}; sbatch notify.sh; exit 0")
    request_save(job)
    assert_resumed(job)
