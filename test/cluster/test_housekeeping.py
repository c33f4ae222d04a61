"""clustrix ls, logs, clean and keygen, and the commands that run inside a job."""

import json
import os

import pytest

from harness import PREFIX, program, wait_until
from harness.client import status, submit

GATE = "until [ -e go ]; do sleep 0.2; done"
THRICE = 'echo "out $CLUSTRIX_ATTEMPT"; echo "err $CLUSTRIX_ATTEMPT" >&2\n' \
         '[ "$CLUSTRIX_ATTEMPT" = 2 ] || exit 85'


def own_lines(text):
    return [line for line in text.splitlines() if not line.startswith("clustrix")]


def test_logs_of_one_attempt_of_all_and_as_they_come(user):
    job = submit(user, THRICE, "--hold", "--error=errors")
    user.clustrix("logs", job, status=4)
    follower = user.start("clustrix", "logs", "--follow", job)
    user.run("scontrol", "release", job)
    assert follower.stdout.readline() == "out 0\n"
    assert own_lines(follower.stdout.read()) == ["out 1", "out 2"] and follower.wait() == 0
    assert user.clustrix("logs", job).stdout == job.log
    assert own_lines(user.clustrix("logs", job, "--attempt", "1").stdout) == ["out 1"]
    assert own_lines(user.clustrix("logs", job, "--attempt=2", "--stderr").stdout) == ["err 2"]
    user.clustrix("logs", job, "--attempt=3", status=6)
    job.log_path.unlink()
    assert str(job.log_path) in user.clustrix("logs", job, status=6).stderr


def test_ls_and_clean(private_cluster):
    user = private_cluster().user()
    assert user.clustrix("ls").stdout == ""
    user.write("precious/file", "keep")
    good = submit(user, 'ln -s "$PWD/precious" "$CLUSTRIX_OUT"; ln -s "$PWD" "$CLUSTRIX_RESULT.up"')
    bad = submit(user, "exit 3", "--clustrix-dir=other")
    live = submit(user, GATE)
    queued = user.submit("true", "--hold")
    user.clustrix("wait", good, bad, status=1)
    live.wait_for_state("RUNNING")
    user.mkdir("other/not_a_job")
    dirs = [good.dir, bad.dir, live.dir]

    def listed():
        jobs = map(json.loads, user.clustrix("ls", "--json").stdout.splitlines())
        return {job["id"]: job["state"] for job in jobs}

    assert listed() == {good.id: "succeeded", bad.id: "failed", live.id: "running",
                        queued.id: "pending"}
    assert "exit 3" in user.clustrix("ls").stdout
    assert "nothing was removed" in user.clustrix("clean", status=2).stderr
    assert user.clustrix("clean", "--older-than=1h").stdout == ""
    assert user.clustrix("clean", "--succeeded", "--dry-run").stdout == f"would remove {dirs[0]}\n"
    assert "has not ended" in user.clustrix("clean", live, status=4).stderr
    assert all(path.exists() for path in dirs)
    assert user.clustrix("clean", "--succeeded").stdout == f"removed {dirs[0]}\n"
    assert user.read("precious/file") == "keep" and good.log_path.exists()
    user.clustrix("clean", "--older-than=0")
    assert [path.exists() for path in dirs] == [False, False, True]
    assert set(listed()) == {live.id, queued.id} and os.listdir(user.dir / "other") == ["not_a_job"]
    user.clustrix("verify", good, status=6)


def test_clean_keeps_what_may_be_alive(user):
    requeued = submit(user, "true")
    array = submit(user, f"[ $SLURM_ARRAY_TASK_ID = 0 ] || {GATE}", "--array=0-1")
    requeued.wait()
    user.run("scontrol", "requeuehold", requeued)
    user.clustrix("wait", array.task(0))
    user.clustrix("clean", requeued, status=4)
    user.clustrix("clean", array, status=4)
    user.clustrix("clean", array.task(0), status=2)
    assert "no Slurm" in user.clustrix("clean", array.dir, env={"PATH": f"{PREFIX}/bin"},
                                       status=5).stderr
    assert requeued.dir.exists() and (array.dir / "0").exists()
    user.write("go", "")
    top = array.dir
    user.sh(f"clustrix wait {array} && clustrix clean {array}")
    assert not top.exists()


def test_keygen_never_replaces_a_key_unasked(user):
    first = user.sh("umask 077; clustrix keygen --directory site/keys").stdout.strip()
    key = user.dir / "site/keys/site.key"
    before = key.read_bytes()
    modes = [(user.dir / path).stat().st_mode & 0o777 for path in (key, first, "site/keys/trusted")]
    assert modes == [0o600, 0o644, 0o755]
    assert "--rotate" in user.clustrix("keygen", "--directory=site/keys", status=2).stderr
    assert key.read_bytes() == before
    second = user.clustrix("keygen", "--directory=site/keys", "--rotate").stdout.strip()
    assert key.read_bytes() != before and (user.dir / first).exists()
    user.sh(f"echo text >file; minisign -S -s {key} -m file; minisign -VH -p {second} -m file")


def test_checkpoint_commit_and_latest(user):
    job = submit(user, """
        clustrix checkpoint latest && exit 1
        for n in 1 2 3; do
            mkdir "$CLUSTRIX_CHECKPOINT.tmp"; echo $n >"$CLUSTRIX_CHECKPOINT.tmp/state"
            clustrix checkpoint commit "$CLUSTRIX_CHECKPOINT.tmp" || exit
        done
        clustrix checkpoint commit absent && exit 1
        cat "$(clustrix checkpoint latest)/state" >"$CLUSTRIX_RESULT"
    """, "--clustrix-keep=2")
    user.clustrix("wait", job)
    assert user.clustrix("result", job).stdout == "3\n"
    assert sorted(os.listdir(job.dir / "checkpoints")) == [f"ckpt.{job}.r0.{n}" for n in (2, 3)]
    assert "cannot commit absent" in job.log
    assert "not inside a job" in user.clustrix("checkpoint", "latest", status=2).stderr


def test_a_stage_runs_once_and_one_that_was_warned_has_not_finished(user):
    job = submit(user, f"""
        clustrix stage fetch -- sh -c 'echo fetch >>runs'
        clustrix stage train -- {program("counter")}
        clustrix stage report -- sh -c 'echo report >>runs'
    """)
    job.wait_for_log("is ready").cancel("-b", "-s", "USR1")
    user.clustrix("wait", job)
    assert user.read("runs") == "fetch\nreport\n"
    assert job.log.count("stage fetch has finished before") == 1
    assert job.log.count("rank 0 resumed") == 1


@pytest.mark.parametrize("command, code", [("sh -c 'exit 3'", 3), ("absent", 127),
                                           ("sh -c 'kill -USR2 $$'", 140)])
def test_a_stage_that_fails_is_named_and_runs_again_on_retry(user, command, code):
    job = submit(user, f"""
        set -e
        clustrix stage one -- sh -c 'echo one >>runs'
        [ -e mended ] || clustrix stage two -- {command}
        clustrix stage two -- sh -c 'echo two >>runs'
    """)
    user.clustrix("wait", job, status=1)
    assert job.error["exit"]["code"] == code
    assert job.error["reported"]["failures"][0]["stage"] == "two"
    user.write("mended", "")
    user.clustrix("wait", user.clustrix("retry", job).stdout.strip())
    assert user.read("runs") == "one\ntwo\n"


def test_a_stage_needs_a_plain_name(user):
    job = submit(user, "clustrix stage ../up -- touch ran")
    wait_until(lambda: status(user, job)["state"] == "failed")
    assert "cannot name a stage" in job.log and not (user.dir / "ran").exists()
