"""An output is whole when its last writer has ended."""

import textwrap

import pytest
from harness.counter import request_save
from harness.work import ROWS, assert_resumed, assert_right, assert_stopped, submit_work

# Each writes ROWS to $x, and ends before they are all there.
LATE_OUTPUTS = {
    "substitution": 'seq 10 > >(slow >"$x")',
    "tee": 'seq 10 | tee >(slow >"$x") >/dev/null',
    "two_filters": 'seq 10 > >(slow | cat >"$x")',
    "all_output": 'exec > >(slow >"$x")\nseq 10',
    "slow_to_end": 'seq 10 > >(slow 4 1 >"$x")',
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
# Each is to write into $CLUSTRIX_OUT, by a path that its command does not show.
OWN_PATHS = {
    "path_of_its_own": 'python3 post.py >post.log 2>&1 &',
    "path_from_a_module": 'export x\npython3 -m tidy &',
    "path_in_a_command": """perl -e 'sleep 60; open F, ">", "$ENV{CLUSTRIX_OUT}/table"' &""",
    "path_in_its_input": "python3 <post.py &",
    "path_in_a_here_document": "python3 - <<'END' &\nimport os, time\ntime.sleep(60)\n"
                               "open(os.environ['CLUSTRIX_OUT'] + '/table', 'w')\nEND",
    "path_in_its_settings": """echo "{\\"to\\": \\"$x\\"}" >run.json\npython3 run.py run.json &""",
    "behind_xargs": "echo 1 | xargs python3 post.py &",
    "by_make": r"printf 'all:\n\tsleep 60\n\tcp Makefile $(CLUSTRIX_OUT)\n' >Makefile; make &",
    "over_an_old_one": 'echo old >"$x"; python3 over.py "$x" &',
    "by_an_unknown_means": 'python3 table.py &',
    "later_program": '(sleep 60; python3 post.py) &',
    "program_in_a_step": 'srun python3 post.py &',
    "busy_with_the_directory": 'python3 busy.py "$CLUSTRIX_OUT" &',
    "busy_step": 'srun python3 busy.py "$CLUSTRIX_OUT" &',
}
LATE_PROGRAMS = {
    "post.py": """
        import os, pathlib, time
        out = pathlib.Path(os.environ["CLUSTRIX_OUT"])
        time.sleep(60)
        (out / "table").write_text("1")
    """,
    "settings.py": 'import os\nTABLE = os.environ["x"]',
    "tidy.py": """
        import time
        from settings import TABLE
        time.sleep(60)
        open(TABLE, "w")
    """,
    "run.py": """
        import json, sys, time
        path = json.load(open(sys.argv[1]))["to"]
        time.sleep(60)
        open(path, "w")
    """,
    "over.py": 'import sys, time\ntime.sleep(60)\nopen(sys.argv[1], "w")',
    "table.py": """
        import os, sqlite3, time
        time.sleep(60)
        sqlite3.connect(os.environ["CLUSTRIX_OUT"] + "/table").execute("create table t(x)")
    """,
    "busy.py": "sum(range(10**12))",
    "monitor.py": """
        import os, time
        while True:
            with open("sizes", "a") as log:
                print(len(os.listdir(os.environ["CLUSTRIX_OUT"])), file=log)
            time.sleep(1)
    """,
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


def write_programs(user):
    for name, text in LATE_PROGRAMS.items():
        user.write(name, textwrap.dedent(text))


def submit_writer(user, script, place):
    path, _, options = PLACES[place]
    user.mkdir("results")
    write_programs(user)
    return submit_work(user, f'x={path}\nln -s "$x" written\n{script}', *options)


@pytest.mark.parametrize("name, place", in_all_places(LATE_OUTPUTS, "substitution"))
def test_an_output_behind_a_pipe_is_waited_for(user, name, place):
    job = submit_writer(user, LATE_OUTPUTS[name], place)
    assert job.wait() == "COMPLETED"
    assert user.read("written") == ROWS
    user.clustrix("verify", job)


@pytest.mark.parametrize("name, place", in_all_places(ABANDONED_OUTPUTS, "pipeline"))
def test_an_output_that_is_still_being_written_is_a_failure(user, name, place):
    assert_stopped(submit_writer(user, ABANDONED_OUTPUTS[name], place), PLACES[place][1])


@pytest.mark.parametrize("name", OWN_PATHS)
def test_a_program_that_is_still_to_write_an_output_is_a_failure(user, name):
    assert_stopped(submit_writer(user, OWN_PATHS[name], "out"), "/out")


def test_a_relative_path_is_found_in_a_program(user):
    user.write("late.py", 'import time\ntime.sleep(60)\nopen(f"results/{1}", "w")')
    job = submit_writer(user, "python3 late.py &", "in_a_listed_directory")
    assert_stopped(job, "late.py", "results")
    assert "late.py" in user.clustrix("why", job, status=None).stdout


@pytest.mark.parametrize("background", [
    "seq 10 | slow 600 >notes", 'tail -f "$CLUSTRIX_OUT/table"', 'cd "$CLUSTRIX_OUT" && sleep 600',
    "srun sh -c 'seq 10 | slow 600 >notes'", 'while sleep 9; do du "$CLUSTRIX_OUT" >>notes; done',
    '(date >"$CLUSTRIX_OUT/began"; sleep 600; date >notes)', "python3 monitor.py",
    "python3 busy.py", "python3 post.py monitor"],
    ids=["writes_another_file", "reads_it", "is_in_its_directory", "is_a_step", "measures_it",
         "has_written_one", "is_a_program_that_measures_it", "computes",
         "is_a_mode_of_the_program"])
def test_a_process_that_writes_no_output_is_just_ended(user, background):
    write_programs(user)
    job = submit_work(user, f"""
        seq 10 >"$CLUSTRIX_OUT/table"
        {background} &
        $WORK 1 --seconds=1 >"$CLUSTRIX_RESULT"
    """)
    assert_right(job)


def test_the_scripts_own_output_is_flushed_after_a_monitor_was_watched(user):
    script = 'exec > >(gzip | gunzip >"$x")\npython3 monitor.py &\nseq 10'
    assert submit_writer(user, script, "out").wait() == "COMPLETED"
    assert user.read("written") == ROWS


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
