"""The test cluster itself, without clustrix: what the other tests take for granted."""

import subprocess
from pathlib import Path

import pytest

from harness import STAGE, program, wait_until
from harness.cluster import SCRIPT


@pytest.fixture
def plain(private_cluster):
    return private_cluster(plugstack=[])


@pytest.mark.needs_root
def test_jobs_run_as_their_user_on_three_hosts_with_local_disks(plain):
    bob = plain.user("bob")
    bob.sh("touch /tmp/head /dev/shm/head")
    job = bob.sbatch("-N3", "--wrap", "srun sh -c 'echo $(id -un) $(hostname) $(ls /tmp /dev/shm)'")
    assert job.wait() == "COMPLETED"
    assert sorted(job.log.splitlines()) == [f"bob {node} /dev/shm: /tmp:" for node in plain.nodes]
    assert bob.home.is_relative_to("/home")


def test_an_array_has_ended_when_all_of_its_tasks_have(plain):
    job = plain.user().sbatch("--array=0-2%1", "--wrap", "echo hi; exit $SLURM_ARRAY_TASK_ID")
    job.task(2).wait_for_log("hi")
    assert job.wait() == "FAILED"
    assert [job.task(i).show()["ExitCode"] for i in range(3)] == ["0:0", "1:0", "2:0"]


@pytest.mark.oom
def test_memory_limits_are_real(plain):
    user = plain.user()
    jobs = [user.sbatch("--mem=200", "--wrap", f"{program('allocate')} {mib}") for mib in (20, 400)]
    assert [job.wait() for job in jobs] == ["COMPLETED", "OUT_OF_MEMORY"]


@pytest.mark.needs_root
def test_a_small_disk_fills_up(plain):
    user = plain.user()
    job = user.sbatch("--wrap", f"head -c 2M /dev/zero >{user.small_disk('1m')}/file")
    assert job.wait() == "FAILED"
    assert "No space left" in job.log


def test_a_killed_node_loses_its_job_and_can_be_revived(plain):
    job = plain.user().sbatch("-wn2", "--open-mode=append", "--wrap",
                              "trap 'echo warned' EXIT TERM; echo up; sleep 600 & wait")
    job.wait_for_log("up")
    plain.kill("n2")
    wait_until(lambda: plain.node_state("n2").startswith("down"))
    plain.revive("n2")
    job.wait_for_log("up", count=2)
    assert job.restarts == 1
    assert job.log == "up\nup\n"


def test_a_cut_node_is_unreachable_but_runs_on(plain):
    user = plain.user()
    job = user.sbatch("-wn1", "--wrap", "echo up; until [ -e go ]; do sleep 0.2; done; echo alive")
    job.wait_for_log("up")
    plain.cut("n1")
    assert "DOWN" in user.run("scontrol", "ping", node="n1", status=None).stdout
    user.write("go", "")
    wait_until(lambda: "alive" in job.log)
    plain.join("n1")
    wait_until(lambda: "UP" in user.run("scontrol", "ping", node="n1", status=None).stdout)


@pytest.mark.main_path
def test_a_step_starts_on_a_node_that_stalled_for_longer_than_a_requeue_takes(private_cluster):
    cluster = private_cluster(plugstack=[], conf=["SlurmdTimeout=600", "MessageTimeout=90"])
    user = cluster.user()
    job = user.sbatch("-wn1", "--wrap", "echo up; until [ -e go ]; do sleep 0.2; done; srun echo x")
    job.wait_for_log("up")

    def seconds_since_the_step_was_granted():
        age = cluster.admin("squeue", "--noheader", f"--steps={job}.0", "--format=%M")
        minutes, _, seconds = (age.strip() or "0:0").partition(":")
        return 60 * int(minutes) + int(seconds)

    slurmd = (cluster.dir / "run/n1.pid").read_text().strip()
    cluster.admin("kill", "-STOP", slurmd, node="n1")
    user.write("go", "")
    wait_until(lambda: seconds_since_the_step_was_granted() > 6)
    cluster.admin("kill", "-CONT", slurmd, node="n1")
    assert job.wait() == "COMPLETED"
    assert job.log.endswith("x\n")


def test_the_controller_remembers_jobs_over_a_restart(plain):
    user = plain.user()
    job = user.sbatch("--hold", "--wrap", "true")
    plain.stop_controller()
    assert "DOWN" in user.run("scontrol", "ping", status=None).stdout
    plain.start_controller()
    assert job.state == "PENDING"


@pytest.mark.preemption
@pytest.mark.parametrize("partition", ["main", "abrupt"])
def test_urgent_jobs_preempt(plain, partition):
    user = plain.user()
    job = user.sbatch("-p", partition, "-wn1", "--wrap", "echo up; sleep 600").wait_for_log("up")
    assert user.sbatch("-purgent", "-wn1", "--exclusive", "--wrap", "true").wait() == "COMPLETED"
    assert job.restarts == 1


def test_accounting_records_jobs(private_cluster):
    user = private_cluster(plugstack=[], accounting=True).user()
    job = user.sbatch("--wrap", "exit 3")
    wait_until(lambda: user.run("sacct", "-nXP", "-j", job, "-ostate,exitcode").stdout
               == "FAILED|3:0\n", interval=2)


def test_a_cluster_on_loopback_runs_jobs(private_cluster):
    job = private_cluster(plugstack=[], loopback=True).user().sbatch("-N3", "--wrap", "srun echo x")
    assert job.wait() == "COMPLETED"
    assert job.log == "x\n" * 3


def test_a_drained_node_is_noticed(plain):
    plain.admin("scontrol", "update", "NodeName=n3", "State=DRAIN", "Reason=on purpose")
    with pytest.raises(AssertionError, match="n3 on purpose"):
        plain.check_no_node_drained()


@pytest.mark.needs_cgroups
def test_a_node_can_be_killed_while_a_job_is_frozen(plain):
    if not freezer_states(plain):
        pytest.skip("only the freezer of cgroup v1 holds back SIGKILL")
    job = plain.user().sbatch("-wn1", "--wrap", "echo up; sleep 600").wait_for_log("up")
    plain.admin("scontrol", "suspend", job)
    wait_until(lambda: "FROZEN" in freezer_states(plain))
    plain.kill("n1")
    assert not freezer_states(plain)


def freezer_states(cluster):
    groups = [Path(line) / "n1" for line in (cluster.dir / "cgroups").read_text().split()]
    return [file.read_text().strip() for group in groups for file in group.rglob("freezer.state")]


def processes_that_name(directory):
    return subprocess.run(["pgrep", "-f", str(directory)], capture_output=True).stdout.split()


def test_nothing_is_left_once_the_owner_has_gone():
    directory = STAGE / "clusters/owned"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        subprocess.run([SCRIPT, "up", directory, "--owner", str(owner.pid)], check=True)
        subprocess.run([SCRIPT, "as", directory, "alice", "sbatch", "--wrap=sleep 600"], check=True)
        listing = directory / "cgroups"
        cgroups = listing.read_text().split() if listing.exists() else []
        assert processes_that_name(directory)
    wait_until(lambda: not directory.exists() and not processes_that_name(directory))
    assert not [group for group in cgroups if Path(group).exists()]
