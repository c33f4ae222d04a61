"""However a job ends, its signed record says so."""

import json
import signal

import pytest
from harness import program, warned_after
from harness.counter import NEXT_LINE, causes, request_save, submit_counter


def assert_signed_failure(job, outcome):
    assert job.error["outcome"] == outcome
    assert not (job.dir / "result.json").exists()
    assert job.error["message"] in job.log
    job.user.clustrix("verify", job, status=1)


@pytest.mark.parametrize("script, code, killer, words", [
    ("exit 3", 3, 0, "exited with status 3"),
    ("no-such-command", 127, 0, "a command was not found"),
    ("kill -SEGV $$", 0, signal.SIGSEGV, "killed by signal SEGV"),
    ("kill -KILL $$", 0, signal.SIGKILL, "killed by signal KILL"),
    ("#!/no/such/shell\ntrue", 2, 0, "exited with status 2"),
])
def test_a_failure_is_recorded_and_not_requeued(user, script, code, killer, words):
    job = user.submit(script)
    assert job.wait() == "FAILED"
    assert job.show()["ExitCode"] == f"{code}:{int(killer)}"
    assert job.restarts == 0
    assert job.error["exit"] == {"code": code, "signal": killer}
    assert words in job.error["message"]
    assert_signed_failure(job, "failed")


def test_a_failure_carries_the_jobs_own_error_and_log_tail(user):
    job = user.submit("""
        echo '{"type": "KeyError", "message": "no é", "traceback": "line 1"}' >"$CLUSTRIX_ERROR"
        echo last words >&2
        exit 1
    """)
    job.wait()
    assert job.error["error"] == {"type": "KeyError", "message": "no é", "traceback": "line 1"}
    assert job.error["reported"]["log_tail"].endswith("last words\n")


def test_failing_tasks_are_listed_the_first_one_first(user):
    job = user.submit("""
        srun bash -c '[ $SLURM_PROCID = 1 ] && exit 7
            until [ -e "$CLUSTRIX_DIR/attempts/0/failures/0" ]; do sleep 0.1; done; exit 9'
    """, "--nodes=2", "--nodelist=n1,n2")
    assert job.wait() == "FAILED"
    assert [(failure["step"], failure["task"], failure["node"], failure["code"])
            for failure in job.error["reported"]["failures"]] == [(0, 1, "n2", 7), (0, 0, "n1", 9)]


def test_a_script_that_kills_its_own_group_is_not_taken_for_cancelled(user):
    job = user.submit("sleep 600 & trap '' TERM; kill 0; wait; echo cleaned up")
    assert job.wait() == "COMPLETED"
    assert job.result["outcome"] == "success"


@pytest.mark.oom
@pytest.mark.needs_cgroups
class TestOutOfMemory:
    def test_it_is_a_failure_even_if_the_script_exits_0(self, user):
        job = user.submit(f"{program('allocate')} 400; true", "--mem=60")
        assert job.wait() == "OUT_OF_MEMORY"
        assert job.error["observed"]["oom_kills"] >= 1
        assert_signed_failure(job, "out_of_memory")

    def test_a_plain_kill_is_not_one(self, user):
        job = user.submit("sleep 600 & kill -KILL $!; wait; true", "--mem=60")
        assert job.wait() == "COMPLETED"
        assert job.result["observed"]["oom_kills"] == 0
        assert job.result["warnings"] == []

    def test_in_a_step_it_is_the_cause_of_a_failure(self, user):
        job = user.submit(f"srun --mem=60 {program('allocate')} 400", "--mem=500")
        job.wait()
        assert job.error["reported"]["failures"][0]["oom_kills"] >= 1
        assert_signed_failure(job, "out_of_memory")

    def test_in_a_step_that_may_fail_it_is_a_warning_on_a_success(self, user):
        job = user.submit(f"srun --mem=60 {program('allocate')} 400 || true", "--mem=500")
        job.wait()
        assert "step 0 ran out of memory" in job.result["warnings"][0]


@pytest.mark.needs_cgroups
def test_a_requeue_does_not_hide_an_earlier_oom_kill(user):
    job = submit_counter(user, f"{program('allocate')} 400; $COUNTER", "--mem=60")
    request_save(job)
    job.wait()
    assert job.restarts == 0
    assert_signed_failure(job, "out_of_memory")


def test_with_nobody_to_warn_and_nothing_saved_the_job_times_out(user):
    job = user.submit(f"sleep 600; echo {NEXT_LINE}", *warned_after(5))
    assert job.wait() == "TIMEOUT"
    assert "no process takes USR1" in job.log
    assert NEXT_LINE not in job.log
    assert job.restarts == 0
    assert_signed_failure(job, "timeout")


@pytest.mark.parametrize("script", [
    "$COUNTER", "srun $COUNTER", "trap 'exit 0' TERM; $COUNTER & wait", "trap : TERM; $COUNTER"])
def test_a_cancel_is_no_warning_and_no_success(user, script):
    job = submit_counter(user, script)
    job.wait_for_log("is ready").cancel()
    assert job.wait() == "CANCELLED"
    assert "is saving" not in job.log
    assert NEXT_LINE not in job.log
    assert job.restarts == 0
    assert_signed_failure(job, "cancelled")


def test_exit_0_after_a_plain_term_is_no_success(user):
    job = user.submit("trap 'exit 0' TERM; echo is ready; sleep 600 & wait")
    job.wait_for_log("is ready").cancel("--batch", "--signal=TERM")
    assert job.wait() == "FAILED"
    assert "exited 0 after it was sent TERM" in job.error["message"]
    assert_signed_failure(job, "failed")


def test_a_log_that_cannot_be_opened_still_leaves_a_record(user):
    job = user.submit("touch ran", "--output=/proc/no/such/log")
    job.wait()
    assert job.error["outcome"] == "setup_failed"
    assert job.error["exit"] == {}
    assert not (user.dir / "ran").exists()
    user.clustrix("verify", job, status=1)


def test_a_success_is_not_run_again(user):
    job = user.submit("echo once >>runs")
    assert job.wait() == "COMPLETED"
    before = (job.dir / "result.json.minisig").read_bytes()
    user.run("scontrol", "requeue", job)
    job.wait_for_log("has nothing to do: attempt 0 succeeded")
    assert job.wait() == "COMPLETED"
    assert user.read("runs") == "once\n"
    assert (job.dir / "result.json.minisig").read_bytes() == before
    assert [path.name for path in (job.dir / "attempts").iterdir()] == ["0"]


def test_a_success_that_does_not_verify_is_run_again(user):
    job = user.submit("echo $CLUSTRIX_ATTEMPT >>runs")
    assert job.wait() == "COMPLETED"
    (job.dir / "result.json").write_text(json.dumps(job.result))
    user.run("scontrol", "requeue", job)
    job.wait_for_log("attempt 1 of job")
    assert job.wait() == "COMPLETED"
    assert user.read("runs") == "0\n1\n"
    user.clustrix("verify", job)


def test_an_error_record_becomes_history(user):
    job = user.submit('[ "$CLUSTRIX_ATTEMPT" = 1 ] && [ ! -e "$CLUSTRIX_DIR/error.json" ]')
    assert job.wait() == "FAILED"
    user.run("scontrol", "requeue", job)
    job.wait_for_log("attempt 1 of job")
    assert job.wait() == "COMPLETED"
    assert causes(job) == ["failed"]
    assert not (job.dir / "error.json").exists()


def test_a_step_that_slurm_refuses_for_lack_of_time_is_no_finish(user):
    job = user.submit("""
        while [ "$CLUSTRIX_ATTEMPT" = 0 ] && srun sleep 0.5; do :; done
    """, "--time=1")
    # Slurm ends a job up to 30 s after its limit, so now and then it does so before a refusal.
    if job.wait() == "TIMEOUT":
        assert_signed_failure(job, "timeout")
    else:
        assert job.result["attempt"] == 1
        assert causes(job) == ["time_limit"]


def test_an_srun_that_cannot_reach_the_controller_is_no_finish(user):
    job = user.submit("""
        if [ "$CLUSTRIX_ATTEMPT" = 0 ]; then
            sed 's/^SlurmctldPort=.*/SlurmctldPort=1/' "$SLURM_CONF" >cut.conf
            export SLURM_CONF=$PWD/cut.conf
        fi
        srun touch worked
        true
    """)
    assert job.wait() == "COMPLETED"
    assert (user.dir / "worked").exists()
    assert causes(job) == ["node_failure"]
