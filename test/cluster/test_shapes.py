"""Whatever the shape of the script, the warning reaches the program and nothing else."""

import json
import re
import subprocess

import pytest
from harness import PLUGIN, SOURCE, STAGE, program, spank_plugin
from harness.counter import NEXT_LINE, assert_resumed_once, causes, request_save, submit_counter
from harness.work import MPIRUN, SHORT_LEAD, mpi_over_tcp

TWO_NODES = ["--nodes=2", "--ntasks=2"]
OWN_TRAP = """
    requeue() {
        echo the trap ran
        kill -USR1 $pid; wait $pid
        scontrol requeue $SLURM_JOB_ID
        exit 0
    }
    trap requeue USR1
    srun %s &
    pid=$!
    wait $pid
"""

# Name: script, ranks, options. wrapper.sh runs the counter and then a last line of its own.
SHAPES = {
    "foreground": ("$COUNTER", 1, []),
    "srun": ("srun $COUNTER", 2, TWO_NODES),
    "srun_wrapper": ("srun bash wrapper.sh", 2, TWO_NODES),
    "tee": ("$COUNTER | tee copy", 1, []),
    "exit_trap": ("trap 'echo cleaned up with $?' EXIT\n$COUNTER", 1, []),
    "own_trap": (OWN_TRAP % "$COUNTER", 2, TWO_NODES),
    "foreground_with_trap": ("trap 'echo too late' USR1\n$COUNTER", 1, []),
    "launcher": ("launcher 2 $COUNTER", 2, []),
    "forked_children": ("$COUNTER --workers", 1, []),
    "mpirun": (f"{MPIRUN} -n 2 $COUNTER", 2, ["--ntasks=2"]),
}
MORE_SHAPES = {
    "mpirun_on_two_nodes": (f"{MPIRUN} $COUNTER", 2, TWO_NODES),
    "mpirun_wrapper": (f"{MPIRUN} bash wrapper.sh", 2, TWO_NODES),
    "srun_launcher": ("srun launcher 2 $COUNTER", 2, []),
    "own_trap_and_wrapper": (OWN_TRAP % "bash wrapper.sh", 2, TWO_NODES),
    "srun_with_trap": ("trap 'echo too late' USR1\nsrun $COUNTER\ntrue & wait", 2, TWO_NODES),
    "trap_in_a_comment": ("# trap x USR1\ntrap : EXIT\n$COUNTER & wait", 1, []),
    "background": ("$COUNTER &\nwait", 1, []),
    "two_in_background": ("RANK=0 $COUNTER & RANK=1 $COUNTER & wait", 2, []),
    "two_sruns": ("for r in 0 1; do RANK=$r srun --exact -n1 $COUNTER & done; wait", 2, ["-n2"]),
    "srun_and_local": ("RANK=1 srun $COUNTER & $COUNTER; wait", 2, []),
    "errexit": ("set -euo pipefail\n$COUNTER --exit=85 2>&1 | cat", 1, []),
    "or_else": ("$COUNTER && true || echo too late", 1, []),
    "subshells": ("f() { ( $COUNTER; true ); }\nfor i in 1; do f; done", 1, []),
    "substitution": ('{ x=$($COUNTER >&3); } 3>&1', 1, []),
    "read_loop": ('$COUNTER | while read -r line; do echo "$line"; done', 1, []),
    "tee_for_all": ("exec > >(tee copy) 2>&1\n$COUNTER", 1, []),
    "monitor": ("while :; do sleep 1; done &\n$COUNTER", 1, []),
    "wrappers": ("time timeout 600 nice env A=1 launcher 1 sh -c '$COUNTER; true' | tee x", 1, []),
    "xargs": ("echo 0 1 | xargs -P2 -n1 sh -c 'RANK=$0 $COUNTER'", 2, []),
    "make": ("printf 'all:\\n\\t$$COUNTER\\n' | make -sf -", 1, []),
    "setsid": ("setsid --wait $COUNTER", 1, []),
    "sigwait": ("$COUNTER --sigwait", 1, []),
    "dash": ("#!/bin/sh\ntrap 'echo cleaned up with $?' EXIT\n$COUNTER", 1, []),
    "multi_prog": ('echo "0-1 $COUNTER" >conf\nsrun --multi-prog conf', 2, TWO_NODES),
    "one_rank_listens": (
        'printf "0 $COUNTER\\n1 ./idle.sh\\n" >conf\nsrun --multi-prog conf', 1,
        [*TWO_NODES, *SHORT_LEAD]),
    "one_rank_is_gone": (
        'printf "0 $COUNTER\\n1 true\\n" >conf\nsrun --multi-prog conf', 1, TWO_NODES),
    "kill_on_bad_exit": ("srun --kill-on-bad-exit $COUNTER --exit=85", 2, TWO_NODES),
    "second_step": ("srun true\nsrun $COUNTER", 2, TWO_NODES),
    "heterogeneous": (
        "#SBATCH -n1\n#SBATCH hetjob\n#SBATCH -n1\nsrun --het-group=1 $COUNTER", 1, []),
}


def check_shape(user, script, ranks, options):
    user.script("$COUNTER\necho the wrapper went on", "wrapper.sh")
    user.script('[ "$CLUSTRIX_RESUME" ] || sleep 600', "idle.sh")
    job = submit_counter(user, script, *options)
    request_save(job, ranks)
    assert_resumed_once(job, ranks)
    first_attempt = job.log.split("clustrix: attempt 1")[0]
    for premature in ("the wrapper went on", "too late"):
        assert premature not in first_attempt
    has_exit_trap = "cleaned up" in script
    assert re.findall("cleaned up.*", first_attempt) == ["cleaned up with 143"] * has_exit_trap
    assert ("the trap ran" in first_attempt) == ("the trap ran" in script)
    assert causes(job) == ["requested"]
    warning = json.loads((job.dir / "attempts/0/record.json").read_text())["reported"]["warning"]
    assert warning["confirmed"]
    assert all(name in job.log for name in warning["processes"])


@pytest.mark.parametrize("shape", [
    # Open MPI 5, which comes with the newer Slurm, wakes the wrappers as it ends them.
    pytest.param(shape, marks=pytest.mark.main_path if shape == "mpirun_wrapper" else ())
    for shape in (*SHAPES, *MORE_SHAPES)])
def test_it_resumes(user, shape):
    check_shape(user, *{**SHAPES, **MORE_SHAPES}[shape])


@pytest.mark.parametrize("shape", SHAPES)
def test_it_resumes_under_linuxproc(linuxproc_cluster, shape):
    check_shape(linuxproc_cluster.user(), *SHAPES[shape])


def test_a_trap_that_is_killed_by_its_own_requeue_has_saved(linuxproc_cluster):
    script = OWN_TRAP.replace("exit 0", "sleep 600") % "$COUNTER"
    check_shape(linuxproc_cluster.user(), script, 2, TWO_NODES)


@pytest.mark.main_path
def test_only_the_parent_saves_where_slurm_signals_children(private_cluster, cluster):
    # Before 23.11, linuxproc is the way to have Slurm signal them.
    settings = ({"cgroup_conf": ["SignalChildrenProcesses=yes"]} if cluster.version >= (23, 11)
                else {"proctrack": "linuxproc"})
    check_shape(private_cluster(**settings).user(), "srun $COUNTER --workers", 1, [])


def test_on_an_old_kernel_a_launchers_status_speaks_for_its_workers(private_cluster):
    user = private_cluster(
        plugstack=[f"required {spank_plugin('spank_old_kernel')}", f"required {PLUGIN}"]).user()
    good = [submit_counter(user, script, *TWO_NODES) for script in (
        "launcher 2 $COUNTER", "srun -N1 -n1 launcher 2 $COUNTER", f"{MPIRUN} $COUNTER")]
    bad = [submit_counter(user, script, "--no-requeue", *TWO_NODES) for script in (
        "launcher 2 $COUNTER --exit=1", "srun -N1 -n1 launcher 2 $COUNTER --exit=1")]
    for job in good + bad:
        request_save(job, ranks=2)
    for job in good:
        assert_resumed_once(job, ranks=2)
    for job in bad:
        job.wait()
        assert not job.error["reported"]["warning"]["confirmed"]
        assert not (job.dir / "attempts/0/orderly").exists()


@pytest.mark.needs_root
def test_a_step_in_a_container_is_warned(private_cluster):
    user = private_cluster(
        plugstack=[f"required {spank_plugin('spank_chroot')}", f"required {PLUGIN}"]).user()
    # The image has no C library, no /proc and nothing of clustrix.
    image = user.mkdir("image/tmp").parent
    # ASan would make this as a shepherd starts, and ends one that loses the race to do so.
    user.mkdir(f"image{STAGE}/sanitizer/reports")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-static", "-o", image / "counter",
                    SOURCE / "test/programs/counter.c"], check=True)
    job = submit_counter(user, """
        CLUSTRIX_CHECKPOINT=${CLUSTRIX_CHECKPOINT#$PWD/image}
        [ "$CLUSTRIX_RESUME" ] && CLUSTRIX_RESUME=${CLUSTRIX_RESUME#$PWD/image}
        TEST_ROOT=$PWD/image srun /counter
        TEST_ROOT=$PWD/image srun -n1 -N1 /missing || echo "status $?"
    """, "--clustrix-dir=image/jobs", *TWO_NODES)
    request_save(job, ranks=2)
    assert_resumed_once(job, ranks=2)
    assert "status 2\n" in job.log


def test_a_script_that_is_its_own_program_gets_the_signal(user):
    job = user.submit(f"""
        trap 'stop=1' USR1
        echo is ready
        until [ "$CLUSTRIX_RESUME" ]; do
            env sleep 0.2
            [ "$stop" ] && touch "$CLUSTRIX_CHECKPOINT" && exit 85
        done
        echo {NEXT_LINE}
    """)
    request_save(job)
    assert job.wait() == "COMPLETED"
    assert "warned the batch script" in job.log
    assert job.log.count(NEXT_LINE) == 1
    assert job.restarts == 1


@pytest.mark.main_path
def test_a_task_that_is_still_being_set_up_is_not_taken_for_the_program(private_cluster):
    gate = program("spank_gate", "-shared", "-fPIC")
    user = private_cluster(plugstack=[f"required {PLUGIN}", f"required {gate}"]).user()
    job = submit_counter(user, "TEST_GATE=$PWD/open srun $COUNTER")
    job.wait_for_log("at the gate").cancel("--batch", "--signal=USR1")
    assert "nobody is warned" in job.wait_for_log("a save was requested").log
    user.write("open", "")
    assert_resumed_once(job)


def test_a_program_that_starts_late_is_still_warned(user):
    job = submit_counter(user, "until [ -e go ]; do sleep 0.2; done\nsrun sleep 1\nsrun $COUNTER")
    job.wait_for_log("starts on").cancel("--batch", "--signal=USR1")
    job.wait_for_log("nobody is warned")
    user.write("go", "")
    assert_resumed_once(job)


@pytest.mark.parametrize("tracker, launch", [
    ("cluster", ""), ("cluster", "srun"), ("linuxproc_cluster", "srun")])
def test_with_nobody_to_warn_the_job_may_still_finish(request, tracker, launch):
    user = request.getfixturevalue(tracker).user()
    job = user.submit(f"""
        {launch} sh -c 'echo is ready; until [ -e go ]; do sleep 0.2; done' | dd bs=1
        echo {NEXT_LINE}
    """)
    request_save(job)
    job.wait_for_log("nobody is warned")
    user.write("go", "")
    assert job.wait() == "COMPLETED"
    assert NEXT_LINE in job.log
    assert job.result["attempt"] == 0


def test_a_long_save_under_a_launcher_is_not_cut_short(user):
    job = submit_counter(user, "launcher 2 $COUNTER --gate=go")
    request_save(job, ranks=2)
    job.wait_for_log("is saving", 2)
    # Longer than every patience of the shepherd's that has nothing to do with the limit.
    started = int(user.run("date", "+%s").stdout)
    job.wait_until(lambda: int(user.run("date", "+%s").stdout) > started + 40)
    user.write("go", "")
    assert_resumed_once(job, ranks=2)


def run_both_ways(user, text, *options):
    script = user.script(text)
    jobs = [user.sbatch(*flag, *options, script) for flag in ([], ["--clustrix"])]
    assert [job.wait() for job in jobs] == ["COMPLETED"] * 2
    plain, ours = ([line for line in job.log.splitlines() if line.startswith("=")] for job in jobs)
    assert sorted(plain) == sorted(ours)
    return sorted(ours)


def test_exit_statuses_of_tasks_are_as_without_us(user):
    user.write("not-executable", "")
    assert run_both_ways(user, """
        srun sh -c 'exit 7' || echo "=a $?"
        srun sh -c 'exit 85' || echo "=b $?"
        srun sh -c 'kill -SEGV $$' || echo "=c $?"
        srun no-such-program || echo "=d $?"
        srun ./not-executable || echo "=e $?"
        echo =f input | srun cat
        srun grep -h '^Sig[BI]' /proc/self/status | sed 's/^/=g /'
        srun ls /proc/self/fd | xargs echo =h
    """)[:6] == ["=a 7", "=b 85", "=c 139", "=d 2", "=e 13", "=f input"]


@pytest.mark.parametrize("name", ["USR2", "TERM"])
def test_other_signals_reach_the_task(user, name):
    job = user.submit(f"""
        srun bash -c "trap 'echo got it; exit 0' {name}; echo is ready; sleep 600 & wait"
    """)
    job.wait_for_log("is ready").cancel(f"--signal={name}")
    assert job.wait() == "COMPLETED"
    assert "got it" in job.log
    assert any("after it was sent TERM" in text for text in job.result["warnings"]) == (
        name == "TERM")
    assert job.restarts == 0


def test_a_terminal_works_as_without_us(user):
    user.script("""
        #!/usr/bin/python3
        import os, pty, signal, sys

        if len(sys.argv) > 1:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            print("ready", os.isatty(0), os.tcgetpgrp(0) == os.getpgrp(), flush=True)
            signal.sigwait([signal.SIGINT])
            sys.exit(3 if signal.sigtimedwait([signal.SIGINT], 1) else 5)
        pid, terminal = pty.fork()
        if pid == 0:
            os.execvp("srun", ["srun", "--pty", sys.argv[0], "task"])
        seen = b""
        while b"\\n" not in seen.partition(b"ready")[2]:
            seen += os.read(terminal, 100)
        os.write(terminal, b"\\x03")
        print("=", *seen.decode().partition("ready")[2].split()[:2], os.waitpid(pid, 0)[1] >> 8)
    """, "terminal.py")
    assert run_both_ways(user, "./terminal.py") == ["= True True 5"]


@pytest.mark.parametrize("launch",
                         [MPIRUN, pytest.param("srun --mpi=pmix", marks=pytest.mark.pmix)])
def test_an_mpi_program_works_as_without_us(user, launch):
    flags = user.run("mpicc", "--showme").stdout.split()[1:]
    lines = run_both_ways(user, f"""
        {mpi_over_tcp(user)}
        {launch} {program("ring", *flags)} | sed 's/^/=/'
    """, "--nodes=2", "--ntasks=3")
    assert lines == [f"=rank {rank} has the sum 3" for rank in range(3)]


def test_pmi_works_as_without_us(user):
    assert run_both_ways(user, """
        srun --mpi=pmi2 bash -c 'echo cmd=init pmi_version=2 pmi_subversion=0 >&$PMI_FD
            read -r answer <&$PMI_FD; echo "=${answer%% pmi_*}"'
    """, *TWO_NODES) == ["=cmd=response_to_init rc=0"] * 2


def test_a_variable_that_the_script_unsets_stays_unset_in_its_steps(user):
    job = user.submit('unset CLUSTRIX_OUT; srun sh -c \'echo "out=$CLUSTRIX_OUT."\'')
    assert job.wait() == "COMPLETED"
    assert "out=.\n" in job.log
