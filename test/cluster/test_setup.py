"""Bad flags are refused by sbatch, and a job that cannot be set up fails before its script."""

import shutil

import pytest
from harness import PLUGIN, PREFIX, program
from harness.counter import causes


@pytest.mark.parametrize("flag, form", [
    ("--clustrix-warn=90", "a time with a unit, such as 90s, 5m or 1h30m"),
    ("--clustrix-warn=0s", "a time with a unit"),
    ("--clustrix-warn=10m", "must be below the time limit of 10m"),
    ("--clustrix-stall=soon", "a time with a unit"),
    ("--clustrix-signal=KILL", "such as USR1, USR2, TERM or INT; or file"),
    ("--clustrix-keep=0", "from 1 up, or all"),
    ("--clustrix-max-restarts=-1", "a whole number"),
    ("--clustrix-max-idle=many", "a whole number from 1 up"),
    ("--clustrix-output=%x", "%j, %A, %a, %u and %% are expanded"),
    ("--clustrix-dir=", "a directory"),
    ("--clustrix-dir=/a/%j", "only %u and %% are expanded"),
    ("--clustrix-token=../x", "letters, digits"),
    ("--clustrix-keep=\033[2J", r"--clustrix-keep=\x1b[2J is not valid"),
])
@pytest.mark.parametrize("where", ["command", "script"])
def test_a_bad_value_is_refused_with_the_right_form(user, flag, form, where):
    script = user.script(f"#SBATCH {flag}\ntrue" if where == "script" else "true")
    done = user.run("sbatch", "--time=10", *[flag] * (where == "command"), script, status=1)
    assert form in done.stderr
    assert "\033" not in done.stderr
    assert "Submitted" not in done.stdout


@pytest.mark.parametrize("command", ["salloc", "srun"])
def test_only_sbatch_takes_the_flag(user, command):
    done = user.run(command, "--clustrix", "touch", "ran", status=1)
    assert "--clustrix is an option of sbatch" in done.stderr
    assert not (user.dir / "ran").exists()


def test_a_script_in_a_container_is_refused(user):
    done = user.run("sbatch", "--clustrix", "--container=/image", "--wrap=true", status=1)
    assert "Give --container to the srun commands" in done.stderr


def test_srun_inside_a_job_takes_the_bare_flag_only(user):
    job = user.submit("srun --clustrix echo fine; srun --clustrix-keep=1 touch ran")
    assert job.wait() == "FAILED"
    assert "fine\n" in job.log
    assert "belong to sbatch" in job.log
    assert not (user.dir / "ran").exists()


def assert_never_ran(job, *words):
    assert job.wait() == "FAILED"
    assert not (job.user.dir / "ran").exists()
    line = next(line for line in job.log.splitlines() if "cannot start" in line)
    for word in (f"job {job} on node {job.node}:", *words):
        assert str(word) in line


def test_an_unwritable_root_fails_the_job(user):
    user.mkdir("locked").chmod(0o500)
    job = user.submit("touch ran", "--clustrix-dir=locked")
    assert_never_ran(job, user.dir / "locked", "Permission denied", "--clustrix-dir")


@pytest.mark.needs_root
def test_a_root_that_the_node_cannot_see_fails_the_job(user):
    job = user.submit("touch ran", "--clustrix-dir=gone/jobs", "--hold")
    shutil.rmtree(user.dir / "gone")
    user.run("scontrol", "release", job)
    assert_never_ran(job, user.dir / "gone/jobs", "not visible here")
    assert not (user.dir / "gone").exists()


def test_a_node_local_root_gets_a_warning(user):
    local = user.run("sbatch", "--test-only", "--clustrix-dir=/tmp/%u-clustrix-test", "--wrap=true")
    assert f"/tmp/{user.name}-clustrix-test looks node-local" in local.stderr
    user.run("rmdir", f"/tmp/{user.name}-clustrix-test")
    if user.cluster.has("namespaces"):
        assert user.submit("true").sbatch_stderr == ""


def test_a_root_may_have_any_name(user):
    cwd = user.mkdir("100% é\n'dir'")
    job = user.submit('srun touch "$CLUSTRIX_OUT/x"', "--clustrix-dir=a%%b/",
                      f"--output={user.dir}/slurm-%j.out", cwd=cwd)
    assert job.wait() == "COMPLETED"
    assert job.dir.parent == cwd / "a%b"
    assert [entry["path"] for entry in job.result["outputs"]] == ["out/x"]


def test_a_token_runs_only_once(user):
    options = ["--clustrix-token=once", "--clustrix-dir=jobs"]
    first = user.submit("true", *options)
    assert first.wait() == "COMPLETED"
    second = user.submit("touch ran", *options)
    assert_never_ran(second, f"in use by job {first}")
    assert first.result["job"]["id"] == int(first.id)


@pytest.mark.needs_root
@pytest.mark.parametrize("need", ["required", "optional"])
def test_a_missing_or_loose_key_fails_the_job_and_drains_no_node(private_cluster, need):
    keys = PREFIX / f"etc/keys-{need}"
    shutil.rmtree(keys, ignore_errors=True)
    keys.mkdir()
    key = keys / "site.key"
    user = private_cluster(plugstack=[f"{need} {PLUGIN} key={key}"]).user()
    assert_never_ran(user.submit("touch ran"), key, "No such file", "clustrix keygen")

    shutil.copy(PREFIX / "etc/clustrix/site.key", key)
    key.chmod(0o644)
    assert_never_ran(user.submit("touch ran"), key, "mode 644")
    key.chmod(0o600)
    keys.chmod(0o777)
    assert_never_ran(user.submit("touch ran"), "others could replace", keys)
    keys.chmod(0o755)
    assert user.submit("true").wait() == "COMPLETED"
    key.write_text("junk\n")
    assert_never_ran(user.submit("touch ran"), key, "is damaged")
    assert user.sbatch("--wrap=srun true").wait() == "COMPLETED"


def test_a_bad_plugin_argument_stops_only_clustrix_jobs(private_cluster):
    user = private_cluster(plugin_args="warn=90").user()
    assert "bad argument warn=90" in user.run("sbatch", "--clustrix", "--wrap=:", status=1).stderr
    assert user.sbatch("--wrap=srun true").wait() == "COMPLETED"


@pytest.mark.main_path
def test_a_task_that_ends_before_its_shepherd_starts_has_a_record(private_cluster):
    gate = program("spank_gate", "-shared", "-fPIC")
    user = private_cluster(plugstack=[f"required {gate}", f"required {PLUGIN}"]).user()
    asked, cancelled, refused = (
        user.submit("echo the script ran", f"--export=ALL,TEST_GATE={path}")
        for path in (user.dir / "open", user.dir / "shut", "never"))
    asked.wait_for_log("at the gate").cancel("--batch", "--signal=USR1")
    cancelled.wait_for_log("at the gate").cancel()
    # The signal kills the task in Slurm 22.05 and 26.05, and is ignored in 24.11.
    kills = not (24, 11) <= user.cluster.version < (26, 5)
    asked.wait_for_log("at the gate", 2 if kills else 1)
    user.write("open", "")

    assert asked.wait() == "COMPLETED"
    assert causes(asked) == (["requested"] if kills else [])
    assert "echo the script ran" in (asked.dir / "job.sh").read_text()
    assert (cancelled.wait(), cancelled.error["outcome"]) == ("CANCELLED", "cancelled")
    assert (refused.wait(), refused.error["outcome"]) == ("FAILED", "setup_failed")
    assert "plugins were setting it up" in refused.error["message"]
    assert [job.log.count("the script ran") for job in (asked, cancelled, refused)] == [1, 0, 0]
