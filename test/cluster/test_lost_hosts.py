"""Nodes that die, are set down or are cut off, and a controller that is away."""

import json

import pytest
from harness import program, wait_until
from harness.counter import NEXT_LINE, assert_resumed_once, causes, request_save, submit_counter

pytestmark = pytest.mark.needs_root

ONCE = "$COUNTER --saves=$((CLUSTRIX_ATTEMPT == 0))"


def processes(job, node, name):
    return job.user.run("pgrep", "-f", name, node=node, status=None).stdout.split()


def test_a_node_is_killed_outright(private_cluster):
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    user = cluster.user()
    periodic = user.submit(f"""
        {program("chain")} $((CLUSTRIX_ATTEMPT ? 30 : 6000)) --every=5
    """, "--nodelist=n2")
    torn = submit_counter(user, """
        $COUNTER --saves=$((CLUSTRIX_ATTEMPT == 1 ? 2 : 1)) --gate=open$CLUSTRIX_ATTEMPT
    """, "--nodelist=n2")
    partly = submit_counter(user, f"srun {ONCE}", "--nodelist=n1,n2")
    unwilling = submit_counter(user, "srun $COUNTER", "--nodelist=n1,n2", "--no-requeue")
    user.write("open0", "")
    request_save(torn)
    request_save(torn, attempts=2)
    torn.wait_for_log("is saving", 2)
    periodic.wait_until(lambda: list(periodic.dir.glob("checkpoints/*.r0.[0-9]*")))
    for job in (partly, unwilling):
        job.wait_for_log("is ready", 2)
    cluster.lose("n2")
    newest = max(int(path.suffix[1:]) for path in periodic.dir.glob("checkpoints/*.r0.[0-9]*"))
    cluster.revive("n2")

    for job in (periodic, torn, partly):
        assert job.wait() == "COMPLETED"
        assert job.result["history"][-1]["cause"] == "node_failure", job.log
    assert periodic.result["reported"]["resumed_from"] == f"ckpt.{periodic}.r0.{newest}"
    assert periodic.result["history"][0]["node"] == "n2"
    assert causes(torn) == ["requested", "node_failure"]
    assert f"passing over ckpt.{torn}.r1" in torn.log
    assert torn.result["reported"]["resumed_from"] == f"ckpt.{torn}.r0"
    # One rank's half of a save is no checkpoint.
    assert "resumed_from" not in partly.result["reported"]
    assert f"passing over ckpt.{partly}.r0" in partly.log
    assert partly.log.count(NEXT_LINE) == 1
    assert unwilling.wait() == "NODE_FAIL"
    assert unwilling.error["cause"] == "node_failure"
    user.clustrix("verify", unwilling, status=1)


@pytest.mark.preemption
def test_a_node_is_set_down(private_cluster):
    cluster = private_cluster(conf=["ReturnToService=1"])
    user = cluster.user()
    alone = submit_counter(user, ONCE, "--nodelist=n2")
    first = submit_counter(user, f"srun {ONCE}", "--nodelist=n2,n3")
    second = submit_counter(user, f"srun {ONCE}", "--nodelist=n1,n2")
    for job, ranks in ((alone, 1), (first, 2), (second, 2)):
        job.wait_for_log("is ready", ranks)
    cluster.admin("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
    for job in (alone, first, second):
        job.wait_until(lambda: job.restarts == 1)
    wait_until(lambda: not processes(alone, "n2", "slurmstepd"), "the old attempts to end")
    cluster.admin("scontrol", "update", "NodeName=n2", "State=RESUME")
    for job in (alone, first, second):
        assert job.wait() == "COMPLETED"
        assert causes(job) == ["node_failure"], job.log
        assert job.result["attempt"] == 1


def test_an_attempt_on_a_node_that_is_cut_off_is_fenced(private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    cluster.admin("scontrol", "update", "NodeName=n[2-3]", "State=DRAIN", "Reason=not yet")
    # The old copies act as soon as they see the new ones, before their shepherds have looked.
    template = """
        save() { echo $CLUSTRIX_ATTEMPT >draft$SLURM_JOB_ID.$CLUSTRIX_ATTEMPT
                 mv draft$SLURM_JOB_ID.$CLUSTRIX_ATTEMPT "$CLUSTRIX_CHECKPOINT.$1"; }
        save 1
        echo "value of $CLUSTRIX_ATTEMPT" >"$CLUSTRIX_RESULT"
        case $CLUSTRIX_ATTEMPT in
        0) echo is ready
           until [ -e "$CLUSTRIX_DIR/attempts/1" ]; do sleep 0.2; done
           save 999; %s ;;
        1) until [ -e open ]; do sleep 0.5; done; exit 85 ;;
        esac
    """
    jobs = [user.submit(template % late)
            for late in ("exit 0", "exit 1", "exit 85", "exec -a lingering sleep 600")]
    stepped = submit_counter(user, f"srun {ONCE}")
    writer = user.submit("""
        echo is ready
        while [ $CLUSTRIX_ATTEMPT = 0 ]; do echo old >>order.log; sleep 0.1; done
        echo new >>order.log
    """)
    for job in (*jobs, stepped, writer):
        job.wait_for_log("is ready")
    cluster.admin("scontrol", "update", "NodeName=n[2-3]", "State=RESUME")
    cluster.cut("n1")

    for job in (*jobs, stepped):
        job.wait_for_log("attempt 1 of job")
    for name in ("lingering", "counter"):
        wait_until(lambda: not processes(stepped, "n1", name), f"no {name} to be left on n1")
    # The shepherds wait for Slurm to end them, so that slurmd forgets the job.
    assert processes(stepped, "n1", "clustrix-shepherd-task")
    cluster.join("n1")
    wait_until(lambda: not processes(stepped, "n1", "slurmstepd"))
    for job in jobs:
        assert (job.state, job.restarts) == ("RUNNING", 1)
        assert not list(job.dir.glob("*.json"))
        assert not (job.dir / "attempts/0/record.json").exists()
    assert "attempt 0 on n1 ends here" in jobs[-1].log
    user.write("open", "")
    for job in jobs:
        assert job.wait() == "COMPLETED"
        assert causes(job) == ["node_failure", "requested"]
        assert job.result["reported"]["resumed_from"] == f"ckpt.{job}.r1.1"
        assert user.clustrix("result", job).stdout == "value of 2\n"
    assert stepped.wait() == "COMPLETED"
    assert causes(stepped) == ["node_failure"]
    assert stepped.log.count(NEXT_LINE) == 1
    assert writer.wait() == "COMPLETED"
    assert user.read("order.log").endswith("old\nnew\n")


@pytest.mark.preemption
def test_a_step_that_cannot_reach_a_dead_node_is_run_again(private_cluster):
    """The controller has not noticed the death, and never does."""
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    user = cluster.user()
    text = """
        %s
        touch "$CLUSTRIX_CHECKPOINT"
        echo is ready
        until [ -e open ]; do sleep 0.5; done
        srun --nodes=1 --ntasks=1 --nodelist=n$((CLUSTRIX_ATTEMPT ? 1 : 2)) echo the step ran
    """
    jobs = [submit_counter(user, text % line, "--nodelist=n1,n2") for line in ("", "set -e")]
    for job in jobs:
        job.wait_for_log("is ready")
    cluster.cut("n2")
    user.write("open", "")
    for job in jobs:
        job.wait_for_log("srun could not reach a node")
    cluster.join("n2")
    for job in jobs:
        assert job.wait() == "COMPLETED"
        assert job.log.count("the step ran") == 1
        assert causes(job) == ["node_failure"]
        assert "resumed_from" not in job.result["reported"]


def test_a_script_that_outruns_slurms_term_has_not_finished(private_cluster):
    """Slurm ends the step on n2 at once, while its TERM for the script on n1 is held up."""
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    user = cluster.user()
    text = """
        touch "$CLUSTRIX_CHECKPOINT"
        srun --nodelist=n2 --nodes=1 --ntasks=1 bash -c \\
            '[ $CLUSTRIX_ATTEMPT = 1 ] || { echo is ready; exec sleep 600; }'
    """
    cancelled, requeued, preempted = jobs = [
        submit_counter(user, text, "--nodelist=n1,n2", f"--partition={partition}")
        for partition in ("urgent", "urgent", "abrupt")]
    for job in jobs:
        job.wait_for_log("is ready")
    slurmd = (cluster.dir / "run/n1.pid").read_text().strip()
    cluster.admin("kill", "-STOP", slurmd, node="n1")
    cancelled.cancel()
    user.run("scontrol", "requeue", requeued)
    user.sbatch("--partition=urgent", "--exclusive", "--nodelist=n2", "--wrap=true")
    for job in jobs:
        wait_until(lambda: (job.dir / "attempts/0/record.json").exists())
    cluster.admin("kill", "-CONT", slurmd, node="n1")

    for job in jobs:
        assert json.loads((job.dir / "attempts/0/record.json").read_text())["outcome"] != "success"
        assert not (job.dir / "attempts/0/orderly").exists()
    assert cancelled.error["outcome"] == "cancelled"
    assert requeued.wait() == preempted.wait() == "COMPLETED"
    assert (causes(requeued), causes(preempted)) == (["requeued"], ["preempted"])


def submit_to_save_without_the_controller(cluster):
    user = cluster.user()
    jobs = [submit_counter(user, "$COUNTER --gate=open"),
            submit_counter(user, "srun $COUNTER --gate=open", "--nodes=2")]
    finishing = user.submit("echo is ready; until [ -e open ]; do sleep 0.5; done")
    finishing.wait_for_log("is ready")
    for ranks, job in enumerate(jobs, 1):
        request_save(job, ranks)
        job.wait_for_log("is saving", ranks)
    dependent = user.sbatch(f"--dependency=afterok:{jobs[0]}", "--wrap=true")
    cluster.stop_controller()
    user.write("open", "")
    for job in jobs:
        wait_until(lambda: (job.dir / "attempts/0/end.json").exists())
    wait_until(lambda: (finishing.dir / "result.json").exists())
    return jobs, finishing, dependent


def test_the_controller_is_briefly_down_at_the_requeue(private_cluster):
    cluster = private_cluster()
    jobs, finishing, dependent = submit_to_save_without_the_controller(cluster)
    cluster.start_controller()
    for ranks, job in enumerate(jobs, 1):
        assert_resumed_once(job, ranks)
        assert causes(job) == ["requested"]
    assert finishing.wait() == dependent.wait() == "COMPLETED"


def test_the_controller_stays_down_at_the_requeue(private_cluster):
    cluster = private_cluster()
    jobs, finishing, dependent = submit_to_save_without_the_controller(cluster)
    for job in jobs:
        wait_until(lambda: (job.dir / "error.json").exists())
        assert job.error["outcome"] == "unfinished"
        assert "controller did not answer" in job.error["message"]
        assert f"clustrix retry {job}" in job.error["message"]
    cluster.start_controller()
    assert finishing.wait() == "COMPLETED"
    for job in jobs:
        assert job.wait() == "FAILED"
        assert job.show()["ExitCode"] == "85:0"
    assert dependent.state == "PENDING"
    retried = jobs[0].user.job(jobs[0].user.clustrix("retry", jobs[0]).stdout)
    assert retried.wait() == "COMPLETED"
    assert retried.result["reported"]["resumed_from"] == f"ckpt.{jobs[0]}.r0"
