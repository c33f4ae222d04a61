"""Each warned process answers for itself, and a job goes on only when all have finished."""

import pytest
from harness import program
from harness.counter import causes, request_save
from harness.work import (MPIRUN, SHORT_LEAD, SUM, TWO_NODES, assert_resumed,
                          assert_resumed_or_stopped, assert_right, assert_stopped, cases,
                          submit_work)

BOTH = "55\n55000\n"
GATHER = 'sort -n sum.* >"$CLUSTRIX_RESULT"'

# Name: a way to run the two commands A and B at once, options.
PAIRS = {
    "programs": ("{A} &\n{B} &\nwait", []),
    "foreground_and_background": ("{B} &\n{A}\nwait", []),
    "pipeline": ("{A} | {B}", []),
    "ranks": ('printf "0 {A}\\n1 {B}\\n" >conf\nsrun --multi-prog conf', TWO_NODES),
    "ranks_the_other_way": ('printf "0 {B}\\n1 {A}\\n" >conf\nsrun --multi-prog conf', ["-n2"]),
    "steps": ("srun --exact -n1 {A} &\nsrun --exact -n1 {B} &\nwait", ["-n2"]),
    "step_and_program": ("srun {A} &\n{B}\nwait", []),
    "in_one_task": ("srun bash -c '{A} & {B}; wait'", []),
    # The mpirun of Open MPI 5.0.7 crashes on `A : B`.
    "mpirun": (MPIRUN + " -n 2 sh -c '[ $OMPI_COMM_WORLD_RANK = 0 ] && exec {A}; exec {B}'",
               ["-n2"]),
}


def submit_pair(user, pair, first, second):
    script, options = PAIRS[pair]
    script = script.format(A=f"$WORK 1 --out=sum.a {first}", B=f"$WORK 1000 --out=sum.b {second}")
    job = submit_work(user, f"{script}\n{GATHER}", *options)
    request_save(job, ranks=2)
    return job


@pytest.mark.parametrize("pair", cases(PAIRS, main_path="ranks"))
def test_one_finishes_and_the_other_saves(user, pair):
    assert_resumed(submit_pair(user, pair, "--apart --done", "--apart"), BOTH)


@pytest.mark.parametrize("pair, save", [
    ("programs", "--apart --late=3"), ("ranks", "--apart --late=3"),
    ("programs", "--state=state"), ("steps", "--state=state"),
    ("ranks", "--apart --state=state --exit=85"), ("ranks", "--apart --state=state"),
    ("ranks", "--apart --state=part1.json"), ("ranks", "--apart --fork --late=3"),
    ("ranks", "--apart --state=.elsewhere/b"), ("mpirun", "--apart --state=.elsewhere/b"),
    ("mpirun", "--apart --state=$SLURM_JOB_ID.ckpt")])
def test_a_save_that_is_late_or_elsewhere_is_no_finish(user, pair, save):
    user.mkdir(".elsewhere")
    assert_resumed(submit_pair(user, pair, "--apart --done", save), BOTH)


@pytest.mark.parametrize("save", ["", "--state=state"])
@pytest.mark.parametrize("launch", ["", "srun"])
def test_a_program_that_was_not_warned_speaks_for_no_other(user, launch, save):
    user.write("both", f"""
        (until [ -e "$CLUSTRIX_STOP" -o "$CLUSTRIX_ATTEMPT" = 1 ]; do sleep 0.1; done
         touch "$CLUSTRIX_DONE") &
        $WORK 1 --late=4 {save} >"$CLUSTRIX_RESULT"
        wait
    """)
    job = submit_work(user, f"{launch} bash both")
    request_save(job)
    assert_resumed(job)


@pytest.mark.parametrize("pair", ["programs", "ranks"])
def test_one_finishes_and_the_other_fails(user, pair):
    job = submit_pair(user, pair, "--done", "--quit --exit=1")
    assert_resumed_or_stopped(job, BOTH, copies=0)


@pytest.mark.parametrize("pair", ["programs", "ranks", "steps"])
def test_both_finish(user, pair):
    assert_right(submit_pair(user, pair, "--done", "--done"), BOTH)


@pytest.mark.parametrize("quick, slow, is_job_heterogeneous", [
    (1, 1, True), (1, 3, True), (3, 1, True), (1, 1, False), (2, 1, False)])
def test_a_heterogeneous_step_waits_for_its_slow_part(user, quick, slow, is_job_heterogeneous):
    """The save outlasts any patience with a task that is taken not to have answered."""
    header = (f"#SBATCH -n{quick}\n#SBATCH hetjob\n#SBATCH -n{slow}" if is_job_heterogeneous
              else "#SBATCH -N2 --ntasks-per-node=2")
    job = submit_work(user, f"""{header}
        srun -N1 -n{quick} $WORK 1 --apart : -N1 -n{slow} $WORK 1000 --apart --slow=14 >sum.all
        {GATHER}
    """)
    request_save(job, ranks=quick + slow)
    assert_resumed(job, "55\n" * quick + "55000\n" * slow, copies=quick + slow)


@pytest.mark.parametrize("failure, options", [
    ("--crash", TWO_NODES), ("--fail=3", TWO_NODES), ("--crash=6", ["-n2"])])
def test_a_rank_that_failed_before_the_warning_ends_the_job(user, failure, options):
    job = submit_work(user, f"""
        printf "0 $WORK 1\\n1 $WORK 1 --seconds=0 {failure}\\n" >conf
        srun --multi-prog conf >"$CLUSTRIX_RESULT"
    """, *options)
    job.wait_for_log("is ready").wait_for_log("task 1: ")
    user.run("scancel", "--batch", "--signal=USR1", job, status=None)
    assert_stopped(job, "task 1")


@pytest.mark.parametrize("flag", ["-K", "--wait=1"])
def test_the_term_with_which_srun_ends_the_other_ranks_is_no_warning(user, flag):
    job = submit_work(user, f"""
        printf "0 $WORK 1 --signal=15 --seconds=600\\n1 $WORK 1 --seconds=2 --crash\\n" >conf
        srun {flag} --multi-prog conf >"$CLUSTRIX_RESULT"
    """, "--clustrix-signal=TERM", *TWO_NODES)
    assert_stopped(job, "task 1")


@pytest.mark.parametrize("launch", ["", "srun --overlap"])
def test_a_process_that_only_reopens_its_log_does_not_spoil_a_save(user, launch):
    user.script("""
        #!/usr/bin/python3
        import signal

        def reopen(*_):
            global log
            log = open("server.log", "a")

        signal.signal(signal.SIGUSR1, reopen)
        reopen()
        print("the server is ready", flush=True)
        while True:
            signal.pause()
    """, "server")
    job = submit_work(user, f'./server &\n{launch} $WORK 1 >"$CLUSTRIX_RESULT"', *SHORT_LEAD)
    request_save(job, ranks=2)
    assert_resumed(job)


@pytest.mark.parametrize("command", [
    "$WORK 1 --stay", "$WORK 1 --stay --polite", "srun $WORK 1 --stay --polite"])
def test_a_save_is_not_passed_over_because_the_program_keeps_running(user, command):
    job = submit_work(user, f'{command} >"$CLUSTRIX_RESULT"', *SHORT_LEAD)
    request_save(job)
    assert_resumed_or_stopped(job)


def test_more_processes_are_warned_than_files_may_be_open(user):
    count = 1100
    script = user.script(f"""
        for k in $(seq {count}); do {program("work")} $k --apart >>sums & done
        wait
        sort -n sums >"$CLUSTRIX_RESULT"
    """)
    submitted = user.sh(f"ulimit -n 1024; sbatch --parsable --clustrix --mem=4G {script}")
    job = user.job(submitted.stdout)
    request_save(job, ranks=count)
    assert_resumed(job, "".join(f"{55 * k}\n" for k in range(1, count + 1)), copies=count)


@pytest.mark.parametrize("launch", ["", "srun"])
def test_a_request_requeues_a_job_that_has_only_stages(user, launch):
    user.script('echo is ready; [ "$CLUSTRIX_ATTEMPT" != 0 ] || sleep 600', "second")
    job = submit_work(user, f"""
        clustrix stage first -- sh -c 'echo first >>stages'
        clustrix stage second -- {launch} ./second
        $WORK 1 --seconds=3 >>stages
        cp stages "$CLUSTRIX_RESULT"
    """)
    request_save(job)
    assert_right(job, f"first\n{SUM}", restarts=1)
    assert causes(job) == ["requested"]


@pytest.mark.parametrize("pair", ["ranks", "mpirun"])
def test_one_program_of_a_step_does_not_speak_for_another(user, pair):
    user.run("cp", program("work"), "other")
    script, options = PAIRS[pair]
    script = script.format(A="$WORK 1 --out=sum.a --done",
                           B="./other 1000 --out=sum.b --apart --state=state")
    job = submit_work(user, f"{script}\n{GATHER}", *options)
    request_save(job, ranks=2)
    assert_resumed(job, BOTH)


def test_a_directory_whose_program_was_stopped_soon_is_not_resumed(user):
    job = submit_work(user, '$WORK 1 --apart --stay >"$CLUSTRIX_RESULT"', "--time=1",
                      "--clustrix-warn=30s")
    assert_stopped(job, "did not exit")


def test_a_rank_that_had_finished_does_not_void_the_save(user):
    job = submit_work(user, """
        srun bash -c '[ $SLURM_PROCID = 0 ] || exec touch ended; exec $WORK 1' >"$CLUSTRIX_RESULT"
    """, *TWO_NODES)
    job.wait_for_log("is ready").wait_until(lambda: (user.dir / "ended").exists())
    user.run("scontrol", "requeue", job)
    assert_resumed(job)


def test_a_requeue_does_not_bring_back_a_step_whose_rank_had_failed(user):
    job = submit_work(user, """
        srun bash -c '[ $SLURM_PROCID$CLUSTRIX_ATTEMPT != 10 ] || exit 3; exec $WORK 1'
        echo the next line
    """, *TWO_NODES)
    user.run("scontrol", "requeue", job.wait_for_log("is ready").wait_for_log("exit code 3"))
    assert_stopped(job, "task 1", restarts=1)
    assert "the next line" not in job.log
