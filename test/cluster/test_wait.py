"""clustrix wait, status, verify and result: following a job, and trusting only what verifies."""

import json
import os
import re
import shutil

import pytest

from harness import PREFIX, wait_until
from harness.client import directory, new_token, status, submit, wrap_command

WORK = 'echo 42 >"$CLUSTRIX_RESULT"; echo model >"$CLUSTRIX_OUT/model"'
GATE = "echo waiting; until [ -e go ]; do sleep 0.2; done"
NO_SLURM = {"PATH": f"{PREFIX}/bin"}


def finished(user, script=WORK, *options):
    job = user.submit(script, *options)
    job.wait()
    return job


def start_waiting(user, *arguments):
    """Returns once it has asked Slurm, and so has attached."""
    process = user.start("clustrix", "wait", "-v", *arguments)
    while "clustrix: job " not in (line := process.stderr.readline()):
        assert line
    return process


def test_exit_statuses_and_their_ranks(user):
    good, bad, forged = finished(user), finished(user, "exit 3"), finished(user)
    held, cancelled = user.submit("true", "--hold"), user.submit("true", "--hold")
    cancelled.cancel()
    (forged.dir / "result.json.minisig").unlink()
    for command in ["wait", "--timeout=0"], ["verify"], ["result"]:
        for job, code in (good, 0), (bad, 1), (forged, 3), (held, 4), (cancelled, 6), (99999999, 6):
            user.clustrix(*command, job, status=code)
        user.clustrix(*command, "no job", status=2)
    user.clustrix("verify", good, bad, status=1)
    user.clustrix("verify", held, bad, cancelled, status=6)
    user.clustrix("verify", cancelled, forged, held, status=3)
    assert "such as 90s" in user.clustrix("wait", good, "--timeout", "5", status=2).stderr
    user.clustrix("wait", held, "--timeout", "1s", status=4)
    assert [status(user, job)["state"] for job in (good, bad, forged, held, cancelled)] == [
        "succeeded", "failed", "lost", "pending", "lost"]
    lost = status(user, cancelled)
    assert (lost["slurm_state"], lost["signed"]) == ("CANCELLED", False)
    assert "(unsigned)" in user.clustrix("wait", cancelled, status=6).stderr


def test_each_kind_of_tampering_has_a_message_of_its_own(user):
    job, other = finished(user), finished(user)
    user.clustrix("keygen", "--directory", "stranger")

    def replace(name, old, new):
        (job.dir / name).write_text((job.dir / name).read_text().replace(old, new))

    def take_from_other():
        for name in "result.json", "result.json.minisig":
            shutil.copyfile(other.dir / name, job.dir / name)

    user.run("cp", "-a", job.dir, "intact")
    for tamper, options, reason, words in [
        (lambda: replace("result.json", "model", "other"), [], "bad_signature", "was changed"),
        (lambda: (job.dir / "result.json.minisig").unlink(), [], "unsigned", "has no signature"),
        (lambda: os.truncate(job.dir / "result.json.minisig", 90), [], "incomplete", "incomplete"),
        (lambda: None, ["--key", "stranger/trusted"], "unknown_key", "unknown key"),
        (take_from_other, [], "foreign", f"belongs to another job: {other}"),
        (lambda: replace("out/model", "model", "MODEL"), [], "changed_output", "has changed"),
        (lambda: (job.dir / "out/model").unlink(), [], "changed_output", "model is missing"),
        (lambda: replace("attempts/0/value", "42", "43"), [], "changed_output", "the value"),
    ]:
        user.clustrix("verify", job)
        tamper()
        for name in job, job.dir.name, job.dir:
            assert words in user.clustrix("verify", name, *options, status=3).stderr
        shown = json.loads(user.clustrix("verify", "--json", job, *options, status=3).stdout)
        assert (shown["state"], shown["reason"], shown["signed"]) == ("lost", reason, False)
        if "model" not in words and words != "has changed":
            assert user.clustrix("result", job, *options, status=3).stdout == ""
        user.sh(f"rm -r {job.dir}; cp -a intact {job.dir}")


def test_a_whole_directory_cannot_stand_in_for_another(user):
    job, other = finished(user, "exit 1"), finished(user)
    user.sh(f"rm -r {job.dir}; cp -a {other.dir} {job.dir}")
    for name in job, job.dir.name, job.dir:
        assert "another job" in user.clustrix("verify", name, status=3).stderr


def test_an_id_that_leads_to_another_jobs_directory_neither_removes_nor_retries_it(user):
    job, other = finished(user, "exit 1"), finished(user)
    top = job.dir
    user.sh(f"rm -r {top}; cp -a {other.dir} {top}")
    for command in "clean", "retry":
        assert "another job's" in user.clustrix(command, job, status=3).stderr
    assert (top / "result.json").exists()


def test_one_task_cannot_stand_in_for_another(user):
    array = finished(user, "exit $SLURM_ARRAY_TASK_ID", "--array=0-1")
    user.sh(f"rm -r {array.dir}/1; cp -a {array.dir}/0 {array.dir}/1")
    user.clustrix("verify", array.task(0))
    for name in array, array.task(1), f"{array.dir.name}:1", array.dir / "1":
        user.clustrix("verify", name, status=3)


def test_a_copy_verifies_with_no_slurm(user):
    good, bad, array = finished(user), finished(user, "exit 1"), finished(user, WORK, "--array=3")
    user.sh(f"cp -r {good.dir} good; cp -r {bad.dir} bad; cp -r {array.dir}/3 task")
    key = next((PREFIX / "etc/clustrix/trusted").glob("*.pub"))
    for name, code in ("good", 0), ("./bad/", 1), ("task", 0), (good, 0):
        user.clustrix("verify", name, "--key", key, env=NO_SLURM, status=code)
    assert user.clustrix("result", "good", env=NO_SLURM).stdout == "42\n"
    user.write("good/out/model", "other")
    user.clustrix("verify", "good", env=NO_SLURM, status=3)
    assert "not a work directory" in user.clustrix("verify", ".", status=6).stderr


def test_a_job_that_has_no_directory_yet_can_be_waited_for(user):
    token = new_token()
    job = user.submit(WORK, "--hold", "--array=1,5", f"--clustrix-token={token}")
    assert status(user, job)["tasks"]["pending"] == 2
    user.clustrix("path", job, status=4)
    waiters = [start_waiting(user, name) for name in (job, token, f"{job}_5", f"{token}:1")]
    user.run("scontrol", "release", job)
    assert [waiter.wait() for waiter in waiters] == [0] * 4
    assert directory(user, job.task(1).result["job"]["id"]) == job.dir / "1"
    assert "no task 2" in user.clustrix("status", f"{job}_2", status=6).stderr


def test_a_job_without_clustrix_ends_with_no_record(user):
    job = user.sbatch("--wrap=echo plain")
    assert "Slurm says COMPLETED (unsigned)" in user.clustrix("wait", job, status=6).stderr
    assert user.clustrix("logs", job).stdout == "plain\n"


def test_preferences_for_squeue_do_not_hide_a_job(user):
    job = user.submit("true", "--hold")
    env = {"SQUEUE_STATES": "RUNNING", "SQUEUE_PARTITION": "urgent", "SQUEUE_FORMAT": "%j",
           "SQUEUE_NAMES": "other", "SLURM_TIME_FORMAT": "relative"}
    assert status(user, job, env=env)["slurm_state"] == "PENDING"


@pytest.mark.preemption
def test_a_waiter_rides_out_a_preemption(private_cluster):
    user = private_cluster().user()
    job = submit(user, f'[ "$CLUSTRIX_ATTEMPT" != 0 ] || {{ {GATE}; }}; {WORK}', "-pabrupt", "-wn1")
    waiter = start_waiting(user, job)
    job.wait_for_log("waiting")
    user.sbatch("-purgent", "-wn1", "--exclusive", "--wrap=sleep 6")
    assert waiter.wait() == 0
    attempts = status(user, job)["attempts"]
    assert [(a["attempt"], a["node"], a.get("cause")) for a in attempts] == [
        (0, "n1", "preempted"), (1, "n1", None)]
    lines = user.clustrix("status", job).stdout.splitlines()
    assert re.match(rf" +{job}\.r0 +n1 .* #[#.]{{19}} +requeued: preempted$", lines[1])
    assert re.match(rf" +{job}\.r1 +n1 .* [#.]{{19}}# +success$", lines[2])


def test_an_error_record_is_not_the_end_while_slurm_will_run_the_job_again(user):
    job = finished(user, '[ "$CLUSTRIX_ATTEMPT" != 0 ]')
    user.run("scontrol", "requeuehold", job)
    assert (job.dir / "error.json").exists()
    user.clustrix("verify", job, status=4)
    waiter = start_waiting(user, job)
    user.run("scontrol", "release", job)
    assert waiter.wait() == 0


def test_a_waiter_rides_out_a_controller_that_is_down(private_cluster):
    cluster = private_cluster(conf=["MessageTimeout=2"])
    user = cluster.user()
    good, bad = finished(user), finished(user, "exit 1")
    job = user.submit("exit 7", "--hold")
    cluster.stop_controller()
    user.clustrix("verify", good.dir)
    assert "Slurm does not answer" in user.clustrix("verify", bad.dir, status=5).stderr
    assert "Unable to contact" in user.clustrix("submit", "--wrap=true", status=5).stderr
    waiter = user.start("clustrix", "wait", job)
    assert "still waiting, but cannot ask Slurm" in waiter.stderr.readline()
    cluster.start_controller()
    user.run("scontrol", "release", job)
    assert waiter.wait() == 1


def test_jobs_that_slurm_has_forgotten(private_cluster):
    user = private_cluster(conf=["MinJobAge=2"]).user()
    jobs = [submit(user, WORK), submit(user, "exit 1"), submit(user, "true", "--hold")]
    user.clustrix("cancel", jobs[2])
    wait_until(lambda: not user.cluster.queue())
    for job, code in zip(jobs, [0, 1, 6]):
        user.clustrix("wait", job, status=code)
        user.clustrix("verify", job, status=code)
    assert "no longer knows it" in status(user, jobs[2])["message"]
    user.clustrix("wait", user.clustrix("retry", jobs[2]).stdout.strip())


def test_the_accounts_speak_for_a_forgotten_job_that_left_no_record(accounting_cluster):
    user = accounting_cluster.user()
    job = submit(user, "true", "--hold", "--array=1-3")
    job.cancel()
    wait_until(lambda: "_[1-3]|CANCELLED" in user.run("sacct", "-Pj", job, "-ojobid,state").stdout)
    (group,) = status(user, job, env=wrap_command(user, "squeue", "true"))["failures"]
    assert (group["tasks"], group["slurm_state"], group["signed"]) == ("1-3", "CANCELLED", False)


def test_a_reused_id_is_not_taken_for_the_older_job(user):
    """The index is made to say what it would after Slurm's ids had wrapped around."""
    old, old_failure = finished(user), finished(user, "exit 1")
    new = user.submit("exit 9", "--hold")
    link = user.home / f".clustrix/index/test/{int(new.id) // 1000}/{new}"
    user.sh(f"mkdir -p {link.parent}; ln -s {old.dir} {link}")
    user.clustrix("verify", new, status=4)
    user.sh(f"sed -i 's/^job=.*/job={new}/' {old_failure.dir}/submission; "
            f"rm -r {old_failure.dir}/error.json*")
    user.clustrix("cancel", old_failure.dir)
    assert new.state == "PENDING"
    waiter = start_waiting(user, new)
    user.run("scontrol", "release", new)
    assert waiter.wait() == 1 and new.error["exit"]["code"] == 9
    user.clustrix("verify", old.dir.name)


def test_a_record_that_shows_late_and_in_two_pieces(user):
    job = finished(user)
    record = (job.dir / "result.json").read_bytes()
    (job.dir / "result.json").unlink()
    assert "does not show its record yet" in status(user, job)["message"]
    assert "ended with no record" in user.clustrix("wait", job, "--grace=1s", status=6).stderr
    user.write(job.dir / "result.json", record[:100])
    user.clustrix("wait", job, "--grace=1s", status=3)
    user.clustrix("wait", job, "--grace=1h", "--timeout=2s", status=4)
    waiter = start_waiting(user, job, "--grace=1h")
    with open(job.dir / "result.json", "ab") as file:
        file.write(record[100:])
    assert waiter.wait() == 0


def test_questions_to_slurm_do_not_grow_with_the_tasks(private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    user.script("true")
    few, many = (user.clustrix("map", "-", "--hold", "job.sh", input="x\n" * count).stdout.strip()
                 for count in (10, 1000))
    singles = [user.submit("true", "--hold") for _ in range(20)]

    def questions(*jobs):
        cluster.admin("sdiag", "--reset")
        user.clustrix("wait", "--timeout=7s", *jobs, status=4)
        counts = re.findall(r"REQUEST_JOB\w*INFO\w* .*count:(\d+)", cluster.admin("sdiag"))
        return sum(map(int, counts))

    # At once, and then no sooner than every 3 s. Ids take one more, to see that none was reused.
    assert 1 <= questions(few) <= 3
    assert 1 <= questions(many) <= 3
    assert 1 <= questions(*singles) <= 4


def test_a_jobs_text_never_reaches_a_terminal_raw(user):
    escape = r"\033]0;x\007\302\233"
    job = finished(user, f"printf '{escape}' | tee $CLUSTRIX_RESULT", "-J", "a\x1b[2J\x9bb")
    assert user.clustrix("result", job).stdout == "\x1b]0;x\x07\x9b"
    for command in f"result {job}", f"logs {job}", "ls", f"status --json {job}":
        shown = user.run("script", "-qec", f"clustrix {command}", "/dev/null", status=None).stdout
        assert re.search(r"\\x1b|\\u001b", shown) and not re.search("[\x1b\x07\x9b]", shown)


def test_a_value_that_cannot_be_written_out_is_an_error(user):
    done = user.sh(f"clustrix result {finished(user)} >/dev/full", status=5)
    assert "No space left" in done.stderr
