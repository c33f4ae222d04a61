"""No parent takes a save for a finish, whatever it is written in."""

import pytest
from harness import PLUGIN, SOURCE, program
from harness.counter import request_save
from harness.work import (assert_resumed, assert_resumed_or_stopped, assert_stopped, cases, needs,
                          submit_work)

PYTHON = """#!/usr/bin/python3
import concurrent.futures, os, pathlib, signal, subprocess
work = [os.environ["WORK"], "1", "--out=sum"]
if not os.path.exists("marker"):
    %s
    pathlib.Path("marker").touch()
"""
MAKE = "#!/usr/bin/make -sf\n"

# Each runs work and then leaves a marker, after which it would never run it again.
DRIVERS = {
    "subprocess": PYTHON % "subprocess.run(work, check=True)",
    "system": PYTHON % "os.system(' '.join(work))",
    "captured": PYTHON % "pathlib.Path('sum').write_bytes(subprocess.check_output(work[:2]))",
    "thread": PYTHON % "concurrent.futures.ThreadPoolExecutor().submit(subprocess.run, work)"
                       ".result()",
    "survives_term": PYTHON % "signal.signal(signal.SIGTERM, lambda *_: None); "
                              "subprocess.run(work)",
    "driver_of_srun": PYTHON % "subprocess.run(['srun', '--overlap', *work], check=True)",
    "perl": """#!/usr/bin/perl
        exit if -e "marker";
        system($ENV{WORK}, "1", "--out=sum") == 0 and open(my $marker, ">", "marker");
    """,
    "make": MAKE + "marker:\n\t$(WORK) 1 --out=sum\n\ttouch $@",
    # make deletes a half-made target when it gets TERM.
    "make_target": MAKE + "sum:\n\t$(WORK) 1 >$@",
    "xargs": """
        [ -e marker ] || printf '%s\\n' "$WORK 1 --out=sum" "touch marker" | xargs -L1 env
    """,
    "find": "[ -e marker ] || find driver -exec $WORK 1 --out=sum ';' -exec touch marker ';'",
    "bash": "[ -e marker ] || { $WORK 1 >sum; : >marker; }",
    "dash": "#!/bin/sh\n[ -e marker ] || { $WORK 1 >sum & wait; : >marker; }",
}
UNDER_SRUN = ["subprocess", "perl", "make", "xargs", "dash"]

SNAKEFILE = """
rule add_up:
    output: "sum"
    shell: "exec $WORK 1 >{output}"
"""


def submit_driver(user, name, launch=""):
    user.script(DRIVERS[name], "driver")
    return submit_work(user, f'{launch} ./driver\ncp sum "$CLUSTRIX_RESULT"')


@pytest.mark.parametrize("name", cases(DRIVERS, main_path="subprocess"))
def test_a_driver_in_the_script(user, name):
    job = submit_driver(user, name)
    request_save(job)
    assert_resumed(job)


@pytest.mark.parametrize("name", UNDER_SRUN)
def test_a_driver_under_srun(user, name):
    job = submit_driver(user, name, "srun")
    request_save(job)
    assert_resumed(job)


def test_a_driver_that_is_the_batch_script(user):
    job = submit_work(user, DRIVERS["subprocess"] + "os.system('cp sum $CLUSTRIX_RESULT')")
    request_save(job)
    assert_resumed(job)


@pytest.mark.parametrize("launch, names", [("", list(DRIVERS)), ("srun", UNDER_SRUN)],
                         ids=["script", "srun"])
def test_drivers_where_ptrace_is_refused(private_cluster, launch, names):
    refusal = program("spank_no_ptrace", "-shared", "-fPIC")
    cluster = private_cluster(plugstack=[f"required {refusal}", f"required {PLUGIN}"])
    trial = submit_work(cluster.user(), f"""
        {launch} python3 -c 'import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))' \\
            >"$CLUSTRIX_RESULT"
    """)
    users = [cluster.user() for _ in names]
    for user in users:
        user.env["LSAN_OPTIONS"] = "detect_leaks=0"  # the leak check needs ptrace
    jobs = [submit_driver(user, name, launch) for user, name in zip(users, names)]
    for job in jobs:
        request_save(job)
    assert trial.wait() == "COMPLETED"
    assert trial.user.clustrix("result", trial).stdout == "-1\n"
    for job in jobs:
        assert_resumed(job)


def test_a_program_that_checks_for_leaks_saves(user):
    user.run("cc", "-D_GNU_SOURCE", "-fsanitize=leak", "-o", "checked",
             SOURCE / "test/programs/work.c")
    job = submit_work(user, './checked 1 >"$CLUSTRIX_RESULT"')
    request_save(job)
    assert_resumed(job)


def submit_snakemake(user, flags):
    user.write("Snakefile", SNAKEFILE)
    job = submit_work(user, f'snakemake --cores 1 {flags}\ncp sum "$CLUSTRIX_RESULT"')
    request_save(job)
    return job


@needs("snakemake")
def test_a_snakemake_rule(user):
    assert_resumed(submit_snakemake(user, "--nolock --rerun-incomplete"))


@needs("snakemake")
def test_a_snakemake_that_may_refuse_to_go_on(user):
    assert_resumed_or_stopped(submit_snakemake(user, ""))


def test_a_save_on_a_term_to_the_step_alone_is_no_finish(user):
    job = submit_work(user, 'srun $WORK 1 --signal=15 >"$CLUSTRIX_RESULT"\necho finished')
    job.wait_for_log("is ready").cancel("--signal=TERM")
    assert_stopped(job, "line 2", "srun")


@pytest.mark.parametrize("launch", ["", "srun"])
def test_a_trap_that_only_forwards_the_signal_runs_no_next_line(user, launch):
    job = submit_work(user, f"""
        trap 'echo forwarding; kill -USR1 $pid' USR1
        {launch} $WORK 1 --out=sum & pid=$!
        wait $pid; wait $pid
        [ -e marker ] || cat sum >marker
        cp marker "$CLUSTRIX_RESULT"
    """)
    request_save(job)
    assert_resumed(job)


def test_a_driver_that_opens_the_save_for_its_child(user):
    job = submit_work(user, PYTHON % """subprocess.run(work + ["--to=/dev/stdout"],
        stdout=open(os.environ["CLUSTRIX_CHECKPOINT"], "w"))
    os.rename("sum", os.environ["CLUSTRIX_RESULT"])""".replace("\n        ", " "))
    request_save(job)
    assert_resumed(job)


def test_a_driver_that_outlives_term_does_not_cost_its_step_the_save(user):
    user.script(PYTHON % "signal.signal(15, lambda *_: None); subprocess.run(work)", "driver")
    job = submit_work(user, 'srun ./driver\ncp sum "$CLUSTRIX_RESULT"')
    user.run("scontrol", "requeue", job.wait_for_log("is ready"))
    assert_resumed(job)
