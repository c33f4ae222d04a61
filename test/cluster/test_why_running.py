"""`why` on running jobs, and --clustrix-stall."""

import json

import pytest

from harness import PREFIX
from harness.why import why

BOTH_WAYS = pytest.mark.parametrize("flags", [["--clustrix"], []], ids=["clustrix", "plain"])
THREE_RANKS = ["-N2", "-wn1,n2", "-n3"]


def start(user, text, *options):
    """Returns once the script, or each of its ranks, has said so."""
    job = user.sbatch(*options, user.script(text))
    return job.wait_for_log("started", 3 if "-n3" in options else 1)


def ranks(last, others):
    return (f"srun bash -c 'echo started; [ $SLURM_PROCID = 2 ] && exec {last}; exec {others}'\n"
            "echo went on")


def once_settled(user, job, cause):
    """On a busy machine, a program may still be starting during the first sample."""
    return job.wait_until(lambda: (answer := why(user, job)).cause == cause and answer)


@BOTH_WAYS
def test_a_job_that_writes_is_working(user, flags):
    job = start(user, "while echo started; do sleep 0.3; done", *flags)
    assert "its log grew" in once_settled(user, job, "working").summary


def test_a_job_that_only_saves_is_working(user):
    job = start(user, 'echo started; while touch "$CLUSTRIX_CHECKPOINT.1"; do sleep 0.3; done',
                "--clustrix")
    assert "checkpoints" in once_settled(user, job, "working").summary


@BOTH_WAYS
def test_a_job_that_computes_in_one_thread_while_the_first_waits_is_silent(user, flags):
    job = start(user, """
        echo started
        python3 -c 'import threading, runpy, shutil
        threading.Thread(target=runpy.run_path, args=[shutil.which("compute")]).start()'
    """, *flags)
    answer = once_settled(user, job, "silent")
    assert f"python3 on {job.node}" in answer.summary
    assert not any("scancel" in command for command in answer.next)


@pytest.mark.main_path
@BOTH_WAYS
def test_a_deadlock_names_the_rank_that_has_gone(user, flags):
    job = start(user, ranks("true", "sleep 600"), *THREE_RANKS, *flags)
    answer = once_settled(user, job, "deadlock")
    assert answer.place == ("n2", 2)
    assert "rank 2 on n2 has exited" in answer.summary
    assert "0 of 1 threads moved" in answer.evidence("probe")
    assert job.state == "RUNNING" and job.restarts == 0


def test_the_rank_that_sleeps_while_the_others_spin_is_named(user):
    job = start(user, ranks("sleep 600", "compute"), *THREE_RANKS, "--clustrix")
    answer = job.wait_until(lambda: "2 of 3" in (answer := why(user, job)).summary and answer)
    assert (answer.cause, answer.place) == ("silent", ("n2", 2))


def test_a_stopped_process_that_cleared_its_environment_is_found(linuxproc_cluster):
    user = linuxproc_cluster.user()
    job = start(user, "echo started; env -i sh -c 'kill -STOP $$'; true")
    assert f"sh on {job.node} is stopped" in once_settled(user, job, "deadlock").summary


def test_another_job_on_the_node_does_not_hide_a_deadlock(user):
    start(user, "echo started; compute", "-wn3")
    job = start(user, "echo started; sleep 600", "-wn3", "--clustrix")
    assert "compute" not in once_settled(user, job, "deadlock").evidence()


def test_a_task_of_an_array_is_probed_alone(user):
    job = user.submit('echo started; [ "$SLURM_ARRAY_TASK_ID" = 0 ] && compute; sleep 600',
                      "--array=0-1")
    for index, cause in enumerate(["silent", "deadlock"]):
        once_settled(user, job.task(index).wait_for_log("started"), cause)


def test_gpus_are_read_where_there_is_nvidia_smi(user):
    """The cluster has no GPU, so a script answers as nvidia-smi does."""
    user.script("echo '0, 91, 100, 2'; echo '1, 40, 0, [N/A]'", "bin/nvidia-smi")
    job = start(user, "echo started; sleep 600")
    path = f"{user.dir}/bin:{PREFIX}/bin:/usr/bin:/bin"
    evidence = why(user, job, env={"PATH": path}).evidence("probe")
    assert "GPU 0, 100% busy, 91 C (hot), 2 uncorrected ECC errors." in evidence
    assert "GPU 1, 0% busy, 40 C." in evidence


@pytest.mark.needs_root
def test_a_full_dev_shm_shows_in_the_sample(private_cluster):
    cluster = private_cluster()
    cluster.admin("mount", "-o", "remount,size=1m", "/dev/shm", node="n1")
    user = cluster.user()
    job = start(user, "head -c 1M /dev/zero >/dev/shm/x; echo started; sleep 600", "-wn1")
    assert "/dev/shm is 100% full" in why(user, job).evidence("probe")


def test_a_job_that_cannot_be_probed_is_unknown(cluster):
    alice, bob = cluster.user(), cluster.user("bob")
    job = start(alice, "echo started; sleep 600")
    assert "cannot sample" in why(bob, job, cause="unknown").evidence("probe")
    assert why(alice, "--no-probe", job, cause="unknown").evidence("probe") == ""


@pytest.mark.parametrize("others", ["sleep 600", "compute"])
def test_a_stall_ends_the_job_and_names_the_rank(user, others):
    job = start(user, ranks("true", others), *THREE_RANKS, "--clustrix-stall=10s")
    assert job.wait() == "FAILED"
    assert "went on" not in job.log and job.restarts == 0
    stall = job.error["reported"]["stall"]
    assert (job.error["outcome"], stall["seconds"]) == ("stalled", 10)
    assert [sample["node"] for sample in stall["probes"]] == ["n1", "n2"]
    answer = why(user, job, cause="stalled")
    assert answer.place == ("n2", 2) and "rank 2 on n2 has exited" in answer.summary
    assert others.split()[0] in answer.evidence("probe")


def test_without_the_flag_quiet_work_is_left_alone(user):
    job = user.submit("compute 15")
    assert job.wait() == "COMPLETED"


@pytest.mark.parametrize("sign", ["echo .", 'echo . >>"$CLUSTRIX_OUT/x"',
                                  'touch "$CLUSTRIX_CHECKPOINT.$i"'])
def test_any_sign_of_life_holds_the_stall_off(user, sign):
    job = user.submit(f"for i in $(seq 25); do {sign}; sleep 1; done", "--clustrix-stall=10s")
    assert job.wait() == "COMPLETED"


def test_the_probe_refuses_what_is_not_running(user):
    probe = PREFIX / "libexec/clustrix/clustrix-probe"
    job = user.sbatch("--hold", "--wrap=true")
    assert "is not running" in user.run(probe, "--gather", job, status=5).stderr
    assert "usage" in user.run(probe, "--gather", "x", status=2).stderr
    assert json.loads(user.run(probe, "--sample", job).stdout)["tasks"] == []
