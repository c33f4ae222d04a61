"""`why` on jobs that Slurm, clustrix or a person ended, and on jobs that Slurm has forgotten."""

import pytest

from harness import PLUGIN, program, wait_until, warned_after
from harness.why import why

BOTH_WAYS = pytest.mark.parametrize("flags", [["--clustrix"], []], ids=["clustrix", "plain"])
WAITS = "echo started; sleep 600"


def test_the_time_limit(user):
    hangs = "srun -l bash -c '[ $SLURM_PROCID = 0 ] && exec sleep 600; python3 -c 1/0'"
    jobs = [user.submit(WAITS, "--time=1"), user.sbatch("--time=1", user.script(WAITS, "plain.sh")),
            user.submit(hangs, "--time=1", "-n2")]
    assert [job.wait() for job in jobs] == ["TIMEOUT"] * 3
    answer = why(user, jobs[0], cause="time_limit")
    assert answer.summary == "The job reached its time limit of 1m."
    assert answer.next == [f"clustrix retry {jobs[0]} --time=00:02:00"]
    assert "--time=00:02:00" in why(user, jobs[1], cause="time_limit").next[0]
    why(user, "--log", jobs[1].log_path, cause="time_limit")
    hung = why(user, jobs[2], cause="time_limit")
    assert "ZeroDivisionError" in hung.summary and hung.next == []


def test_no_progress(user):
    job = user.submit("trap 'exit 85' USR1; sleep 600 & wait", *warned_after(3),
                      "--clustrix-max-idle=1")
    job.wait()
    assert why(user, job, cause="no_progress").next == [f"clustrix retry {job} --time=00:02:00"]


@pytest.mark.parametrize("option, cause", [("--clustrix-max-restarts=0", "restart_limit"),
                                           ("--no-requeue", "unfinished")])
def test_a_job_that_saved_and_was_not_requeued_goes_on_by_the_command_given(user, option, cause):
    job = user.submit('[ "$CLUSTRIX_RESUME" ] || { touch "$CLUSTRIX_CHECKPOINT"; exit 85; }',
                      option)
    job.wait()
    answer = why(user, job, cause=cause)
    assert f"ckpt.{job}.r0" in answer.evidence("files")
    retried = user.sh(answer.next[0])
    assert "fail again" not in retried.stderr
    assert user.job(retried.stdout).wait() == "COMPLETED"


@BOTH_WAYS
def test_cancelled_while_running_or_waiting(user, flags):
    running = user.sbatch(*flags, user.script(WAITS)).wait_for_log("started")
    waiting = user.sbatch(*flags, "--begin=now+1hour", "job.sh")
    for job in (running, waiting):
        job.cancel()
        job.wait()
    assert "cancelled after running for" in why(user, running, cause="cancelled").summary
    assert "cancelled after waiting for" in why(user, waiting, cause="cancelled").summary


@pytest.mark.preemption
def test_preempted(private_cluster):
    user = private_cluster().user()
    jobs = [user.sbatch(*flags, "--no-requeue", "-pabrupt", "-wn1", user.script(WAITS))
            for flags in (["--clustrix"], [])]
    for job in jobs:
        job.wait_for_log("started")
    user.sbatch("-purgent", "-wn1", "--exclusive", "--wrap=true")
    for job in jobs:
        job.wait()
        why(user, job, cause="preempted")


@pytest.mark.needs_root
def test_a_node_that_dies_is_named(private_cluster):
    # Or a registration that is still under way would bring the node back.
    cluster = private_cluster(conf=["ReturnToService=0", "SlurmdTimeout=600"])
    user = cluster.user()
    options = ["--no-requeue", "-wn2"], ["--no-requeue", "-N2", "-wn1,n2"]
    jobs = [user.submit(WAITS, *words).wait_for_log("started") for words in options]
    cluster.lose("n2")
    for job in jobs:
        assert job.wait() == "NODE_FAIL"
        answer = why(user, job, cause="node_failure")
        assert answer.summary.startswith("Node n2 failed")
        assert "power supply" in answer.evidence("slurm")
        assert answer.next == [f"clustrix retry {job} --exclude=n2"]


@pytest.mark.needs_root
@BOTH_WAYS
def test_a_log_that_cannot_be_opened_is_named(user, flags):
    user.mkdir("closed").chmod(0o555)
    job = user.sbatch(*flags, "--output=closed/%j.log", user.script("true"))
    assert job.wait() == "FAILED"
    summary = why(user, job, cause="log_unwritable").summary
    assert f"{user.dir}/closed/{job}.log: Permission denied" in summary


@pytest.mark.needs_root
def test_an_unusable_work_directory_is_named(user):
    root = user.mkdir("root")
    user.submit("echo CUDA out of memory", "--output=shared.log").wait()
    job = user.submit("true", "--hold", "--output=shared.log", f"--clustrix-dir={root}")
    root.chmod(0o555)
    user.run("scontrol", "release", job)
    assert job.wait() == "FAILED"
    assert str(root) in why(user, job, cause="workdir_unusable").summary


@pytest.mark.parametrize("log", ["log", "/dev/null"])
def test_a_done_file_from_an_earlier_job_is_named(user, log):
    user.write("done", "")
    job = user.submit("true", "--clustrix-done=done", f"--output={log}")
    assert job.wait() == "FAILED"
    answer = why(user, job, cause="workdir_unusable")
    assert f"{user.dir}/done" in answer.summary and "--clustrix-dir" not in answer.advice


def test_another_plugin_that_fails_is_not_taken_for_the_log_or_the_work_directory(private_cluster):
    gate = program("spank_gate", "-shared", "-fPIC")
    user = private_cluster(plugstack=[f"required {gate}", f"required {PLUGIN}"]).user()
    job = user.submit("true", "--export=ALL,TEST_GATE=never")
    assert job.wait() == "FAILED"
    answer = why(user, job, cause="unknown")
    assert answer.summary == job.error["message"]
    assert answer.next == [f"tail {job.log_path}", f"clustrix retry {job}"]


@pytest.mark.parametrize("harm", ["sed -i s/failed/success/ error.json", "rm error.json.minisig"])
def test_a_record_that_does_not_verify_is_not_believed(user, harm):
    job = user.submit("exit 1")
    job.wait()
    user.sh(harm, cwd=job.dir)
    answer = why(user, job, cause="untrusted_record")
    assert answer.evidence("record") == "" and "FAILED" in answer.evidence("slurm")


@pytest.mark.parametrize("gone", ["attempts/0/record.json*", "attempts"])
def test_a_completed_job_whose_record_is_gone_is_no_success(user, gone):
    job = user.submit("true")
    job.wait()
    user.sh(f"rm -r result.json* {gone}", cwd=job.dir)
    why(user, job, cause="untrusted_record")


def test_a_forgotten_job_is_explained_by_its_record(private_cluster):
    user = private_cluster(conf=["MinJobAge=2"]).user()
    job, plain = user.submit("simulate"), user.sbatch("--wrap=simulate")
    wait_until(lambda: job.state == plain.state == "FORGOTTEN")
    assert why(user, job, cause="command_not_found").evidence("slurm") == ""
    assert "there is no job" in user.clustrix("why", plain, status=6).stderr
    why(user, "--log", f"slurm-{plain}.out", cause="command_not_found")


def test_without_the_controller_the_files_still_speak(private_cluster):
    cluster = private_cluster(conf=["MessageTimeout=3"])
    user = cluster.user()
    running = user.submit('touch "$CLUSTRIX_CHECKPOINT.1"; ' + WAITS).wait_for_log("started")
    ended, plain, node = user.submit("simulate"), user.sbatch("--wrap=true"), running.node
    ended.wait()
    cluster.stop_controller()
    answer = why(user, running, cause="controller_unreachable")
    assert f"attempt 0 started on {node}" in answer.summary
    assert f"ckpt.{running}.r0.1" in answer.evidence("files")
    assert "started" in answer.evidence("log")
    assert "Unable to contact" in why(user, ended, cause="command_not_found").evidence("slurm")
    why(user, plain, cause="controller_unreachable")
