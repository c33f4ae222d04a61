"""Preemption, under the settings that change what a job hears of it."""

import itertools
import json
import time

import pytest
from harness import wait_until
from harness.counter import NEXT_LINE, causes, request_save, submit_counter

CANCELLING = [
    "PartitionName=main-cancel Nodes=ALL PriorityTier=1 PreemptMode=CANCEL GraceTime=10",
    "PartitionName=abrupt-cancel Nodes=ALL PriorityTier=1 PreemptMode=CANCEL",
]
# Slurm 22.05 reads the first spelling, and later releases either.
SEND_USER_SIGNAL = "SlurmctldParameters=preempt_send_user_signal"
# Waits for a warning in the first attempt only, whether or not it could save there.
ONCE = "$COUNTER --saves=$((CLUSTRIX_ATTEMPT == 0))"


def preempt(cluster, nodes="n[1-3]"):
    return cluster.user("bob").sbatch("--partition=urgent", "--exclusive", f"--nodelist={nodes}",
                                      "--wrap=true")


def first_record(job):
    return json.loads((job.dir / "attempts/0/record.json").read_text())


def assert_preempted(job, cancels, saves, ranks, shielded=True):
    __tracebackhide__ = True
    assert job.wait() == ("PREEMPTED" if cancels else "COMPLETED")
    assert first_record(job)["cause"] == "preempted"
    # Where Slurm's TERM reaches the program before its shell, the shell can get one line further.
    log = job.log if shielded else job.log.partition("clustrix: The job was")[2]
    assert log.count(NEXT_LINE) == (not cancels)
    assert (job.dir / "attempts/0/orderly").exists() == saves, job.log
    if cancels:
        assert job.error["outcome"] == "preempted"
        assert f"clustrix retry {job}" in job.error["message"]
        assert job.restarts == 0
    else:
        assert causes(job) == ["preempted"]
        assert job.result["attempt"] == 1
        # From 24.05 on, Slurm runs a job once more after a grace time, and it then does nothing.
        assert job.restarts == 1 + ("has nothing to do" in job.log)
        assert job.restarts == 1 or job.cluster.version >= (24, 5)
        assert job.log.count("resumed\n") == ranks * saves
    assert job.log.count("saved after") == ranks * saves


@pytest.mark.preemption
@pytest.mark.parametrize("wakes", [False, True], ids=["plain", "send_user_signal"])
@pytest.mark.parametrize("proctrack", ["cgroup", "linuxproc"])
def test_a_preempted_job_saves_and_slurm_decides_the_rest(private_cluster, proctrack, wakes):
    cluster = private_cluster(proctrack=proctrack, conf=CANCELLING + [SEND_USER_SIGNAL] * wakes)
    user = cluster.user()
    expected = {}
    for partition, ranks, signal in itertools.product(
            ("main", "abrupt", "main-cancel", "abrupt-cancel"), (1, 2), (10, 15)):
        cancels = "cancel" in partition
        # Where Slurm's own TERM is the warning, the save races with the end of srun, which gets
        # that TERM too, and is not always confirmed.
        racy = proctrack == "linuxproc" and not (wakes and partition == "main")
        if signal == 15 and (cancels or racy):
            continue
        job = submit_counter(user, f"{'srun ' * (ranks > 1)}{ONCE} --signal={signal}",
                             f"--partition={partition}", f"--nodes={ranks}", "--time=5",
                             f"--clustrix-signal={signal}")
        # linuxproc sends TERM to every process, which kills a program that waits for USR1.
        saves = proctrack == "cgroup" or signal == 15 or (wakes and "main" in partition)
        expected[job] = cancels, saves, ranks
    for job, (_, _, ranks) in expected.items():
        job.wait_for_log("is ready", ranks)
    preempt(cluster)
    for job, (cancels, saves, ranks) in expected.items():
        job.wait()
        # A shepherd whose first query falls into the grace time hears of it without that.
        saves |= ranks == 1 and "waiting for Slurm to carry out" in job.log
        assert_preempted(job, cancels, saves, ranks, shielded=saves)


@pytest.mark.preemption
def test_a_save_may_use_the_grace_time_and_one_that_outlasts_it_is_passed_over(private_cluster):
    cluster = private_cluster(conf=[
        SEND_USER_SIGNAL, "PartitionName=main Nodes=ALL PriorityTier=1 GraceTime=30 Default=YES"])
    user = cluster.user()
    slow = submit_counter(user, "$COUNTER --gate=open")
    own_signal = submit_counter(user, "srun $COUNTER", "--nodes=2", "--signal=USR1@60", "--time=9")
    stuck = submit_counter(user, f"{ONCE} --gate=never")
    finishing = user.submit("echo is ready; until [ -e open ]; do sleep 1; done; echo finished")
    for job, ranks in ((slow, 1), (own_signal, 2), (stuck, 1), (finishing, 1)):
        job.wait_for_log("is ready", ranks)
    dependent = user.sbatch(f"--dependency=afterok:{slow}", f"--wrap=cat {slow.dir}/result.json")
    waiter = user.start("clustrix", "wait", slow)
    preempt(cluster)

    slow.wait_for_log("is saving")
    assert slow.state == "RUNNING"
    user.write("open", "")
    assert_preempted(slow, cancels=False, saves=True, ranks=1)
    assert_preempted(own_signal, cancels=False, saves=True, ranks=2)
    assert_preempted(stuck, cancels=False, saves=False, ranks=1)
    assert "the save is not confirmed" in stuck.log
    assert f"passing over ckpt.{stuck}.r0" in stuck.log
    assert waiter.wait(60) == 0
    assert dependent.wait() == "COMPLETED"
    assert json.loads(dependent.log)["attempt"] == 1
    # Later releases requeue a job that ends in its grace time, whatever its status.
    assert finishing.wait() == "COMPLETED"
    assert finishing.result["attempt"] == 0
    assert finishing.log.count("\nfinished\n") == 1


@pytest.mark.preemption
def test_seven_preemptions_in_a_row_do_not_hold_the_job(private_cluster):
    cluster = private_cluster(conf=[
        SEND_USER_SIGNAL, "PartitionName=main Nodes=ALL PriorityTier=1 GraceTime=2 Default=YES"])
    user = cluster.user()
    caps = "--clustrix-max-restarts=1", "--clustrix-max-idle=1", "--nodelist=n1"
    saving = [submit_counter(user, "$COUNTER --saves=7", *caps, f"--partition={partition}")
              for partition in ("main", "abrupt")]
    idle = submit_counter(user, "echo is ready; [ $CLUSTRIX_ATTEMPT = 7 ] || sleep 600", *caps)
    for attempt in range(1, 8):
        for job in (*saving, idle):
            job.wait_for_log("is ready", attempt)
        rival = preempt(cluster, "n1")
        # The same rival would look at its victims again only after 18 s; a new one does at once.
        saving[0].wait_for_log("saved after", attempt)
        rival.cancel()
        time.sleep(2)
        preempt(cluster, "n1")
    for job in (*saving, idle):
        assert job.wait() == "COMPLETED"
        assert causes(job) == ["preempted"] * 7
        assert job.log.count(NEXT_LINE) == 1
    assert [job.log.count("saved after 1 signal") for job in saving] == [7, 7]


@pytest.mark.preemption
def test_a_preemption_meets_other_events(private_cluster):
    cluster = private_cluster(conf=CANCELLING + [
        SEND_USER_SIGNAL, "PartitionName=main Nodes=ALL PriorityTier=1 GraceTime=30 Default=YES"])
    user = cluster.user()
    was_saving = submit_counter(user, "$COUNTER --gate=open")
    cancelled = submit_counter(user, "$COUNTER")
    unwilling = submit_counter(user, "$COUNTER", "--no-requeue")
    later = submit_counter(user, "$COUNTER --saves=2")
    mended = submit_counter(user, f"""
        srun bash -c '[ $SLURM_PROCID$CLUSTRIX_ATTEMPT != 10 ] || exit 3; exec {ONCE}'
    """, "--nodes=2", "--partition=abrupt-cancel")
    request_save(was_saving)
    was_saving.wait_for_log("is saving")
    for job in (cancelled, unwilling, later, mended):
        job.wait_for_log("is ready")
    mended.wait_for_log("exit code 3")
    preempt(cluster)

    cancelled.wait_for_log("waiting for Slurm to carry out the preemption")
    cancelled.cancel()
    user.write("open", "")
    assert cancelled.wait() == "CANCELLED"
    assert cancelled.error["outcome"] == "cancelled"
    assert_preempted(unwilling, cancels=True, saves=True, ranks=1)
    assert_preempted(was_saving, cancels=False, saves=True, ranks=1)
    # Nothing of the preemption clings to the next attempt.
    request_save(later, attempts=2)
    assert later.wait() == "COMPLETED"
    assert causes(later) == ["preempted", "requested"]
    # Slurm had ended it, so this requeue is a wish to run the failed step again.
    assert mended.wait() == "PREEMPTED"
    user.run("scontrol", "requeue", mended)
    assert mended.wait() == "COMPLETED"
    assert NEXT_LINE in mended.log


@pytest.mark.needs_root
@pytest.mark.slurm(22, 5, until=(22, 5))
def test_a_preemption_ends_with_its_attempt_though_the_node_failed(private_cluster):
    """Slurm then keeps the job's PreemptTime, while backfill gives it a whole new time limit."""
    only_backfill = "SchedulerParameters=sched_interval=-1,bf_interval=1"
    cluster = private_cluster(conf=[only_backfill, "SlurmdTimeout=600"])
    job = submit_counter(cluster.user(), "$COUNTER", "--partition=abrupt", "--time=60")

    def schedule_until(condition):
        def holds():
            # Backfill looks at the queue only after a change.
            cluster.admin("scontrol", "update", "PartitionName=abrupt", "State=UP")
            return condition()

        wait_until(holds, interval=1)

    schedule_until(lambda: "is ready" in job.log)
    node = job.node
    cluster.kill(node)
    rival = preempt(cluster, node)
    schedule_until(lambda: job.state == "COMPLETING")
    rival.cancel()
    cluster.admin("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=dead")
    schedule_until(lambda: job.log.count("is ready") == 2)
    assert job.show()["PreemptTime"] != "None"
    request_save(job, attempts=2)
    schedule_until(lambda: "The job succeeded" in job.log or "being preempted" in job.log
                   or "waiting for Slurm" in job.log)
    assert "preempt" not in job.log.replace(str(job.user.dir), "")
    assert job.wait() == "COMPLETED"
    assert causes(job)[1:] == ["requested"]
