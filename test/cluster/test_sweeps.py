"""clustrix map, and retry."""

import json
import re

import pytest

from harness import wait_until
from harness.client import directory, new_token, status, submit, wrap_command

ECHO = 'printf "%s\\n" "$*" | tee -a runs >"$CLUSTRIX_RESULT"'
LINES = ["plain", " two  words ", "$(touch pwned); `x` *", "--help", "naïve 数据 🙂", "a\tb"]


def numbers(count):
    return "".join(f"{n}\n" for n in range(count))


def start_map(user, script, inputs, *options, **run_options):
    user.write("inputs.txt", inputs)
    user.script(script)
    return user.clustrix("map", "inputs.txt", *options, "job.sh", **run_options).stdout.strip()


def ran(user):
    return sorted(map(int, user.read("runs").split()))


def test_each_line_is_one_task_and_stays_data(user):
    untidy = "\ufeff" + "\r\n\r\n \r\n".join(LINES)
    token = start_map(user, ECHO, untidy.encode("utf-16-le"))
    assert "6 tasks: 6 succeeded" in user.clustrix("wait", token).stdout
    assert user.clustrix("result", token).stdout.split("\n")[:-1] == LINES
    assert user.clustrix("result", f"{token}:2").stdout == LINES[2] + "\n"
    record = json.loads((directory(user, f"{token}:4") / "result.json").read_text())
    assert record["reported"]["input"] == status(user, f"{token}:4")["input"] == LINES[4]
    assert not (user.dir / "pwned").exists()
    assert "no task 6" in user.clustrix("status", f"{token}:6", status=6).stderr
    assert f"such as {token}:0" in user.clustrix("logs", token, status=2).stderr


def test_a_script_gets_its_input_first_and_a_program_last(user):
    user.script(ECHO)
    for words, expected in (["job.sh", "arg"], "in arg\n"), (["--", "./job.sh", "arg"], "arg in\n"):
        token = user.clustrix("map", "-", *words, input="in").stdout.strip()
        user.clustrix("wait", token)
        assert user.clustrix("result", token).stdout == expected


def test_spaces_at_the_end_of_a_line_get_a_warning(user):
    done = user.clustrix("map", "-", "--dry-run", "--wrap=true", input="a\nb \nc\t\n")
    assert "2 of the lines" in done.stderr and "The first is 'b '" in done.stderr


@pytest.mark.parametrize("words, says", [
    (["empty"], "it is empty"),
    (["/bin/true"], "not a text file"),
    (["/dev/zero"], "not a text file"),
    (["huge"], "larger than 256 MiB"),
    (["."], "Is a directory"),
    (["absent"], "No such file"),
    (["good", "--array=1-3"], "makes its own arrays"),
    (["good", "--max-running=few"], "whole number"),
])
def test_bad_inputs_are_refused_before_anything_is_submitted(user, words, says):
    user.script("true")
    user.write("empty", "\n \n")
    user.write("good", "a\n")
    user.sh("yes | head -c 100000 >huge; truncate -s 1G huge")
    assert says in user.clustrix("map", *words, "--clustrix-dir=root", "job.sh", status=2).stderr
    assert not list(user.dir.glob("root/*"))


def test_a_map_is_split_and_survives_an_sbatch_that_times_out(private_cluster):
    user = private_cluster(conf=["MaxArraySize=11"]).user()
    env = wrap_command(user, "sbatch", """
        [[ $* == *--clustrix-map=11* ]] || exec "$real" "$@"
        "$real" "$@" >/dev/null
        echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv" >&2; exit 1
    """)
    token = start_map(user, ECHO, numbers(35), env=env)
    user.clustrix("wait", token)
    assert ran(user) == list(range(35))
    assert user.clustrix("result", token).stdout == numbers(35)
    arrays = sorted({int(entry.array_id) for entry in user.cluster.queue()})
    assert len(arrays) == 4
    assert user.clustrix("result", f"{arrays[2]}_3").stdout == "25\n"
    assert user.clustrix("map", "--dry-run", "inputs.txt", "job.sh").stdout.count("\n") == 4


def test_max_running_holds_across_arrays(private_cluster):
    user = private_cluster(conf=["MaxArraySize=4"]).user()
    user.mkdir("now")
    token = start_map(user, 'touch now/$1; sleep 1; ls now | wc -l >>runs; rm now/$1', numbers(9),
                      "--max-running", "2")
    user.clustrix("wait", token)
    assert len(ran(user)) == 9 and max(ran(user)) <= 2


def test_a_full_queue_takes_what_fits_and_retry_submits_the_rest(private_cluster):
    cluster = private_cluster(accounting=True)
    cluster.admin("sacctmgr", "-i", "modify", "user", "alice", "set", "MaxSubmitJobs=7")
    wait_until(lambda: "MaxSubmitJobs=7" in cluster.admin("scontrol", "show", "assoc_mgr"))
    user = cluster.user()
    user.write("inputs.txt", numbers(12))
    user.script("until [ -e go ]; do sleep 0.2; done; " + ECHO)
    done = user.clustrix("map", "inputs.txt", "job.sh", status=5)
    token = done.stdout.strip()
    assert "5 of 12 tasks were not submitted (7-11), because the queue is full" in done.stderr
    assert f"clustrix retry {token}" in done.stderr
    assert status(user, token)["failures"][0]["reason"] == "not_submitted"
    user.write("go", "")
    user.clustrix("wait", token, status=6)
    wait_until(lambda: {entry.state for entry in cluster.queue()} == {"COMPLETED"})
    assert user.clustrix("retry", token).stdout == token + "\n"
    user.clustrix("wait", token)
    assert ran(user) == list(range(12))


def test_max_running_holds_when_the_same_token_submits_the_rest(user):
    full = wrap_command(user, "sbatch", """
        [[ $* == *--clustrix-show* || $* == *--array=0-1%1* ]] && exec "$real" "$@"
        echo "sbatch: error: AssocMaxSubmitJobLimit" >&2; exit 1
    """)
    options = ["--hold", "--max-running=1", f"--clustrix-token={new_token()}"]
    token = start_map(user, "true", numbers(4), *options, env=full, status=5)
    first = status(user, token)["id"]
    assert start_map(user, "true", numbers(4), *options) == token
    rest = status(user, token)["id"]
    assert f"afterany:{first}" in user.run("squeue", "-hj", rest, "-o%E").stdout


def test_a_controller_with_no_room_does_not_hold_up_the_submitter(private_cluster):
    user = private_cluster(conf=["MaxJobCount=8", "MaxArraySize=8"]).user()
    user.write("inputs.txt", numbers(20))
    done = user.clustrix("map", "inputs.txt", "--hold", "--wrap=true", status=5)
    tasks = status(user, done.stdout.strip())["tasks"]
    assert 0 < tasks["pending"] == len(user.cluster.queue()) == 20 - tasks["lost"]
    assert f"{tasks['lost']} of 20 tasks were not submitted" in done.stderr


def test_failures_are_grouped_and_only_they_are_retried(user):
    token = start_map(user, f"""
        [ -e mended ] || case $1 in 1|2|5) exit 3 ;; 6) kill -SEGV $$ ;; esac
        {ECHO}
    """, numbers(8))
    waited = user.clustrix("wait", token, status=1)
    assert "3 failed (exit 3): tasks 1-2,5" in waited.stderr
    shown = status(user, token)
    assert shown["tasks"] == dict(total=8, pending=0, running=0, succeeded=4, failed=4, lost=0)
    assert [(group["count"], group["tasks"], group["input"], group["exit"]["signal"])
            for group in shown["failures"]] == [(3, "1-2,5", "1", 0), (1, "6", "6", 11)]
    assert user.clustrix("result", token, status=1).stdout == ""
    user.write("mended", "")
    assert user.clustrix("retry", f"{token}:6").stdout == f"{token}:6\n"
    assert "submitted 3 of 8 tasks" in user.clustrix("retry", token).stderr
    user.clustrix("wait", token)
    user.clustrix("verify", token)
    assert ran(user) == list(range(8))
    assert "nothing to retry" in user.clustrix("retry", token, status=2).stderr


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(user):
    token = start_map(user, 'until [ $1 = 0 -o -e go ]; do sleep 0.2; done', numbers(2))
    user.clustrix("wait", f"{token}:0")
    plain = user.clustrix("wait", token, "--timeout=3s", status=4).stderr
    assert "clustrix: 1 of 2 ended" in plain and "\x1b" not in plain
    drawn = user.run("script", "-qec", f"clustrix wait {token} --timeout=3s", "/dev/null",
                     env={"TERM": "xterm"}, status=4).stdout
    assert re.search(r"\[#{12}-{12}\] 1 of 2 ended", drawn)


def test_cancel_takes_one_task_or_all(private_cluster):
    user = private_cluster(conf=["MaxArraySize=3"]).user()
    token = start_map(user, "echo $1 >>runs; sleep 600", numbers(5))
    wait_until(lambda: len(ran(user)) == 5)
    user.clustrix("cancel", f"{token}:3")
    user.clustrix("wait", f"{token}:3", status=1)
    assert status(user, token)["tasks"]["running"] == 4
    user.clustrix("cancel", token)
    user.clustrix("wait", token, status=1)
    assert status(user, token)["failures"][0]["outcome"] == "cancelled"
    user.clustrix("cancel", token)


RESUMING = """
    echo "from $(cat "${CLUSTRIX_RESUME:-/dev/null}") with $1 in $SLURM_MEM_PER_NODE" >>runs
    echo "$SLURM_JOB_ID" >"$CLUSTRIX_CHECKPOINT.1"
    [ -e mended ]
"""


@pytest.mark.parametrize("submitter", ["sbatch", "clustrix"])
def test_retry_goes_on_from_the_checkpoint_with_the_saved_options(user, submitter):
    user.script(RESUMING, "train.sh")
    words = ["-t", "7", "--mem-per-cpu", "50", "train.sh", "a b"]
    first = (user.sbatch("--clustrix", *words) if submitter == "sbatch"
             else user.job(user.clustrix("submit", *words).stdout))
    user.clustrix("wait", first, status=1)
    user.script("exit 99", "train.sh")
    user.write("mended", "")
    second = user.job(user.clustrix("retry", first, "--mem=60", cwd=user.home).stdout)
    user.clustrix("wait", first)
    user.clustrix("verify", second)
    assert user.read("runs").splitlines()[1] == f"from {first} with a b in 60"
    assert second.dir == first.dir and second.result["job"]["id"] == int(second.id)
    assert (second.show()["JobName"], second.show()["TimeLimit"]) == ("train.sh", "00:07:00")
    assert [a["job"] for a in status(user, second)["attempts"]] == [int(first.id), int(second.id)]


def test_retry_with_another_script_and_from_the_start(user):
    first = submit(user, RESUMING)
    user.clustrix("wait", first, status=1)
    user.script('echo "new ${CLUSTRIX_RESUME-}" >"$CLUSTRIX_RESULT"', "new.sh")
    user.clustrix("retry", first, "--fresh", "--script", "new.sh")
    user.clustrix("wait", first)
    assert user.clustrix("result", first).stdout == "new \n"
    assert (first.dir / f"retried/1.{first}/checkpoints/ckpt.{first}.r0.1").exists()
    assert "mended" in (first.dir / "job.sh.1").read_text()


def test_a_refused_retry_changes_nothing(user):
    job = submit(user, RESUMING)
    user.clustrix("wait", job, status=1)
    user.script("true", "new.sh")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in job.dir.rglob("*")}

    before = contents()
    done = user.clustrix("retry", job, "--fresh", "--script=new.sh", "-pnowhere", status=5)
    assert "Invalid partition" in done.stderr and contents() == before
    user.clustrix("verify", job, status=1)
    user.clustrix("retry", job, "--clustrix-dir=other", status=2)


def test_a_live_job_is_not_retried_and_a_failed_one_only_once(user):
    token = new_token()
    submit(user, "echo 1 >>runs; [ -e again ] && sleep 600", f"--clustrix-token={token}")
    user.clustrix("wait", token, status=1)
    user.write("again", "")
    retries = [user.start("clustrix", "retry", token) for _ in range(3)]
    assert sorted(retry.wait() for retry in retries) == [0, 4, 4]
    assert len(user.cluster.own_jobs()) == 2


def test_retry_of_a_plain_array_keeps_indices_and_checkpoints(user):
    array = user.submit("""
        echo $SLURM_ARRAY_TASK_ID >>runs
        [ $SLURM_ARRAY_TASK_ID = 20 -o "$CLUSTRIX_RESUME" ] && exit
        touch "$CLUSTRIX_CHECKPOINT"; exit 85
    """, "--array=10-30:10%2", "--clustrix-max-restarts=0")
    user.clustrix("wait", array, status=1)
    second = user.clustrix("retry", array).stdout.strip()
    user.clustrix("wait", second)
    assert ran(user) == [10, 10, 20, 30, 30]
    assert user.job(f"{second}_30").show()["ArrayTaskThrottle"] == "2"


def test_the_own_id_of_a_retried_task_still_leads_to_that_task(user):
    array = user.submit("[ $SLURM_ARRAY_TASK_ID = 1 -o -e mended ]", "--array=0-1")
    user.clustrix("wait", array, status=1)
    top, old_id = array.dir, array.task(0).error["job"]["id"]
    assert str(old_id) != array.id
    user.write("mended", "")
    user.clustrix("wait", user.clustrix("retry", array).stdout.strip())
    forgotten = wrap_command(user, "squeue", "true")
    assert user.clustrix("path", old_id, env=forgotten).stdout == f"{top}/0\n"
    user.clustrix("verify", old_id, env=forgotten)
    assert "is one task" in user.clustrix("clean", old_id, env=forgotten, status=2).stderr
