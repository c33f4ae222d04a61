"""A resumed program finds the files that it wrote before, or the job stops."""

import textwrap

import pytest
from harness import wait_until
from harness.counter import request_save
from harness.work import ROWS, assert_resumed, assert_right, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
# rows.py DIRECTORY open|frames|header: writes its rows there, and is warned after the fifth.
WRITER = """
    import os, signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    place, way = sys.argv[1:]
    resume = os.environ.get("CLUSTRIX_RESUME")
    if resume:
        print("it has resumed", file=sys.stderr)
    held = open(f"{place}/rows.dat", "a") if way == "open" else None
    if way == "header":
        open("rows.dat", "w").write("row\\n")
    for row in range(6 if resume else 1, 11):
        with open(f"{place}/{row:02}.dat" if way == "frames" else f"{place}/rows.dat", "a") as file:
            print(row, file=file)
        if row == 5:
            signal.signal(signal.SIGUSR1, print)
            print("it is ready", file=sys.stderr, flush=True)
            signal.sigwait([signal.SIGUSR1])
            open(os.environ["CLUSTRIX_CHECKPOINT"], "w").write("6")
            sys.exit()
"""
ROWS_PY = 'python3 "$SLURM_SUBMIT_DIR/rows.py"'


def run_writer(user, script):
    user.write("rows.py", textwrap.dedent(WRITER))
    job = submit_work(user, script)
    request_save(job)
    return job


@pytest.mark.parametrize("script", [
    f"d=run$(mktemp -u XXXX); mkdir $d; cd $d; {ROWS_PY} . open",
    f"cd $(mktemp -d); clustrix stage a -- {ROWS_PY} . open",
    "d=$(mktemp -d); python3 -c 'import os, sys; os.mkdir(sys.argv[1]); exec(open(\"rows.py\")"
    ".read())' $d/out frames",
    f"cd $(mktemp -d); srun {ROWS_PY} . frames",
    f"d=/tmp/$SLURM_JOB_ID; mkdir $d; trap 'rm -r $d' EXIT; {ROWS_PY} $d frames",
])
def test_a_program_that_would_go_on_in_a_new_directory_is_stopped(user, script):
    assert_stopped(run_writer(user, script), "in a new directory", ".dat", restarts=1)


@pytest.mark.parametrize("script", [
    f"mkdir -p $CLUSTRIX_DIR/run; cd $CLUSTRIX_DIR/run; {ROWS_PY} . frames; cat *.dat >{RESULT}",
    f"rm -rf out; mkdir out; {ROWS_PY} out frames; cat out/* >{RESULT}",
    f"d=$(mktemp -d); mkdir -p out; cp out/* $d || true; trap 'cp $d/* out' EXIT\n"
    f"{ROWS_PY} $d frames; cat $d/* >{RESULT}",
    f"d=$(mktemp -d); mkdir -p out; trap 'cp $d/* out; cat out/* >{RESULT}' EXIT\n"
    f"{ROWS_PY} $d frames",
    f"cd $(mktemp -d); $WORK 1 rows >rows.dat; cp rows.dat {RESULT}",
    f"{ROWS_PY} . header; tail -n +2 rows.dat >{RESULT}",
])
def test_a_program_that_has_its_files_goes_on(user, script):
    assert_resumed(run_writer(user, script), ROWS)


def test_a_stage_runs_again_if_its_file_below_a_scratch_directory_is_gone(user):
    job = submit_work(user, f"""
        d=/tmp/$SLURM_JOB_ID; mkdir -p $d/out; cd $d; trap 'rm -r $d' EXIT
        clustrix stage a -- sh -c 'echo 1 >out/a'
        clustrix stage b -- $WORK 1 --out=out/b
        cat out/* >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "1\n55\n")


# own.py [FILE]: saves in a file of its own after its third row, and waits after its sixth.
OWN_SAVER = """
    import os, signal, sys
    resumes = os.path.exists("own.state")
    file = open(sys.argv[1], "a") if sys.argv[1:] else sys.stdout
    for row in range(4 if resumes else 1, 11):
        print(row, file=file, flush=True)
        if row == 3:
            open("own.state", "w").close()
        if row == 6 and not resumes:
            print("it is ready", file=sys.stderr, flush=True)
            signal.pause()
"""


@pytest.mark.needs_root
def test_a_program_with_a_save_of_its_own_has_its_rows_once_after_its_node_has_died(
        private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    user.write("own.py", textwrap.dedent(OWN_SAVER))
    lines = ["python3 ../own.py rows", "python3 ../own.py >rows", "python3 ../own.py | tee rows",
             "[ -s rows ] || python3 ../own.py >rows"]
    jobs = [user.submit(f"mkdir -p d$SLURM_JOB_ID; cd d$SLURM_JOB_ID; {line}; cp rows {RESULT}",
                        "--nodelist=n2") for line in lines]
    for job in jobs:
        job.wait_for_log("is ready")
        job.wait_until(lambda: list(job.dir.glob("carried/cut.*")))
    cluster.kill("n2")
    wait_until(lambda: "down" in cluster.node_state("n2"))
    cluster.revive("n2")
    for job in jobs[:-1]:
        assert_right(job, ROWS, restarts=1)
    assert_stopped(jobs[-1], "half of a file", restarts=1)


def test_a_stage_in_place_of_a_test_keeps_the_rows_of_a_program_with_its_own_save(user):
    work = f"$WORK 1 rows --state=mine >rows; cp rows {RESULT}"
    job = submit_work(user, f"[ -s rows ] || {work}")
    request_save(job)
    assert_stopped(job, "Use a stage", restarts=1)
    mended = user.script(f"clustrix stage a -- {work}", "mended.sh")
    assert_right(user.job(user.clustrix("retry", job, "--script", mended).stdout), ROWS, resumed=1)


FAILS_AFTER_A_SAVE = """import os, sys, time
if not os.environ.get("CLUSTRIX_RESUME"):
    open("out/1", "w").write("1\\n")
    open(os.environ["CLUSTRIX_CHECKPOINT"] + ".1", "w").write("saved")
    while not os.path.exists("fail.log"):
        time.sleep(0.05)
    sys.exit(1)
open("out/2", "w").write("2\\n")
"""


def test_a_retry_does_not_resume_a_program_whose_directory_was_moved_away(user):
    user.write("fit.py", FAILS_AFTER_A_SAVE)
    job = user.submit(f"""mkdir -p out; python3 fit.py out || {{ mv out failed; exit 1; }}
        cat out/* >{RESULT}""")
    job.wait_for_log("starts on")
    wait_until(lambda: list(job.dir.glob("carried/program.*")), "a note on the program")
    user.write("fail.log", "")
    user.clustrix("wait", job, status=1)
    stopped = user.job(user.clustrix("retry", job).stdout)
    assert_stopped(stopped, "moved or removed its directory")
    user.sh("cp failed/* out")
    assert_right(user.job(user.clustrix("retry", stopped).stdout), "1\n2\n")
