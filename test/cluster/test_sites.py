"""Containers, hidden processes, file systems without links, and the options of recent Slurms."""

import json

import pytest
from harness import PLUGIN, program, spank_plugin, wait_until
from harness.counter import request_save
from harness.faulty import FaultyDisk
from harness.work import ROWS, SUM, assert_resumed, assert_right, assert_stopped, submit_work

pytestmark = pytest.mark.sites


def doctor(user, *options):
    report = json.loads(user.clustrix("doctor", "--json", "--no-job", *options).stdout)
    return {finding["check"]: finding["status"] for finding in report["findings"]}


def test_a_script_in_a_pyxis_image_is_refused(private_cluster):
    pyxis = f"required {spank_plugin('spank_pyxis')}"
    user = private_cluster(plugstack=[pyxis, f"required {PLUGIN}"]).user()
    in_lines = user.script("#SBATCH --container-image=debian\ntrue")
    for command in (["sbatch", "--clustrix", in_lines], ["clustrix", "submit", in_lines],
                    ["sbatch", "--container-image=debian", "--clustrix", "--wrap=true"]):
        done = user.run(*command, status=None)
        assert done.returncode != 0 and "Give --container-image" in done.stderr
    assert user.cluster.own_jobs() == []
    assert user.sbatch(in_lines).wait() == "COMPLETED"
    assert_right(user.submit('srun --container-image=debian echo 55 >"$CLUSTRIX_RESULT"'))
    assert doctor(user)["pyxis"] == "note"


@pytest.mark.needs_root
def test_a_program_below_hidden_processes_is_warned(private_cluster):
    cluster = private_cluster()
    for host in "head", *cluster.nodes:
        cluster.admin("mount", "-o", "remount,hidepid=2", "/proc", node=host)
    user = cluster.user()
    wrapper = program("undumpable")
    jobs = [submit_work(user, f'{launch} $WORK 1 >"$CLUSTRIX_RESULT"; echo went on')
            for launch in (f"{wrapper} 1", f"{wrapper} 2", f"srun {wrapper} 1")]
    for job in jobs:
        request_save(job)
    for job in jobs:
        assert_resumed(job)
        assert job.log.count("went on") == 1
    assert doctor(user)["hidepid"] == "note"


def test_a_file_system_without_links_has_results(user):
    """It holds the home, and so the index, as well as the work directories."""
    with FaultyDisk(user) as disk:
        disk.begin("bare")
        user.env["HOME"] = str(disk.path)
        user.run("mkdir", "disk/.clustrix")
        script = user.script("""
            clustrix stage first -- $WORK 1 --seconds=0 >first.$SLURM_JOB_ID 2>/dev/null
            $WORK 1 rows >"$CLUSTRIX_RESULT"
        """)
        user.env["WORK"] = str(program("work"))
        job = user.sbatch("--clustrix", script)
        array = user.sbatch("--clustrix", "--array=0-1", script)
        failing = user.submit('[ -e mended ] && echo 55 >"$CLUSTRIX_RESULT"')
        for each in job, array.task(0), array.task(1):
            request_save(each)
            each.wait()
            assert user.clustrix("result", each).stdout == ROWS
            assert each.restarts == 1
        user.clustrix("wait", failing, status=1)
        user.write("mended", "")
        again = user.clustrix("retry", failing).stdout.strip()
        user.clustrix("wait", again)
        assert user.clustrix("result", again).stdout == SUM
        assert doctor(user)["links"] == "note"
        user.clustrix("clean", job, array, again)
    assert list(disk.path.glob(".clustrix/jobs/*")) == []


def test_an_asynchronous_step_is_refused_at_submission(user):
    script = user.script("srun -n 2 --async ./work")
    done = user.run("sbatch", "--clustrix", script, status=1)
    assert "`srun ... &`" in done.stderr
    assert_right(user.submit('# srun --async\nsrun echo --async >"$CLUSTRIX_RESULT"'), "--async\n")


@pytest.mark.slurm(26, 5)
def test_an_asynchronous_step_that_the_script_hides_stops_the_job(private_cluster):
    settings = ["SlurmctldParameters=enable_stepmgr", "PrologFlags=Contain"]
    user = private_cluster(conf=settings).user()
    text = "options=--async; srun $options touch ran; until [ -e ran ]; do sleep 1; done"
    job = user.submit(text.replace("; until", " || exit; until"))
    assert_stopped(job)
    assert "`srun ... &`" in job.log and not (user.dir / "ran").exists()
    assert user.sbatch(user.script(text)).wait() == "COMPLETED"


@pytest.mark.slurm(26, 5)
@pytest.mark.cgroup_v2
def test_the_children_that_a_step_waits_for_are_warned(user):
    job = submit_work(user, """srun --wait-for-children sh -c '$WORK 1 &' >"$CLUSTRIX_RESULT" """)
    request_save(job)
    assert_resumed(job)


@pytest.mark.slurm(25, 11)
def test_a_job_that_expedite_holds_has_failed_and_is_retried(private_cluster):
    user = private_cluster(conf=["SlurmctldParameters=enable_expedited_requeue"]).user()
    saving = submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"', "--requeue=expedite")
    request_save(saving)
    assert_resumed(saving)
    assert_held_after_failure(user, "--requeue=expedite", "REQUEUE_HOLD")


def test_so_has_one_that_is_held_for_its_exit_status(private_cluster):
    user = private_cluster(conf=["RequeueExitHold=3"]).user()
    assert_held_after_failure(user, "--requeue", "SPECIAL_EXIT")


def assert_held_after_failure(user, option, state):
    job = user.submit('[ -e mended ] || exit 3; echo 55 >"$CLUSTRIX_RESULT"', option)
    user.clustrix("wait", job, status=1)
    job.wait_for_state(state)
    assert json.loads(user.clustrix("status", "--json", job).stdout)["state"] == "failed"
    said = user.clustrix("why", "--json", job, status=None).stdout
    assert json.loads(said)["cause"] == "app_error"
    assert "which holds it" in user.clustrix("clean", job, status=4).stderr
    user.write("mended", "")
    assert_right(user.job(user.clustrix("retry", job).stdout))
    assert job.state == "CANCELLED"


def test_the_errors_of_a_plain_job_are_in_its_one_log(user):
    job = user.sbatch("--wrap=echo oops >&2")
    job.wait()
    assert user.clustrix("logs", "--stderr", job).stdout == "oops\n"


@pytest.mark.slurm(25, 11)
def test_logs_may_be_named_for_the_attempt(accounting_cluster):
    user = accounting_cluster.user()
    plain = user.sbatch("--output=plain.%r.%S", "--wrap=missing-program")
    job = submit_work(user, '$WORK 1 >"$CLUSTRIX_RESULT"', "--output=log.%r.%S")
    wait_until(lambda: any("is ready" in user.read(log) for log in user.dir.glob("log.0.*")))
    job.cancel("--batch", "--signal=USR1")
    user.clustrix("wait", job)
    assert user.clustrix("result", job).stdout == SUM
    assert "has resumed" in user.clustrix("logs", job).stdout
    assert "is ready" in user.clustrix("logs", "--attempt=0", job).stdout
    plain.wait()
    assert "not found" in user.clustrix("logs", plain).stdout
    assert "missing-program" in user.clustrix("why", plain, status=None).stdout


@pytest.mark.slurm(25, 11)
@pytest.mark.needs_root
def test_the_doctor_sees_a_namespace_plugin(private_cluster):
    """Only the controller has the setting, so the nodes need no namespaces."""
    cluster = private_cluster()
    cluster.stop_controller()
    with open(cluster.dir / "etc/slurm.conf", "a") as settings:
        settings.write("NamespaceType=tmpfs\nPrologFlags=Contain\n")
    (cluster.dir / "etc/job_container.conf").write_text("BasePath=/tmp\n")
    cluster.start_controller()
    assert doctor(cluster.user())["private_tmp"] == "note"
