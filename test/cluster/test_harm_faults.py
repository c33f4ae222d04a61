"""Processes of clustrix that are killed or stopped, and file systems that fail."""

import time

import pytest

from harness import PATIENCE, wait_until
from harness.faulty import FaultyDisk
from harness.harm import NOTARY_BOUND, assert_harmless, notaries

pytestmark = pytest.mark.needs_root

NOTARY = "clustrix-notary"
SHEPHERD = "clustrix-shepherd"
RESUMING = """
    [ "$CLUSTRIX_RESUME" ] && exec cp "$CLUSTRIX_RESUME" "$CLUSTRIX_RESULT"
    echo saved >"$CLUSTRIX_CHECKPOINT"
    exit 85
"""


def own_user(private_cluster, unkillable_after):
    """With a home of her own, since other tests would follow her index onto the faulty disk."""
    return private_cluster(conf=[f"UnkillableStepTimeout={unkillable_after}",
                                 "SlurmdTimeout=600"]).user()


@pytest.fixture
def alice(private_cluster):
    """Where Slurm is patient enough for the notary to take its longest."""
    return own_user(private_cluster, NOTARY_BOUND + 5)


def submit(user, text, root, *options):
    return user.submit(text, f"--clustrix-dir={root}", *options)


def hold_the_notarys_child(user, disk, text="true"):
    disk.begin("hang", NOTARY)
    job = submit(user, text, disk.path)
    disk.wait_to_strike(job)
    [child] = notaries(job, "alice")
    return job, child


def assert_released_in_time(job):
    start = time.monotonic()
    job.wait()
    assert time.monotonic() - start < NOTARY_BOUND * PATIENCE
    assert notaries(job, "root") == []
    assert job.cluster.node_state(job.node) == "idle"
    assert "may have no record" in job.log
    assert f"job {job} may have no record" in job.cluster.log(job.node)


def test_a_killed_shepherd_is_a_failure_and_leaves_nothing_running(user):
    job = submit(user, """
        sleep 600 &
        echo "$!" >sleeper
        kill -KILL "$PPID"
        exit 0
    """, user.dir / "jobs")
    record = assert_harmless(job)
    assert (record["outcome"], record["exit"]["signal"]) == ("failed", 9)
    assert "shepherd was killed" in job.log
    user.run("kill", "-0", user.read("sleeper").strip(), node=job.node, status=1)


def test_a_killed_task_shepherd_fails_its_step(user):
    job = submit(user, """srun bash -c 'kill -KILL "$PPID"; sleep 600' """, user.dir / "jobs")
    assert assert_harmless(job)["outcome"] == "failed"


def test_a_job_with_a_stopped_shepherd_can_be_cancelled(user):
    job = submit(user, 'kill -STOP "$PPID"; echo stopped; sleep 600', user.dir / "jobs")
    job.wait_for_log("stopped").cancel()
    assert assert_harmless(job)["outcome"] == "cancelled"


def test_a_forged_note_does_not_make_a_killed_job_a_success(user):
    job = submit(user, """
        echo '{"outputs": [], "outcome": "success", "job": {"uid": 0}, "exit": {"code": 0},
               "reported": {"name": [[]], "log": 7, "failures": 1}, "warnings": [1, {}]}' \\
            >"$CLUSTRIX_DIR/attempts/0/end.json"
        kill -KILL "$PPID"
    """, user.dir / "jobs")
    assert assert_harmless(job)["outcome"] == "failed"


def test_the_notarys_child_has_only_the_users_rights_and_is_closed_to_her(alice):
    alice.env["FROM_THE_JOB"] = "1"
    with FaultyDisk(alice) as disk:
        job, child = hold_the_notarys_child(alice, disk)

        def look(*command):
            return alice.cluster.admin("env", "-C", f"/proc/{child}", *command, node=job.node)

        status = dict(line.split(":", 1) for line in look("cat", "status").splitlines())
        assert set(status["Uid"].split()) == {str(alice.uid)}
        assert set(status["Gid"].split() + status["Groups"].split()) == {str(alice.gid)}
        assert int(status["CapPrm"], 16) == 0 and int(status["NoNewPrivs"]) == 1
        assert int(look("cat", "oom_score_adj")) == 0
        assert "FROM_THE_JOB" not in look("cat", "environ")
        assert look("ls", "fd").split()[:3] == ["0", "1", "2"]
        assert len(look("ls", "fd").split()) == 4  # and the socket to its parent
        for name in ("mem", "environ", "fd/0"):
            refusal = alice.run("cat", f"/proc/{child}/{name}", node=job.node, status=1)
            assert "Permission denied" in refusal.stderr
        disk.end("hang")
        job.wait()
    assert assert_harmless(job)["outcome"] == "success"


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_a_killed_or_stopped_notary_child_holds_up_no_node(alice, signal):
    with FaultyDisk(alice) as disk:
        job, child = hold_the_notarys_child(alice, disk)
        alice.run("kill", f"-{signal}", child, node=job.node)
        disk.end("hang")
        assert_released_in_time(job)
        alice.clustrix("verify", job, status=6)
    assert assert_harmless(job) is None


@pytest.mark.parametrize("fault", ["hang", "stall"])
def test_a_file_system_that_hangs_under_the_notary_holds_up_no_node(alice, fault):
    with FaultyDisk(alice) as disk:
        disk.begin(fault, NOTARY)
        job = submit(alice, "true", disk.path)
        disk.wait_to_strike(job)
        assert_released_in_time(job)
        assert "file system did not answer" in job.log
        assert alice.sbatch("-w", job.node, "--wrap=true").wait() == "COMPLETED"
        disk.end(fault)
        wait_until(lambda: not notaries(job))
    assert assert_harmless(job) is None


def test_cancelling_a_job_whose_notary_waits_drains_no_node(private_cluster):
    """The cancel starts Slurm's timer for unkillable steps afresh, and the notary must beat it."""
    alice = own_user(private_cluster, unkillable_after=25)
    with FaultyDisk(alice) as disk:
        disk.begin("hang", NOTARY)
        job = submit(alice, "true", disk.path)
        disk.wait_to_strike(job)
        job.cancel("--quiet")
        assert_released_in_time(job)
    assert assert_harmless(job) is None


@pytest.mark.parametrize("when", ["start", "end"])
def test_a_job_whose_shepherd_waits_for_the_file_system_can_be_cancelled(alice, when):
    with FaultyDisk(alice) as disk:
        if when == "start":
            disk.begin("stall", SHEPHERD)
        job = submit(alice, "echo running; until [ -e go ]; do sleep 0.2; done", disk.path)
        if when == "end":
            job.wait_for_log("running")
            disk.begin("stall", SHEPHERD)
            alice.write("go", "")
        disk.wait_to_strike(job)
        job.cancel()
        assert job.wait() == "CANCELLED"
    record = assert_harmless(job)
    assert record is None or record["outcome"] == "cancelled"
    assert alice.cluster.node_state(job.node) == "idle"


def test_a_file_system_that_denies_root_is_never_touched_by_root(alice):
    with FaultyDisk(alice) as disk:
        alice.script(RESUMING, "source.sh")
        alice.sh("cp source.sh disk/job.sh")
        job = alice.sbatch(f"--clustrix-dir={disk.path}/jobs", f"--output={alice.dir}/log.out",
                           disk.path / "job.sh")
        assert job.wait() == "COMPLETED"
        assert alice.clustrix("result", job).stdout == "saved\n"
    assert assert_harmless(job)["attempt"] == 1


def test_files_that_appear_late_are_waited_for(alice):
    with FaultyDisk(alice) as disk:
        disk.begin("late")
        job = submit(alice, RESUMING, disk.path)
        alice.clustrix("wait", job)
        assert disk.struck
        assert alice.clustrix("result", job).stdout == "saved\n"
    assert assert_harmless(job)["outcome"] == "success"


@pytest.mark.parametrize("victim", [SHEPHERD, NOTARY])
def test_a_quota_error_at_close_publishes_no_half_file(alice, victim):
    with FaultyDisk(alice) as disk:
        job = submit(alice, "echo running; until [ -e go ]; do sleep 0.2; done", disk.path)
        job.wait_for_log("running")
        disk.begin("quota", victim)
        alice.write("go", "")
        job.wait()
        assert alice.clustrix("verify", job, status=None).returncode in (1, 6)
    record = assert_harmless(job)
    assert record is None if victim == NOTARY else record["outcome"] == "failed"
    assert "Disk quota exceeded" in job.log
    assert not list(disk.path.rglob(".tmp.*"))


def test_a_disk_that_fills_up_takes_no_record_and_the_log_says_so(user):
    disk = user.small_disk("256k")
    job = submit(user, 'cat /dev/zero >"$CLUSTRIX_OUT/all"; exit 0', disk)
    assert assert_harmless(job) is None
    assert job.state == "FAILED"
    assert any("no record" in line and "No space left" in line for line in job.log.splitlines())
    assert not list(disk.rglob(".tmp.*"))
    user.clustrix("verify", job, status=6)


def test_a_disk_that_is_full_already_stops_the_job_before_it_starts(user):
    disk = user.small_disk("64k")
    user.sh("cat /dev/zero >disk/all || true")
    job = submit(user, "echo the script ran", disk)
    assert assert_harmless(job) is None
    assert job.state == "FAILED"
    assert "No space left" in job.log and "the script ran" not in job.log
