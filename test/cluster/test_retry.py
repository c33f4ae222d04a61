"""A retry is the same job: it gives the answer that the first run would have given."""

import json
import stat

import pytest

from harness import wait_until
from harness.client import directory, new_token, submit, wrap_command
from harness.work import ROWS, assert_right, submit_work

MENDED = "[ -e mended ] || exit 3"


def retry(user, job, *options, status=0, **run_options):
    """Retries, and waits for the end."""
    name = user.clustrix("retry", job, *options, **run_options).stdout.strip()
    user.clustrix("wait", name, status=status)
    return name


def fail(user, job):
    user.clustrix("wait", job, status=1)
    user.write("mended", "")


def answer(user, job):
    return user.clustrix("result", job).stdout


def holders(top, text):
    return [path.name for path in top.rglob("*") if path.is_file() and text in path.read_text()]


@pytest.mark.parametrize("submitter", ["sbatch", "map"])
def test_a_retry_has_the_first_runs_variables_and_directory(user, submitter):
    user.script(f"""
        [ "${{1-1}}" = 0 ] || {MENDED}
        echo "$RATE $SEED ${{EXTRA-unset}} $KRB5CCNAME ${{#KEY}} $PWD" >"$CLUSTRIX_RESULT"
    """)
    first = {"RATE": "5", "SEED": "1", "KRB5CCNAME": "old", "KEY": "hunter2"}
    if submitter == "sbatch":
        job = user.run("sbatch", "--parsable", "--clustrix", "job.sh", env=first).stdout.strip()
    else:
        job = user.clustrix("map", "-", "job.sh", input="0\n1\n", env=first).stdout.strip()
    fail(user, job)
    top = directory(user, job)
    assert holders(top, "hunter2") == [".variables"]
    assert stat.S_IMODE((top / ".variables").stat().st_mode) == 0o600
    assert "hunter2" not in user.clustrix("why", "--report", job).stdout

    assert "NOSUCH" in user.clustrix("retry", job, "--export=NOSUCH", status=2).stderr
    shell = {"RATE": "9", "SEED": "2", "EXTRA": "x", "KRB5CCNAME": "new"}
    retry(user, job, "--export=SEED", env=shell, cwd=user.home)
    assert answer(user, job).splitlines()[-1] == f"5 2 unset new 7 {user.dir}"
    wait_until(lambda: not (top / ".variables").exists())


def test_the_variables_stay_until_every_task_of_a_map_has_succeeded(user):
    user.script(MENDED + '\necho $RATE $SLURM_ARRAY_TASK_COUNT >"$CLUSTRIX_RESULT"')
    token = user.clustrix("map", "-", "job.sh", input="a\nb\nc", env={"RATE": "5"}).stdout.strip()
    fail(user, token)
    for task in (0, 2, 1):
        retry(user, f"{token}:{task}", env={"RATE": "9"})
        wait_until(lambda: str(user.dir) not in user.run("squeue", "-h", "--me", "-o%Z").stdout)
    assert answer(user, token) == "5 3\n" * 3


def test_a_retry_has_the_first_runs_umask(user):
    user.script(MENDED + '\numask >"$CLUSTRIX_RESULT"')
    job = user.run("sh", "-c", "umask 027; sbatch --parsable --clustrix job.sh").stdout.strip()
    fail(user, job)
    again = user.run("sh", "-c", f"umask 0; clustrix retry {job}").stdout.strip()
    user.clustrix("wait", again)
    assert answer(user, again) == "0027\n"


def test_a_retried_task_sees_the_shape_of_its_whole_array(user):
    array = user.submit(f"""
        [ $SLURM_ARRAY_TASK_ID != 4 ] || {MENDED}
        shape='echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT $SLURM_ARRAY_TASK_MIN \\
            $SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_STEP'
        (sh -c "$shape"; srun --export=NONE /bin/sh -c "$shape") >"$CLUSTRIX_RESULT"
    """, "--array=2-7:2")
    fail(user, array)
    assert answer(user, f"{array}_2") == "2 3 2 6 2\n" * 2
    assert answer(user, retry(user, array) + "_4") == "4 3 2 6 2\n" * 2


def test_a_task_of_a_split_map_keeps_its_index(user):
    small = wrap_command(user, "scontrol", '"$real" "$@" | sed "/^MaxArraySize/s/=.*/= 2/"')
    user.script(f"""
        [ $1 != d ] || {MENDED}
        echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT >"$CLUSTRIX_RESULT"
    """)
    token = user.clustrix("map", "-", "job.sh", input="a\nb\nc\nd\n", env=small).stdout.strip()
    fail(user, token)
    retry(user, token, env=small)
    assert answer(user, token) == "0 4\n1 4\n" * 2


def test_a_heterogeneous_job_keeps_all_its_parts(user):
    user.script(f'{MENDED}\nsrun --het-group=1 echo "$@" >"$CLUSTRIX_RESULT"')
    job = user.sbatch("--clustrix", "-n1", ":", "-n", "2", "job.sh", "-n3")
    user.clustrix("wait", job, status=1)
    retry(user, job, status=1)
    user.write("mended", "")
    assert answer(user, retry(user, job)) == "-n3\n" * 2


def test_what_is_given_for_one_task_stays_with_it(user):
    script = MENDED + '\necho %s $SLURM_MEM_PER_NODE $A $B >"$CLUSTRIX_RESULT"'
    user.script(script % "old")
    user.script(script % "new", "new.sh")
    token = user.clustrix("map", "-", "--mem=50", "job.sh", input="0\n1\n",
                          env={"A": "1", "B": "1"}).stdout.strip()
    user.clustrix("wait", token, status=1)
    retry(user, f"{token}:1", "--mem=70", "--export=A", "--script=new.sh", env={"A": "2"}, status=1)
    user.write("mended", "")
    retry(user, token, "--export=B=3")
    assert answer(user, token) == "old 50 1 3\nnew 70 2 3\n"
    assert "new" in (directory(user, f"{token}:1") / "job.sh").read_text()


def test_files_named_after_the_job_go_with_its_retry(user):
    job = submit_work(user, """
        mkdir -p run-$SLURM_JOB_ID
        $WORK 1 rows --state=run-$SLURM_JOB_ID/state >>rows-$SLURM_JOB_ID
        cp rows-$SLURM_JOB_ID "$CLUSTRIX_RESULT"
    """, "--clustrix-checkpoint=run-%j/stat*", "--clustrix-output=rows-%j", "--no-requeue")
    job.wait_for_log("is ready")
    job.cancel("--batch", "--signal=USR1")
    user.clustrix("wait", job, status=1)
    assert_right(user.job(retry(user, job)), ROWS, resumed=1)
    assert user.read(f"rows-{job}") == ROWS


def test_tasks_find_their_checkpoints_in_the_directory_of_their_first_array(user):
    array = user.submit("""
        own=run-$SLURM_ARRAY_JOB_ID/$SLURM_ARRAY_TASK_ID
        mkdir -p $own
        echo turn >>$own/$SLURM_JOB_ID.pt
        cp $own/$SLURM_JOB_ID.pt "$CLUSTRIX_RESULT"
        [ -e mended ]
    """, "--array=0-1", "--clustrix-checkpoint=run-%A/%a/%j.*")
    fail(user, array)
    retry(user, f"{array}_0")
    assert (array.dir / ".variables").exists()
    assert answer(user, retry(user, array)) == "turn\n" * 4


def test_a_token_stands_for_the_values_of_its_retry(user):
    user.script(MENDED + '\necho $A $B >"$CLUSTRIX_RESULT"')
    words = [f"--clustrix-token={new_token()}", "job.sh"]
    job = user.clustrix("submit", "--export=ALL,A=1,B=1", *words).stdout.strip()
    fail(user, job)
    assert answer(user, retry(user, job, "--export=A=2")) == "2 1\n"
    user.clustrix("submit", "--export=ALL,A=1,B=1", *words, status=2)
    user.clustrix("submit", "--export=ALL,A=2,B=1", *words)


def test_checkpoints_that_cannot_be_renamed_stop_the_retry(user):
    job = user.submit(f"touch a-$SLURM_JOB_ID.pt; {MENDED}", "--clustrix-checkpoint=*-%j.pt")
    fail(user, job)
    second = user.job(retry(user, job, status=1))
    assert f"a-{job}.pt" in second.error["message"] and "--fresh" in second.error["message"]
    retry(user, job, "--fresh")
    assert (user.dir / f"a-{job}.pt").is_file()


@pytest.mark.parametrize("goes_on", [False, True])
def test_outputs_of_a_replaced_script_are_set_aside_or_marked(user, goes_on):
    prepare = "clustrix stage prepare --" if goes_on else ""
    job = submit(user, f'{prepare} touch "$CLUSTRIX_OUT/old"; exit 3')
    user.clustrix("wait", job, status=1)
    user.script('touch "$CLUSTRIX_OUT/new"', "new.sh")
    result = user.job(retry(user, job, "--script=new.sh")).result
    if goes_on:
        assert result["reported"]["of_replaced_script"]["paths"] == [f"{job.dir}/out/old"]
    else:
        assert [output["path"] for output in result["outputs"]] == ["out/new"]
        assert (job.dir / f"retried/1.{job}/out/old").exists()


def test_a_done_file_of_an_earlier_run_stops_a_retry(user):
    job = user.submit(f"echo >>runs; touch fin; {MENDED}", "--clustrix-done=fin")
    fail(user, job)
    for options in [], ["--fresh"]:
        assert "exists already" in user.job(retry(user, job, *options, status=1)).error["message"]
    assert user.read("runs") == "\n"


def test_a_done_file_that_others_could_make_stops_the_job(user):
    first = user.submit("echo waiting; until [ -e go ]; do sleep 0.2; done; touch fin",
                        "--clustrix-done=fin")
    array = user.submit("touch ran", "--clustrix-done=all", "--array=0-1")
    first.wait_for_log("waiting")
    second = user.submit("touch ran", "--clustrix-done=./fin")
    user.clustrix("wait", array, second, status=1)
    assert "same file for other tasks" in array.task(0).error["message"]
    assert f"same file for job {first}" in second.error["message"]
    assert not (user.dir / "ran").exists()
    user.write("go", "")
    user.clustrix("wait", first)


def test_a_success_whose_outputs_were_lost_runs_again_with_fresh(user):
    job = submit(user, 'echo 55 | tee "$CLUSTRIX_OUT/sum" >"$CLUSTRIX_RESULT"')
    user.clustrix("wait", job)
    assert "intact" in user.clustrix("retry", job, "--fresh", status=2).stderr
    (job.dir / "out/sum").unlink()
    assert "--fresh" in user.clustrix("retry", job, status=2).stderr
    assert_right(user.job(retry(user, job, "--fresh")))
    assert (job.dir / f"retried/1.{job}/result.json").exists()


def test_a_damaged_checkpoint_leads_why_to_the_one_before(user):
    user.script("""
        [ "$CLUSTRIX_RESUME" ] && exec grep good "$CLUSTRIX_RESUME" >"$CLUSTRIX_RESULT"
        for state in "good 1" "good 2" damaged; do
            echo $state >"$CLUSTRIX_CHECKPOINT.tmp"
            clustrix checkpoint commit "$CLUSTRIX_CHECKPOINT.tmp"
        done
        exit 3
    """, "train")
    job = submit(user, "clustrix stage train -- ./train")
    user.clustrix("wait", job, status=1)
    assert "--from" not in user.clustrix("why", job).stdout
    retry(user, job, status=1)
    [command] = json.loads(user.clustrix("why", "--json", job).stdout)["next"]
    assert "Its newest are" in user.clustrix("retry", job, "--from=other", status=2).stderr
    user.sh(f"{command} --partition=nowhere", status=5)
    assert len(list((job.dir / "checkpoints").iterdir())) == 3
    user.clustrix("wait", user.sh(command).stdout.strip())
    assert answer(user, job) == "good 2\n"
    assert [path.read_text() for path in job.dir.glob("retried/2.*/skipped/*")] == ["damaged\n"]
