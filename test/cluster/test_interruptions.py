"""What users and administrators do to a running job: limits, requeues, cancels and suspension."""

import json
import re
import time

import pytest
from harness import wait_until
from harness.counter import NEXT_LINE, assert_resumed_once, causes, request_save, submit_counter

LAUNCHERS = pytest.mark.parametrize("launcher, ranks", [("", 1), ("srun", 2)],
                                    ids=["foreground", "srun"])


def end_time(job):
    return int(job.user.run("squeue", "-hj", job, "-o%e", env={"SLURM_TIME_FORMAT": "%s"}).stdout)


def warning_time(job):
    return (job.dir / "attempts/0/warned").stat().st_mtime


def is_frozen(job):
    """Whether the job's shepherd is stopped by a signal, or held in the freezer."""
    states = job.user.sh(f"""
        for pid in $(pgrep -f clustrix-shepherd); do
            if grep -qzx SLURM_JOB_ID={job} /proc/$pid/environ; then ps -o state= $pid; fi
        done 2>/dev/null
    """, node=job.node, status=None).stdout.split()
    return bool(states) and set(states) <= {"T", "D"}


def set_limit(job, minutes):
    job.cluster.admin("scontrol", "update", f"JobId={job}", f"TimeLimit={minutes}")


def test_a_raised_limit_puts_off_the_warning(user):
    job = submit_counter(user, "$COUNTER", "--time=1", "--clustrix-warn=35s")
    job.wait_for_log("is ready")
    was_due = end_time(job) - 35
    set_limit(job, 2)
    assert_resumed_once(job)
    assert warning_time(job) > was_due + 60 - 0.1
    assert causes(job) == ["time_limit"]


def test_a_cut_limit_brings_the_warning_forward(user):
    job = submit_counter(user, "sleep 6; $COUNTER", "--time=60")
    job.wait_for_log("is ready")
    set_limit(job, 1)
    assert_resumed_once(job)
    assert causes(job) == ["time_limit"]


def test_a_save_that_hangs_is_given_up_before_the_limit(user):
    job = submit_counter(user, """
        case $CLUSTRIX_ATTEMPT in
        0) $COUNTER ;;
        1) $COUNTER --saves=2 --gate=never ;;
        2) $COUNTER ;;
        esac
    """, "--time=1", "--clustrix-warn=30s")
    request_save(job)
    assert job.wait() == "COMPLETED"
    assert causes(job) == ["requested", "time_limit"]
    second = json.loads((job.dir / "attempts/1/record.json").read_text())
    assert second["reported"]["warning"]["confirmed"] is False
    assert f"passing over ckpt.{job}.r1" in job.log
    assert job.result["reported"]["resumed_from"] == f"ckpt.{job}.r0"
    assert "DUE TO TIME LIMIT" not in job.log


@pytest.mark.preemption
@LAUNCHERS
def test_someone_elses_requeue_gets_a_save(user, launcher, ranks):
    job = submit_counter(user, f"{launcher} $COUNTER", f"--nodes={ranks}")
    job.wait_for_log("is ready", ranks)
    user.cluster.admin("scontrol", "requeue", job)
    assert_resumed_once(job, ranks)
    assert causes(job) == ["requeued"]


@LAUNCHERS
@pytest.mark.parametrize("signal", [10, 15], ids=["USR1", "TERM"])
def test_under_linuxproc_a_requeue_is_never_a_finish(linuxproc_cluster, launcher, ranks, signal):
    user = linuxproc_cluster.user()
    job = submit_counter(
        user, f"{launcher} $COUNTER --signal={signal} --saves=$((CLUSTRIX_ATTEMPT == 0))",
        f"--nodes={ranks}", f"--clustrix-signal={signal}")
    job.wait_for_log("is ready", ranks)
    user.run("scontrol", "requeue", job)
    assert job.wait() == "COMPLETED"
    assert causes(job) == ["requeued"]
    # Slurm's TERM can reach the program before its shell, and srun before the tasks have saved.
    assert job.log.partition("clustrix: attempt 1")[2].count(NEXT_LINE) == 1
    if signal == 15 and not launcher:
        assert job.log.count("saved after 1 signal") == 1


def test_under_linuxproc_a_save_may_end_before_the_controller_has_answered(private_cluster):
    user = private_cluster(proctrack="linuxproc", conf=["KillWait=30"]).user()
    job = submit_counter(user, "$COUNTER --signal=15 --gate=open", "--clustrix-signal=TERM")
    job.wait_for_log("is ready")
    # This points the shepherd at a port where no controller listens.
    settings = user.cluster.dir / "etc/node.conf"
    sound = settings.read_text()
    settings.write_text(re.sub(r"SlurmctldPort=\d+", "SlurmctldPort=1", sound))
    user.run("scontrol", "requeue", job)
    job.wait_for_log("is saving")
    user.run("touch", "open")
    job.wait_for_log("saved after")
    settings.write_text(sound)
    assert_resumed_once(job)
    assert causes(job) == ["requeued"]


def test_a_requeue_in_mid_save_is_one_requeue(user):
    job = submit_counter(user, "$COUNTER --gate=open")
    request_save(job)
    job.wait_for_log("is saving")
    user.run("scontrol", "requeue", job)
    job.wait_for_log("DUE TO JOB REQUEUE")
    user.write("open", "")
    assert_resumed_once(job)


@LAUNCHERS
def test_a_cancel_in_mid_save_stays_cancelled(user, launcher, ranks):
    job = submit_counter(user, f"{launcher} $COUNTER --gate=never", f"--nodes={ranks}")
    request_save(job, ranks)
    job.wait_for_log("is saving", ranks)
    job.cancel()
    assert job.wait() == "CANCELLED"
    assert job.error["outcome"] == "cancelled"
    assert job.restarts == 0
    assert NEXT_LINE not in job.log
    assert not (job.dir / "attempts/0/orderly").exists()


def test_the_cont_that_comes_before_slurms_term_does_not_wake_the_script(user):
    job = submit_counter(user, "RANK=1 $COUNTER --gate=open & $COUNTER")
    request_save(job, 2)
    job.wait_for_log("rank 0 saved")
    user.sh(f"for n in $(seq 30); do scancel --batch --signal=CONT {job}; done")
    user.write("open", "")
    job.wait()
    assert NEXT_LINE not in job.log.split("clustrix: attempt 1")[0]
    assert job.restarts == 1


def test_a_cancel_just_as_the_save_ends_stays_cancelled(user):
    jobs = [submit_counter(user, f"$COUNTER --gate=open{n}") for n in range(6)]
    for n, job in enumerate(jobs):
        request_save(job)
        job.wait_for_log("is saving")
        # Sweeps over the moment of the requeue, which comes about 0.6 s after the gate opens.
        user.sh(f"touch open{n}; sleep 0.{n + 4}; scancel {job}")
    for job in jobs:
        assert job.wait() == "CANCELLED"
        assert NEXT_LINE not in job.log
        assert not (job.dir / "result.json").exists()


@pytest.mark.preemption
@pytest.mark.parametrize("index", [0, 2], ids=["first", "with the array's id"])
def test_one_tasks_requeue_touches_no_other(user, index):
    array = submit_counter(user, f"""
        [ $SLURM_ARRAY_TASK_ID = {index} ] && exec srun $COUNTER
        srun bash -c 'trap "echo signalled" USR1 TERM; echo is ready
                      until [ -e open ]; do sleep 1; done'
    """, "--array=0-2")
    tasks = [array.task(n).wait_for_log("is ready") for n in range(3)]
    chosen = tasks.pop(index)
    assert (chosen.show()["JobId"] == array.id) == (index == 2)
    request_save(chosen)
    assert chosen.wait() == "COMPLETED"
    assert causes(chosen) == ["requested"]
    assert "rank 0 resumed" in chosen.log
    user.write("open", "")
    for task in tasks:
        assert task.wait() == "COMPLETED"
        assert (task.restarts, causes(task)) == (0, [])
        assert "signalled" not in task.log and "warned" not in task.log


@LAUNCHERS
def test_time_in_suspension_does_not_count(user, launcher, ranks):
    job = submit_counter(user, f"{launcher} $COUNTER", f"--nodes={ranks}", "--time=1",
                         "--clustrix-warn=35s")
    job.wait_for_log("is ready", ranks)
    was_due = end_time(job) - 35
    wait_until(lambda: time.time() > was_due - 18, "the shepherd to have learnt the limit")
    user.cluster.admin("scontrol", "suspend", job)
    wait_until(lambda: time.time() > was_due + 3, "the warning's first time to pass")
    user.cluster.admin("scontrol", "resume", job)
    due = end_time(job) - 35
    assert_resumed_once(job, ranks)
    assert warning_time(job) > due - 0.1 > was_due
    assert causes(job) == ["time_limit"]


@LAUNCHERS
@pytest.mark.parametrize("kind", ["cluster", "linuxproc_cluster"])
def test_resuming_in_mid_save_does_not_let_the_script_go_on(request, kind, launcher, ranks):
    user = request.getfixturevalue(kind).user()
    job = submit_counter(user, f"{launcher} $COUNTER --gate=open", f"--nodes={ranks}")
    request_save(job, ranks)
    job.wait_for_log("is saving", ranks)
    for verb, is_so in (("suspend", True), ("resume", False)):
        user.cluster.admin("scontrol", verb, job)
        job.wait_until(lambda: is_frozen(job) == is_so)
    user.write("open", "")
    assert_resumed_once(job, ranks)


def test_a_suspended_job_that_is_requeued_resumes_from_its_last_whole_checkpoint(user):
    job = submit_counter(user, """
        [ "$CLUSTRIX_RESUME" ] || { touch "$CLUSTRIX_CHECKPOINT"{.1,}; echo is ready; sleep 600; }
    """)
    job.wait_for_log("is ready")
    user.cluster.admin("scontrol", "suspend", job)
    user.cluster.admin("scontrol", "requeue", job)
    # Slurm can leave it held, with the priority 0 of its suspension.
    job.wait_until(lambda: job.state not in ("SUSPENDED", "COMPLETING"))
    user.cluster.user("root").run("scontrol", "release", job, status=None)
    assert job.wait() == "COMPLETED"
    assert causes(job) == ["requeued"]
    assert job.result["reported"]["resumed_from"] == f"ckpt.{job}.r0.1"
    assert job.log.count(NEXT_LINE) == 1


def test_when_hashing_is_cut_off_the_next_attempts_only_hash(user):
    job = user.submit("""
        truncate -s 60G "$CLUSTRIX_OUT/large"
        echo 42 >"$CLUSTRIX_RESULT"
        echo "the script ran"
    """)

    def is_hashing():
        links = user.run("bash", "-c", "readlink /proc/[0-9]*/fd/*", node=job.node, status=None)
        return f"{job.dir}/out/large" in links.stdout

    for attempt in range(2):
        job.wait_for_log(f"attempt {attempt} of job")
        job.wait_until(is_hashing)
        user.run("scontrol", "requeuehold", job)
        job.wait_for_log("no time to hash", attempt + 1)
        job.wait_for_state("PENDING", "REQUEUE_HOLD")
        if attempt == 1:
            user.run("truncate", "-s", "1M", job.dir / "out/large")
        user.run("scontrol", "release", job)
    assert job.wait() == "COMPLETED"
    assert job.log.count("the script ran") == 1
    assert job.log.count("the script finished in attempt 0") == 2
    assert causes(job) == ["requeued"] * 2
    assert user.clustrix("result", job).stdout == "42\n"


def test_a_script_whose_step_is_refused_after_a_requeue_has_not_finished(user):
    # Requeued from a helper, so that the script's own text mentions neither command.
    user.script("scontrol requeue $SLURM_JOB_ID; srun touch worked", "helper.sh")
    job = user.submit("""
        touch "$CLUSTRIX_OUT/answer"
        if [ "$CLUSTRIX_ATTEMPT" = 0 ]; then ./helper.sh; else touch worked; fi
        true
    """)
    assert job.wait() == "COMPLETED"
    assert (user.dir / "worked").exists()
    assert causes(job) == ["requeued"]
