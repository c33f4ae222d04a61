"""`why` where there is a slurmdbd: limits, who cancelled, and jobs that only sacct remembers."""

import pytest

from harness import wait_until
from harness.why import why


def pending(user, reason, *options, command="true"):
    job = user.sbatch(*options, f"--wrap={command}")
    job.wait_until(lambda: job.show()["Reason"] == reason)
    return job


def add_qos(cluster, name, *limits):
    cluster.admin("sacctmgr", "-i", "add", "qos", name, *limits)
    cluster.admin("sacctmgr", "-i", "modify", "user", "alice", "set", f"qos+={name}")


def test_requests_beyond_a_qos_stand_beside_its_limits(accounting_cluster):
    add_qos(accounting_cluster, "small", "MaxWall=10", "MaxTRESPerJob=cpu=4,mem=8G,node=1")
    user = accounting_cluster.user()
    for reason, options, words in [
        ("QOSMaxWallDurationPerJobLimit", ["-t50"], "00:50:00, and QOS small has MaxWall 00:10:00"),
        ("QOSMaxCpuPerJobLimit", ["-c8", "--mem=1G"], "cpu=8, and QOS small has MaxTRES cpu=4"),
        ("QOSMaxMemoryPerJob", ["--mem=9G"], "mem=9G, and QOS small has MaxTRES mem=8G"),
        ("QOSMaxNodePerJobLimit", ["-N2"], "node=2, and QOS small has MaxTRES node=1"),
    ]:
        job = pending(user, reason, "--qos=small", "-t5", *options)
        answer = why(user, job, cause="pending_never")
        assert words in answer.summary
        user.sh(answer.next[0])
        assert job.wait() == "COMPLETED"


def test_a_shared_limit_clears_unless_the_job_alone_is_over_it(accounting_cluster):
    add_qos(accounting_cluster, "shared", "MaxTRESPerUser=cpu=4")
    user = accounting_cluster.user()
    user.sbatch("--qos=shared", "-c3", "--wrap=sleep 600").wait_for_state("RUNNING")
    fits, too_large = (pending(user, "QOSMaxCpuPerUserLimit", "--qos=shared", f"-c{cpus}")
                       for cpus in (2, 5))
    assert "QOS shared has MaxTRESPerUser cpu=4" in why(user, fits, cause="pending_waiting").summary
    assert "asks for cpu=5" in why(user, too_large, cause="pending_never").summary


def test_the_limit_of_an_account(accounting_cluster):
    accounting_cluster.admin("sacctmgr", "-i", "add", "account", "tiny", "GrpTRES=cpu=2")
    accounting_cluster.admin("sacctmgr", "-i", "add", "user", "alice", "account=tiny")
    user = accounting_cluster.user()
    job = pending(user, "AssocGrpCpuLimit", "--account=tiny", "-c3")
    assert "account tiny has GrpTRES cpu=2" in why(user, job, cause="pending_never").summary


@pytest.mark.parametrize("flags", [["--clustrix"], []], ids=["clustrix", "plain"])
def test_who_cancelled(accounting_cluster, flags):
    user = accounting_cluster.user()
    for name in ("alice", "root"):
        job = user.sbatch(*flags, "--wrap=echo started; sleep 600").wait_for_log("started")
        accounting_cluster.user(name).run("scancel", job)
        job.wait()
        wait_until(lambda: f"by {name} after" in why(user, job, cause="cancelled").summary)


def test_a_plain_job_that_only_the_accounts_remember(private_cluster):
    user = private_cluster(accounting=True, conf=["MinJobAge=2"]).user()
    failed = user.sbatch("--array=4", "--wrap=simulate")
    wasteful = user.sbatch("-c20", "--wrap=compute 4")
    wait_until(lambda: failed.state == wasteful.state == "FORGOTTEN")
    answer = why(user, failed, cause="command_not_found")
    assert "by the accounts" in answer.evidence("slurm") and "simulate" in answer.evidence("log")
    assert "was given 20 CPUs" in why(user, wasteful, cause="succeeded").advice
