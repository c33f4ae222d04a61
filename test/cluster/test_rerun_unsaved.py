"""Programs outside stages that start over, or go on from a state that nobody has seen them save."""

import textwrap

import pytest
from harness.counter import request_save
from harness.work import (ROWS, assert_resumed, assert_right, assert_stopped, requeued_when_ready,
                          submit_work)

RESULT = '"$CLUSTRIX_RESULT"'
# md.py NAME finish|save|ignore: prints its rows, and appends them to NAME.rows. It keeps NAME.rst.
MD = """
    import os, signal, sys
    name, way = sys.argv[1:]
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    signal.signal(signal.SIGUSR1, print)
    done = int(open(f"{name}.rst").read()) if os.path.exists(f"{name}.rst") else 0
    rows = open(f"{name}.rows", "a" if done else "w", buffering=1)
    for row in range(done + 1, 11):
        print("step", row, flush=True)
        print("step", row, file=rows)
        if row in (4, 10) or (row == 7 and way == "save"):
            open(f"{name}.rst", "w").write(str(row))
        if row == 7 and way != "finish" and not done:
            print("it is ready", file=sys.stderr, flush=True)
            signal.sigwait([signal.SIGUSR1])
            if way == "save":
                open(f"{name}.rst", "w").write(str(row))
            sys.exit()
    print("total", 55)
"""
STEPS = "".join(f"step {row}\n" for row in range(1, 11))
WHOLE = f"{STEPS}total 55\n"


def submit_md(user, script):
    user.write("md.py", textwrap.dedent(MD))
    job = submit_work(user, script)
    request_save(job)
    return job


@pytest.mark.parametrize("between", ["", "grep -c step a.out >count"])
def test_a_finished_program_that_prints_only_its_ending_keeps_its_rows(user, between):
    job = submit_md(user, f"python3 md.py a finish >a.out; {between}\n$WORK 1; cp a.out {RESULT}")
    assert_resumed(job, WHOLE)
    assert not between or user.read("count") == "10\n"


def test_its_ending_is_there_once_if_it_had_been_interrupted_too(user):
    job = submit_md(user, f"""python3 md.py a save >a.out
        python3 md.py b save >b.out; cat a.out b.out >{RESULT}""")
    request_save(job, attempts=2)
    assert_right(job, WHOLE * 2, restarts=2)


def test_its_file_is_not_packed_again(user):
    job = submit_md(user, f"""python3 md.py a finish >a.out; gzip -f a.rows
        $WORK 1; zcat a.rows* >{RESULT}""")
    assert_resumed(job, STEPS)


@pytest.mark.parametrize("stage", ["", "clustrix stage a --"])
def test_a_program_that_had_no_time_to_save_goes_on_from_its_older_state(user, stage):
    user.write("md.py", textwrap.dedent(MD))
    job = submit_work(user, f"{stage} python3 md.py a ignore >a.out; cat a.out a.rows >{RESULT}")
    job.wait_for_log("is ready")
    user.run("scontrol", "requeue", job)
    assert_right(job, WHOLE + STEPS, restarts=1)


def test_a_list_of_what_is_left_to_do_may_shrink(user):
    user.write("left.py", "import os\n"
                          "[print(k) for k in (100, 10, 1) if not os.path.exists(str(k))]")
    job = submit_work(user, f"""python3 left.py >todo; echo $(cat todo) >>lists.log
        while read k; do [ $k = 1 ] && wait= || wait=--seconds=0
            clustrix stage s$k -- $WORK $k $wait --out=sum; mv sum $k
        done <todo; cat 100 10 1 >{RESULT}""")
    request_save(job)
    assert_resumed(job, "5500\n550\n55\n")
    assert user.read("lists.log") == "100 10 1\n1\n"


@pytest.mark.parametrize("broken", ["a", "b"])
@pytest.mark.parametrize("summary, answer", [("sort -r", "3\n2\n1\n"), ("wc -l", "3\n")])
def test_a_summary_of_half_a_turn_is_taken_out(user, broken, summary, answer):
    user.write("rows.sh", "echo 1; echo 2; [ ! -e $1.broken ] && echo 3")
    user.write(f"{broken}.broken", "")
    job = user.submit(f"""set -eo pipefail
        for k in a b; do sh rows.sh $k | {summary} >>all; done; cp all {RESULT}""")
    user.clustrix("wait", job, status=1)
    user.run("rm", f"{broken}.broken")
    assert_right(user.job(user.clustrix("retry", job).stdout), answer * 2)


def test_rows_that_were_sorted_in_place_are_not_appended_again(user):
    job = user.submit(f"""set -e; seq 10 | tac >$$; cat $$ >>all; sort -n -o all all
        test -e mended; cp all {RESULT}""")
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    assert_right(user.job(user.clustrix("retry", job).stdout), ROWS)


def test_a_finished_program_with_a_state_of_its_own_gets_its_removed_files_back(user):
    job = submit_md(user, f"""rm -f *.rows a.txt; python3 md.py a finish >a.txt
        python3 md.py b save >b.txt; python3 md.py c save >c.txt; cat a.txt a.rows >{RESULT}""")
    request_save(job, attempts=2)
    assert_right(job, WHOLE + STEPS, restarts=2)


# slow.py K: prints two rows. For K = 2 it never comes to the second one in the first attempt.
SLOW = """import os, sys, time
print(sys.argv[1], "a", flush=True)
if sys.argv[1] == "2" and os.environ["CLUSTRIX_ATTEMPT"] == "0":
    print("it is ready", file=sys.stderr, flush=True)
    time.sleep(600)
print(sys.argv[1], "b")
"""


def requeued(user, turn, start="", end="all"):
    user.write("slow.py", SLOW)
    return requeued_when_ready(
        user, f"{start}\nfor k in 1 2 3; do {turn}; done; zcat -f {end} >{RESULT}")


@pytest.mark.parametrize("turn", [
    "[ -d $k ] && continue; mkdir $k; x=$(python3 slow.py $k); echo $x >>all",
    "[ -e $k ] || python3 slow.py $k | gzip >$k; touch all",
])
def test_a_script_that_skips_the_program_that_was_running_is_stopped(user, turn):
    assert_stopped(requeued(user, turn), "without running", restarts=1)


def test_so_is_one_that_edits_a_file_again(user):
    user.write("all", "0\n")
    job = requeued(user, "python3 slow.py $k; sed -i s/$/$k/ all")
    assert_stopped(job, "all for the second time", restarts=1)
    assert user.read("all") == "01\n"


def test_and_one_that_loses_the_row_of_a_turn_that_it_skips(user):
    job = requeued(user, "[ -e $k.done ] && continue; python3 slow.py $k; echo $k >>all\n"
                         "touch $k.done", start="echo turn >all")
    assert_stopped(job, "has emptied", "all, and then left out", restarts=1)


@pytest.mark.parametrize("turn, start", [
    ("python3 slow.py $k | sort >>all", ""),
    ("python3 slow.py $k | cat >>all", ""),
    ("[ -e $k.done ] && continue; python3 slow.py $k >$k; cat $k >>all; touch $k.done", ""),
    ("sed -i s/.*/$k/ in; python3 slow.py $(cat in) >>all", "echo 0 >in"),
    ("t=$(mktemp); python3 slow.py $k $t >$t; cat $t >>all", ": >all"),
    ("clustrix stage s$k -- python3 slow.py $k | gzip >>all", ""),
    ("clustrix stage s$k -- python3 slow.py $k | sort >>all", ""),
])
def test_sound_scripts_with_no_save_give_each_row_once(user, turn, start):
    rows = "".join(f"{k} a\n{k} b\n" for k in (1, 2, 3))
    assert_right(requeued(user, turn, start), rows, restarts=1)


# With the last, time passes between the start of the program's process and that of the program.
@pytest.mark.parametrize("words", ["", "$k", "</dev/null$(sleep 0.1)"])
def test_a_turn_that_would_take_a_later_ones_own_state_is_stopped(user, words):
    turn_aware = MD.replace("name, way = sys.argv[1:]",
                            'name, way = "run", "save" if os.environ["K"] == "2" else "finish"')
    user.write("md.py", textwrap.dedent(turn_aware))
    job = submit_work(user, f"""for k in 1 2; do
        K=$k python3 md.py {words} >$k.out; rm run.rst; done""")
    request_save(job)
    assert_stopped(job, "An earlier turn", restarts=1)


def test_a_row_from_several_commands_is_there_once(user):
    job = requeued(user, "python3 slow.py $k | tr -d '\\n' >o; printf $k, >>all; cat o >>all\n"
                         "echo >>all")
    assert_right(job, "1,1 a1 b\n2,2 a2 b\n3,3 a3 b\n", restarts=1)


def test_a_count_of_inputs_that_have_been_moved_away_stops_the_job(user):
    user.sh("mkdir in; touch in/1.dat in/2.dat in/3.dat")
    job = requeued(user, "python3 slow.py $k; rm -f in/$k.dat; echo $n >all",
                   start="n=$(ls in/*.dat | wc -l)")
    assert_stopped(job, "counts files", "1.dat", restarts=1)


def test_a_pattern_does_not_take_a_stages_half_written_output(user):
    user.write("slow.py", SLOW)
    user.sh("mkdir in; touch in/part1 in/part2")
    job = user.submit(f"""cd in; for f in part*; do
            clustrix stage $f -- sh -c "python3 ../slow.py ${{f#part}} >$f.out"
        done; ls >{RESULT}""")
    job.wait_for_log("is ready")
    user.run("scontrol", "requeue", job)
    assert_right(job, "part1\npart1.out\npart2\npart2.out\n", restarts=1)


def test_a_retry_is_stopped_for_a_second_edit_although_no_program_had_failed(user):
    user.write("all", "0\n")
    job = user.submit("sed -i s/$/1/ all; [ -e mended ]")
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    assert_stopped(user.job(user.clustrix("retry", job).stdout), "all for the second time")
    assert user.read("all") == "01\n"
