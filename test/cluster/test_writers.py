"""A save is whole when its last writer has ended."""

import pytest
from harness.counter import request_save
from harness.work import assert_resumed, assert_resumed_or_stopped, cases, submit_work

WORK = '$WORK 1 --out="$CLUSTRIX_RESULT"'
SAVES = {
    "pipe": f'{WORK} --to=/dev/stdout | slow >"$CLUSTRIX_CHECKPOINT"',
    "long_pipe": f'{WORK} --to=/dev/stdout | gzip | slow | gunzip >"$CLUSTRIX_CHECKPOINT"',
    "pipe_to_a_loop": f"""{WORK} --to=/dev/stdout |
        while read -r line; do sleep 4; echo "$line"; done >"$CLUSTRIX_CHECKPOINT"
    """,
    "pipe_from_srun": f'srun {WORK} --to=/dev/stdout | slow >"$CLUSTRIX_CHECKPOINT"',
    "pipe_in_a_task": f"""srun bash -c '{WORK} --to=/dev/stdout | slow >"$CLUSTRIX_CHECKPOINT"'""",
    "substitution": f'{WORK} --to=>(slow >"$CLUSTRIX_CHECKPOINT")',
    "fifo": f"""
        rm -f fifo; mkfifo fifo
        [ "$CLUSTRIX_RESUME" ] || slow <fifo >"$CLUSTRIX_CHECKPOINT" &
        {WORK} --to=fifo
    """,
    "popen": f"""{WORK} --through='slow >"$CLUSTRIX_CHECKPOINT"'""",
    "child": f"{WORK} --fork --slow=4",
    "child_that_opens_late": f"{WORK} --fork --late=4",
    "child_in_a_new_session": f"{WORK} --fork --setsid --slow=4",
    "child_in_a_task": f"srun {WORK} --fork --slow=4",
    "child_in_a_directory": f"{WORK} --apart --fork --slow=4",
}


@pytest.mark.parametrize("name", cases(SAVES, main_path="child"))
def test_a_save_waits_for_its_last_writer(user, name):
    job = submit_work(user, SAVES[name])
    request_save(job)
    assert_resumed(job)


@pytest.mark.parametrize("script", [
    f"{WORK} --fork --slow=600", f'{WORK} --to=/dev/stdout | slow 600 >"$CLUSTRIX_CHECKPOINT"',
    f"{WORK} --slow=600 --polite"], ids=["child", "pipe", "exits_0_on_term"])
def test_a_save_whose_writer_outlasts_the_deadline_is_not_resumed(user, script):
    job = submit_work(user, script, "--time=1", "--clustrix-warn=20s")
    assert_resumed_or_stopped(job, copies=0)
    assert "torn checkpoint" not in job.log


def test_a_checkpoint_of_many_files_is_whole_within_kill_wait(user):
    job = submit_work(user, """
        if [ "$CLUSTRIX_ATTEMPT" = 0 ]; then
            mkdir "$CLUSTRIX_CHECKPOINT"
            seq 10000 | split --lines=1 --suffix-length=4 - "$CLUSTRIX_CHECKPOINT/x"
        fi
        $WORK 1 --apart >"$CLUSTRIX_RESULT"
        find "$CLUSTRIX_RESUME" -name 'x????' -size 1 | wc -l >>"$CLUSTRIX_RESULT"
    """)
    user.run("scontrol", "requeue", job.wait_for_log("is ready"))
    assert_resumed(job, "55\n10000\n")
