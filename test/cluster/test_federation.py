"""Two clusters in one federation. Jobs are submitted to "test", whose partition is down, and
so run on "other"."""

import json

import pytest
from harness import wait_until
from harness.work import ROWS, SUM, submit_work

pytestmark = [pytest.mark.sites, pytest.mark.needs_root]


def set_state(cluster, name, state):
    cluster.admin("scontrol", "-M", name, "update", "PartitionName=main", f"State={state}")


@pytest.fixture
def user(private_cluster):
    cluster = private_cluster(federation=True)
    set_state(cluster, "test", "DOWN")
    return cluster.user()


def ready(user, job, count=1):
    wait_until(lambda: user.read(f"slurm-{job}.out").count("is ready") >= count)


def status(user, job):
    return json.loads(user.clustrix("status", "--json", job, status=None).stdout)


def cause(user, job):
    said = user.clustrix("why", "--json", job, status=None).stdout
    return json.loads(said)["cause"]


def answer(user, job):
    user.clustrix("wait", job)
    user.clustrix("verify", job)
    record = json.loads(user.read(f"{status(user, job)['directory']}/result.json"))
    return (user.clustrix("result", job).stdout, record["job"]["cluster"],
            [entry["cause"] for entry in record["history"]])


def test_jobs_on_a_sibling_finish_and_resume(user):
    plain = user.submit('sleep 5; echo 1 >"$CLUSTRIX_RESULT"')
    timed = submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"', "--time=1", "--clustrix-warn=45s")
    asked = submit_work(user, 'srun $WORK 1 rows >"$CLUSTRIX_RESULT"')
    requeued = submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"')
    for job in requeued, asked:
        ready(user, job)
        assert status(user, job)["slurm_state"] == "RUNNING"
        assert cause(user, job) in ("silent", "deadlock")
    # Slurm refuses a requeue until the first cluster has heard of the start.
    wait_until(lambda: not user.run("squeue", "--local", "-htPENDING", "-j", requeued).stdout)
    user.run("scancel", "--clusters=other", "--batch", "--signal=USR1", asked)
    user.run("scontrol", "requeue", requeued)
    assert answer(user, plain) == ("1\n", "other", [])
    assert answer(user, timed) == (SUM, "other", ["time_limit"])
    assert answer(user, asked) == (ROWS, "other", ["requested"])
    assert answer(user, requeued) == (SUM, "other", ["requeued"])
    assert "federation" in user.clustrix("doctor", "--no-job").stdout


def test_a_job_on_a_sibling_fails_is_retried_and_is_cancelled(user):
    script = user.script('[ -e mended ] || exit 3; echo 1 >"$CLUSTRIX_RESULT"', "failing.sh")
    failing = user.clustrix("submit", script).stdout.strip()
    cancelled = user.submit("echo is ready; sleep 600")
    user.clustrix("wait", failing, status=1)
    assert cause(user, failing) == "app_error"
    user.write("mended", "")
    again = user.clustrix("retry", failing).stdout.strip()
    assert answer(user, again)[:2] == ("1\n", "other")

    ready(user, cancelled)
    user.clustrix("cancel", cancelled)
    user.clustrix("wait", cancelled, status=1)
    assert status(user, cancelled)["outcome"] == "cancelled"


def test_the_next_attempt_may_run_on_another_cluster(user):
    job = submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"')
    ready(user, job)
    set_state(user.cluster, "other", "DOWN")
    set_state(user.cluster, "test", "UP")
    user.run("scancel", "--clusters=other", "--batch", "--signal=USR1", job)
    assert answer(user, job) == (SUM, "test", ["requested"])
