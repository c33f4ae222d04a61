"""A save or an output is whole when its last writer has ended."""

import pytest
from harness.counter import request_save
from harness.work import (ROWS, assert_resumed, assert_resumed_or_stopped,
                          assert_right, assert_stopped, cases, submit_work)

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

# Each writes ROWS to $x, and ends before they are all there.
LATE_OUTPUTS = {
    "substitution": 'seq 10 > >(slow >"$x")',
    "tee": 'seq 10 | tee >(slow >"$x") >/dev/null',
    "two_filters": 'seq 10 > >(slow | cat >"$x")',
    "all_output": 'exec > >(slow >"$x")\nseq 10',
    "from_srun": 'srun seq 10 > >(slow >"$x")',
    "forked_child": """perl -e 'exit if fork; $| = 1; sleep 1, print "$_\\n" for 1..10' >"$x" """,
}
ABANDONED_OUTPUTS = {
    "background": 'seq 10 >rows\nslow 60 <rows >"$x" &',
    "pipeline": 'seq 10 | slow 60 >"$x" &\nuntil [ -s "$x" ]; do sleep 0.2; done',
    "loop": 'for i in $(seq 10); do echo $i; sleep 6; done >"$x" &\n'
            'until [ -s "$x" ]; do sleep 0.2; done',
    "daemon": '(seq 10 | setsid nohup slow 60 >"$x" &)\nuntil [ -s "$x" ]; do sleep 0.2; done',
    "later": '(sleep 60; seq 10 >"$x") &',
    "now_and_then": 'for i in $(seq 10); do echo $i >>"$x"; sleep 30; done &\nsleep 1',
    "copied_later": 'keep() { sleep 60; cp rows "$x"; }\nseq 10 >rows\nkeep &',
    "in_a_nested_script": """echo "sleep 1; (sleep 60; seq 10 >$x) &" >inner\nsh inner""",
    "after_a_script": '(slow 60 <job.sh >notes; seq 10 >"$x") &',
    "by_another_script": """echo "sleep 60; seq 10 >$x" >post\nbash post &""",
    "opened_later": '$WORK 1 --out="$x" &',
    "step": """srun sh -c "seq 10 | slow 60 >$x" &\nuntil [ -s "$x" ]; do sleep 0.2; done""",
}
# Name: the value of $x, what a message calls it, options.
PLACES = {
    "out": ("$CLUSTRIX_OUT/table", "out/table", []),
    "listed": ("model", "model", ["--clustrix-output=model"]),
    "in_a_listed_directory": ("results/table", "results/table", ["--clustrix-output=results"]),
    "value": ("$CLUSTRIX_RESULT", "$CLUSTRIX_RESULT", []),
}


def in_all_places(table, first):
    return [(name, "out") for name in table] + [(first, place) for place in list(PLACES)[1:]]


def submit_writer(user, script, place):
    path, _, options = PLACES[place]
    user.mkdir("results")
    return submit_work(user, f'x={path}\nln -s "$x" written\n{script}', *options)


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


@pytest.mark.parametrize("name, place", in_all_places(LATE_OUTPUTS, "substitution"))
def test_an_output_behind_a_pipe_is_waited_for(user, name, place):
    job = submit_writer(user, LATE_OUTPUTS[name], place)
    assert job.wait() == "COMPLETED"
    assert user.read("written") == ROWS
    user.clustrix("verify", job)


@pytest.mark.parametrize("name, place", in_all_places(ABANDONED_OUTPUTS, "pipeline"))
def test_an_output_that_is_still_being_written_is_a_failure(user, name, place):
    assert_stopped(submit_writer(user, ABANDONED_OUTPUTS[name], place), PLACES[place][1])


@pytest.mark.parametrize("background", [
    "seq 10 | slow 600 >notes", 'tail -f "$CLUSTRIX_OUT/table"', 'cd "$CLUSTRIX_OUT" && sleep 600',
    "srun sh -c 'seq 10 | slow 600 >notes'", 'while sleep 9; do du "$CLUSTRIX_OUT" >>notes; done',
    '(date >"$CLUSTRIX_OUT/began"; sleep 600; date >notes)'],
    ids=["writes_another_file", "reads_it", "is_in_its_directory", "is_a_step", "measures_it",
         "has_written_one"])
def test_a_process_that_writes_no_output_is_just_ended(user, background):
    job = submit_work(user, f"""
        seq 10 >"$CLUSTRIX_OUT/table"
        {background} &
        $WORK 1 --seconds=1 >"$CLUSTRIX_RESULT"
    """)
    assert_right(job)


@pytest.mark.parametrize("script, options, named", [
    ("true", ["--clustrix-output=model"], "model"),
    ("touch first", ["--clustrix-output=first", "--clustrix-output=run/second"], "run/second"),
    ("touch model; mv model elsewhere", ["--clustrix-output=model"], "model"),
    ('echo 55 >sum; ln -s "$PWD/sum" "$CLUSTRIX_RESULT"', [], "$CLUSTRIX_RESULT"),
    ('ln -s nowhere "$CLUSTRIX_RESULT"', [], "$CLUSTRIX_RESULT"),
    ('mkdir "$CLUSTRIX_RESULT"', [], "$CLUSTRIX_RESULT"),
], ids=["never_written", "one_of_two", "moved", "link", "dangling_link", "directory"])
def test_an_output_or_value_that_cannot_be_signed_is_a_failure(user, script, options, named):
    assert_stopped(submit_work(user, script, *options), named)


def test_an_output_need_not_exist_before_the_last_attempt(user):
    job = submit_work(user, '$WORK 1 --out=model\ncp model "$CLUSTRIX_RESULT"',
                      "--clustrix-output=model")
    request_save(job)
    assert_resumed(job)
