"""`why` on jobs that do not start. The commands that it offers are run."""

import re

import pytest

from harness import wait_until
from harness.why import why

# Slurm 24.11 refuses outright a job with more nodes than the cluster has.
TWO_AT_MOST = "PartitionName=main Nodes=ALL MaxTime=600 MaxNodes=2 Default=YES"


def pending(user, reason, *options):
    job = user.sbatch(*options, "--wrap=true")
    job.wait_until(lambda: job.show()["Reason"].startswith(reason))
    return job


def mend(user, job, answer):
    user.sh(answer.next[0])
    assert job.wait() == "COMPLETED"


@pytest.mark.main_path
def test_a_job_that_waits_its_turn_gets_the_estimate(user):
    answer = why(user, pending(user, "BeginTime", "--clustrix", "--begin=now+2hours"),
                 cause="pending_waiting")
    assert re.search(r"Slurm expects it to start at .*, in (2h|1h5\dm)", answer.summary)


def test_busy_resources_are_no_reason_to_give_up(private_cluster):
    user = private_cluster().user()
    user.sbatch("-N3", "--exclusive", "--time=30", "--wrap=sleep 600").wait_for_state("RUNNING")
    job = pending(user, "Resources", "--time=5")
    wait_until(lambda: "expects it to start" in why(user, job, cause="pending_waiting").summary)


@pytest.mark.parametrize("reason, option, words", [
    ("PartitionTimeLimit", "--time=11:00:00", "11:00:00, and partition main has MaxTime 10:00:00"),
    ("PartitionNodeLimit", "--nodes=3", "3 nodes, and partition main has MaxNodes 2")])
def test_a_request_beyond_the_partition_stands_beside_the_limit(private_cluster, reason, option,
                                                                words):
    user = private_cluster(conf=[TWO_AT_MOST]).user()
    job = pending(user, reason, option)
    answer = why(user, job, cause="pending_never")
    assert words in answer.summary
    mend(user, job, answer)


def test_more_nodes_than_an_unlimited_partition_has(user):
    if (24, 11) <= user.cluster.version < (26, 5):
        refusal = user.run("sbatch", "--nodes=5", "--wrap=true", status=1).stderr
        assert "node configuration is not available" in refusal
        return
    job = pending(user, "PartitionNodeLimit", "--nodes=5")
    answer = why(user, job, cause="pending_never")
    assert "5 nodes, and partition main has MaxNodes 3" in answer.summary
    mend(user, job, answer)


def test_no_update_is_offered_that_would_break_the_job(private_cluster):
    user = private_cluster(conf=[TWO_AT_MOST]).user()
    job = pending(user, "PartitionNodeLimit", "--nodes=3", "--ntasks-per-node=1")
    assert why(user, job, cause="pending_never").next == [f"scancel {job}"]


def test_a_dependency_that_failed(user):
    first = user.sbatch("--hold", "--wrap=false")
    second = pending(user, "Dependency", f"--dependency=afterok:{first}")
    why(user, second, cause="pending_waiting")
    user.sh(why(user, first, cause="pending_held").next[0])
    second.wait_until(lambda: second.show()["Reason"] == "DependencyNeverSatisfied")
    look, free, _ = why(user, second, cause="pending_never").next
    assert "app_error" in user.sh(look).stdout
    user.sh(free)
    assert second.wait() == "COMPLETED"


def test_the_tasks_of_a_held_array(user):
    job = user.submit("true", "--hold", "--array=1-3")
    why(user, job.task(2), cause="pending_held")
    assert "3 wait" in why(user, job, cause="pending_held").evidence()


def test_a_drained_node_gives_its_reason(private_cluster):
    cluster = private_cluster()
    cluster.admin("scontrol", "update", "NodeName=n3", "State=DRAIN", "Reason=bad DIMM \x1b[2J")
    user = cluster.user()
    job = pending(user, "ReqNodeNotAvail", "-wn3")
    answer = why(user, job, cause="pending_held")
    assert answer.summary == r"The job needs n3, which is drained: bad DIMM \x1b[2J."
    mend(user, job, answer)
    cluster.admin("sh", "-c", answer.next[-1])


def test_a_prolog_that_fails_once(private_cluster, cluster):
    fails_once = cluster.user().script('#!/bin/sh\n[ -e "$0.failed" ] || ! touch "$0.failed"')
    cluster = private_cluster(conf=[f"Prolog={fails_once}"])
    user = cluster.user()
    job = pending(user, "launch_failed", "--clustrix", "-wn1")
    job.wait_for_state("PENDING")
    answer = why(user, job, cause="pending_held")
    assert "n1 is drain" in answer.summary and "Prolog error" in answer.summary
    assert "waiting will not help" in answer.summary
    assert "launch failed requeued held" in answer.evidence("slurm")
    cluster.admin("scontrol", "update", "NodeName=n1", "State=RESUME")
    mend(user, job, answer)


@pytest.mark.needs_root
def test_a_node_that_powers_up_and_then_fails_to(private_cluster):
    cluster = private_cluster(conf=["SuspendProgram=/bin/true", "ResumeProgram=/bin/true",
                                    "SuspendTime=3600", "SuspendTimeout=2", "ResumeTimeout=20"])
    cluster.admin("scontrol", "update", "NodeName=n3", "State=POWER_DOWN")
    wait_until(lambda: cluster.node_state("n3") == "idle~")
    cluster.kill("n3")
    user = cluster.user()
    job = user.sbatch("-wn3", "--wrap=true").wait_for_state("CONFIGURING")
    wait_until(lambda: "#" in cluster.node_state("n3"))
    assert "n3 to power up" in why(user, job, cause="pending_powering_up").summary
    wait_until(lambda: cluster.node_state("n3").startswith("down"))
    job.wait_for_state("PENDING")
    summary = why(user, job, cause="pending_powering_up").summary
    assert "n3, which failed to power up: ResumeTimeout reached" in summary
