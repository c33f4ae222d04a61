"""A token stands for one piece of work, and its directory never costs the user a file."""

import os

from harness.client import new_token, submit

SEED = 'echo "$SEED" >"$CLUSTRIX_RESULT"'


def names(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def test_a_token_is_refused_for_other_exports_or_another_directory(user):
    command = ["submit", f"--clustrix-token={new_token()}"]
    script = user.script(f"#SBATCH --export=ALL,SEED\n{SEED}")
    user.env["SEED"] = "hunter1"
    job = user.job(user.clustrix(*command, script).stdout)
    user.clustrix("wait", job)
    user.mkdir("elsewhere")
    user.write("variables", "RATE=5\0")

    def refusal(*options, **run_options):
        said = user.clustrix(*command, *options, script, status=2, **run_options).stderr
        assert "hunter" not in said
        return said

    assert "value of SEED" in refusal("--export=ALL,SEED=hunter2")
    assert "value of SEED" in refusal(env={"SEED": "hunter2"})
    assert "value of SEED" in refusal(env={"SBATCH_EXPORT": "ALL,SEED=hunter2"})
    assert "value of RATE" in refusal("--export-file=variables")
    assert f"submitted from {user.dir}" in refusal(cwd="elsewhere")
    assert "another directory" in refusal("-D", "elsewhere")
    (user.dir / "link").symlink_to(".")
    again = user.clustrix(*command, "--time=9", script, cwd="link", env={"SSH_TTY": "/dev/pts/9"})
    assert again.stdout == f"{job}\n"
    assert user.clustrix("result", job).stdout == "hunter1\n"
    assert "hunter" not in user.read(job.dir / "result.json") + user.read(job.dir / ".request")


def test_the_token_of_a_plain_sbatch_knows_its_exports(user):
    options = [f"--clustrix-token={new_token()}", "--export=SEED"]
    job = user.submit(SEED, *options, env={"SEED": "1"})
    job.wait()
    user.clustrix("submit", *options, "job.sh", env={"SEED": "2"}, status=2)
    assert user.clustrix("submit", *options, "job.sh", env={"SEED": "1"}).stdout == f"{job}\n"


def test_a_token_follows_what_a_retry_changes_on_purpose(user):
    token = new_token()
    script = user.script("exit 1")
    command = ["submit", f"--clustrix-token={token}", "--array=0", "--export=ALL,SEED", script]
    job = user.job(user.clustrix(*command, env={"SEED": "1"}).stdout)
    user.clustrix("wait", job, status=1)
    user.clustrix("retry", job, "--export=SEED=2")
    user.clustrix(*command, env={"SEED": "1"}, status=2)
    user.clustrix(*command, env={"SEED": "2"})
    user.clustrix("wait", job, status=1)
    user.clustrix("retry", f"{token}:0", "--hold", f"--chdir={user.home}")
    assert "retried task" in user.clustrix(*command, env={"SEED": "2"}, status=2).stderr


def test_a_directory_with_other_content_is_never_taken(user):
    options = ["--clustrix-dir=proj", "--clustrix-token=s18"]
    held = user.submit("touch ran", "--hold", "--array=0-1", *options)
    for name in "result.json", "submission":
        user.write(f"proj/s18/{name}", "mine")
    user.run("scontrol", "release", held)
    for command, status in (["sbatch"], 1), (["clustrix", "submit"], 2):
        said = user.run(*command, *options, "job.sh", status=status).stderr
        assert "proj/s18 is not a job's work directory, and already holds result.json" in said
    for task in held.task(0), held.task(1):
        assert task.wait() == "FAILED" and "already holds result.json" in task.log
    user.clustrix("clean", user.dir / "proj/s18", status=None)
    assert names(user.dir / "proj/s18") == ["result.json", "submission"]
    assert user.read("proj/s18/result.json") == "mine" and not (user.dir / "ran").exists()


def test_tasks_that_start_together_share_an_empty_directory(user):
    top = user.mkdir("proj/s18")
    job = user.submit('[ $SLURM_ARRAY_TASK_ID != 3 ] || touch "$CLUSTRIX_DIR/model.bin"',
                      "--array=0-7", "--clustrix-dir=proj", "--clustrix-token=s18")
    user.clustrix("wait", job)
    assert f"would keep {top}/3/model.bin" in user.clustrix("clean", "--dry-run", job).stdout
    assert f"kept {top}/3/model.bin" in user.clustrix("clean", job).stdout
    assert names(top) == ["3", "3/model.bin"]
    user.clustrix("verify", job, status=6)


def test_clean_spares_what_was_there_before_the_job(user):
    """The job's files are moved in among the user's, as earlier releases put them there."""
    job = user.submit("true", "--clustrix-dir=proj", "--clustrix-token=s18")
    theirs = ["data.csv", "files/a", "job.sh", "out/table"]
    for name in theirs:
        user.write(f"mine/{name}", "mine")
    job.wait()
    user.sh("cp -an proj/s18/* mine; rm -r proj/s18; mv mine proj/s18; clustrix clean proj/s18")
    assert names(user.dir / "proj/s18") == sorted([*theirs, "files", "out"])


def test_clean_removes_all_that_a_retried_job_has_made(user):
    job = submit(user, """
        clustrix stage a -- seq 3 >a
        echo x | tee "$CLUSTRIX_OUT/x" >"$CLUSTRIX_CHECKPOINT.1"
        exit 1
    """, "--clustrix-dir=jobs", "--array=0")
    user.clustrix("wait", job, status=1)
    user.clustrix("retry", job, "--fresh", f"--script={user.script('exit 2', 'new.sh')}")
    user.clustrix("wait", job, status=1)
    user.clustrix("clean", job)
    assert os.listdir(user.dir / "jobs") == []
