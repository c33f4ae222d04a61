"""A controller that is away, limits its users, or cannot be reached with the job's environment."""

import json
import re

import pytest
from harness import program, wait_until
from harness.counter import assert_resumed_once, causes, submit_counter
from harness.work import SUM, assert_resumed, submit_work

pytestmark = pytest.mark.sites


@pytest.mark.needs_root
def test_the_warning_needs_no_controller(private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    jobs = {1: submit_counter(user, "$COUNTER", "--time=1", "--clustrix-warn=40s"),
            2: submit_counter(user, "srun $COUNTER", "--time=1", "--clustrix-warn=40s", "-N2")}
    for ranks, job in jobs.items():
        job.wait_for_log("is ready", ranks)
    cluster.stop_controller()
    for ranks, job in jobs.items():
        wait_until(lambda: job.log.count("saved after") == ranks)
    cluster.start_controller()
    for ranks, job in jobs.items():
        assert_resumed_once(job, ranks)
        assert "s before the time limit: warned" in job.log
        assert causes(job) == ["time_limit"]


def test_the_jobs_environment_does_not_keep_it_from_the_warning(private_cluster):
    """sbatch itself could not work with these variables, so the task prolog sets them."""
    user = private_cluster(conf=["PartitionName=main Nodes=ALL MaxTime=1 Default=YES",
                                 f"TaskProlog={program('export-variable')}"]).user()
    jobs = {submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"; env >&2', "--clustrix-warn=45s",
                        f"--export=ALL,VARIABLE={variable}", *limit): variable
            for variable in ("SLURM_JWT=expired", "SLURM_CONF=/dev/null")
            for limit in (["--time=1"], [])}
    for job, variable in jobs.items():
        assert_resumed(job)
        assert causes(job) == ["time_limit"]
        assert f"\n{variable}\n" in job.log


@pytest.mark.slurm(23, 2)
def test_a_sweep_leaves_its_owners_allowance_alone(private_cluster):
    cluster = private_cluster(conf=["SlurmctldParameters=rl_enable", "SlurmdTimeout=600"])
    user = cluster.user()
    job = submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"; sleep 2', "--array=0-179", "--time=1",
                      "--mem=10M")
    submitted = cluster.requests_of("alice")
    assert job.wait(timeout=400) == "COMPLETED"
    assert cluster.requests_of("alice") == submitted
    user.run("squeue")
    assert "rate limit exceeded" not in cluster.log("slurmctld")
    for task in range(180):
        record = json.loads((job.dir / f"{task}/result.json").read_text())
        assert [entry["cause"] for entry in record["history"]] == ["time_limit"]
        assert (job.dir / f"{task}/attempts/1/value").read_text() == SUM
    user.clustrix("verify", job)


def test_the_tasks_of_a_sweep_finish_without_a_query(private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    job = user.submit('sleep 2; echo 1 >"$CLUSTRIX_RESULT"', "--array=0-9", "--time=60")
    submitted = cluster.requests_of("alice")
    assert job.wait() == "COMPLETED"
    assert cluster.requests_of("alice") == submitted > 0
    user.clustrix("verify", job)


@pytest.mark.needs_root
def test_a_task_of_a_sweep_that_requeues_itself_has_not_finished(private_cluster):
    """It exits 0 while Slurm's TERM is held up, and its script does not show why."""
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    user = cluster.user()
    user.script("""
        #!/usr/bin/python3
        import os, subprocess, time
        if "CLUSTRIX_RESUME" in os.environ:
            print(open(os.environ["CLUSTRIX_RESUME"]).read(), "and the rest")
            raise SystemExit
        time.sleep(2)
        open("ready", "w").close()
        while not os.path.exists("open"):
            time.sleep(0.1)
        open(os.environ["CLUSTRIX_CHECKPOINT"], "w").write("half")
        subprocess.run(["scontrol", "requeue", os.environ["SLURM_ARRAY_JOB_ID"] + "_0"], check=True)
    """, "program")
    job = user.submit('[ $SLURM_ARRAY_TASK_ID != 0 ] || ./program >"$CLUSTRIX_RESULT"',
                      "--array=0-9", "--time=60", "--nodelist=n1")
    job.wait_until(lambda: (user.dir / "ready").exists())
    slurmd = (cluster.dir / "run/n1.pid").read_text().strip()
    cluster.admin("kill", "-STOP", slurmd, node="n1")
    user.write("open", "")
    first = job.dir / "0/attempts/0"
    wait_until((first / "record.json").exists)
    cluster.admin("kill", "-CONT", slurmd, node="n1")

    assert json.loads((first / "end.json").read_text())["unconfirmed"]
    assert job.wait() == "COMPLETED"
    assert user.clustrix("result", job.task(0)).stdout == "half and the rest\n"
    assert causes(job.task(0)) == ["requeued"]


@pytest.mark.slurm(23, 2)
def test_a_sweep_follows_a_raised_and_a_cut_limit(user):
    text = '[ $SLURM_ARRAY_TASK_ID != 0 ] || $WORK 1 --seconds=55 >"$CLUSTRIX_RESULT"'
    raised = submit_work(user, text, "--array=0-9", "--time=1", "--clustrix-warn=15s").task(0)
    cut = submit_work(user, text.replace(" --seconds=55", ""), "--array=0-9", "--time=60").task(0)
    for job, minutes in (raised, 10), (cut, 1):
        job.wait_for_log("is ready")
        user.cluster.admin("scontrol", "update", f"JobId={job}", f"TimeLimit={minutes}")
    assert_resumed(cut)
    assert raised.wait() == "COMPLETED"
    assert not re.search("warned|requeued", raised.log)


@pytest.mark.parametrize("variable", [{"SLURM_JWT": "expired"}, {"SLURM_CONF": "/dev/null"}])
def test_a_job_is_not_taken_for_lost_by_a_shell_that_cannot_ask_slurm(user, variable):
    job = user.submit("echo is ready; sleep 600")
    job.wait_for_log("is ready")
    status, why = (json.loads(user.clustrix(verb, "--json", job, env=variable, status=None).stdout)
                   for verb in ("status", "why"))
    assert (status["state"], why["cause"]) == ("running", "controller_unreachable")


@pytest.mark.needs_root
def test_no_node_is_blamed_for_a_step_that_found_no_controller(private_cluster):
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    user = cluster.user()
    job = user.submit("echo is ready; until [ -e go ]; do sleep 0.5; done; srun true",
                      "--no-requeue")
    job.wait_for_log("is ready")
    cluster.stop_controller()
    user.write("go", "")
    wait_until(lambda: "srun could not reach the controller" in user.read(f"slurm-{job}.out"))
    cluster.start_controller()
    job.wait()
    assert json.loads(user.clustrix("why", "--json", job).stdout)["cause"] == "unfinished"
