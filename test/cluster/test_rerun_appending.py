"""Ways to append to a file, in which a rerun must neither lose a row nor add one."""

import pytest
from harness.counter import request_save
from harness.work import (ROWS, assert_resumed, assert_right, assert_stopped, interrupted,
                          requeued_when_ready, submit_work)

RESULT = '"$CLUSTRIX_RESULT"'
# It takes no argument, so that its words are the same in each turn. In the fourth, it is ended.
STEP = """echo >>steps.log
    [ $CLUSTRIX_ATTEMPT$(wc -l <steps.log) != 04 ] || { echo it is ready; exec sleep 600; }"""


def requeued(user, turn):
    user.write("step.sh", STEP)
    return requeued_when_ready(
        user, f"for k in 1 2 3 4 5 6; do {turn}; done; touch rows; cp rows {RESULT}")


@pytest.mark.parametrize("turn", [
    "[ -e out$k ] && continue; sh step.sh; echo $((k % 2)) >out$k; echo $((k % 2)) >>rows",
    "[ -e out$k ] && continue; sh step.sh; echo $((k % 2)) >out$k; cat out$k >>rows",
    "grep -qsx $k list && continue; sh step.sh; echo $((k % 2)) >>rows; echo $k >>list",
    "[ -e none$k ] && continue; mkdir -p run; sh step.sh $k; echo $((k % 2)) >>rows",
])
def test_a_loop_that_may_skip_turns_has_a_row_for_each_although_they_are_alike(user, turn):
    assert_right(requeued(user, turn), "1\n0\n" * 3, restarts=1)


def test_a_running_sum_stays_as_it_first_was(user):
    job = requeued(user, """sh step.sh; echo $k >>terms
        echo $k $(awk '{ sum += $1 } END { print sum }' terms) >>rows""")
    assert_right(job, "1 1\n2 3\n3 6\n4 10\n5 15\n6 21\n", restarts=1)


@pytest.mark.parametrize("script, answer", [
    ("clustrix stage a -- sh -c 'echo head >>rows; $WORK 1 rows >>rows; true'", "head\n" + ROWS),
    ("clustrix stage a -- sh -c 'echo head >>rows; $WORK 1; true'", "head\n"),
    ("""for k in 1 2; do clustrix stage s$k -- sh -c "[ $k = 1 ] || $WORK 1"
        if [ -s rows ]; then echo , >>rows; fi; echo $k >>rows; done""", "1\n,\n2\n"),
])
def test_a_header_or_a_separator_is_there_once(user, script, answer):
    assert_resumed(interrupted(user, f"{script}\ncp rows {RESULT}"), answer)


@pytest.mark.parametrize("turn", [
    "grep -qs ^$k: rows && continue; printf $k: >>rows; sh step.sh; echo x >>rows",
    "if ! grep -qs ^$k: rows; then printf $k: >>rows; sh step.sh $k; echo x >>rows; fi",
])
def test_half_a_row_does_not_pass_for_a_finished_turn(user, turn):
    assert_right(requeued(user, turn), "".join(f"{k}:x\n" for k in range(1, 7)), restarts=1)


def test_nor_does_its_heading(user):
    job = requeued(user, "grep -qsx $k rows && continue; echo $k >>rows; sh step.sh; echo x >>rows")
    assert_right(job, "".join(f"{k}\nx\n" for k in range(1, 7)), restarts=1)


@pytest.mark.parametrize("turn", [
    "[ -d r$k ] && continue; mkdir r$k; (cd r$k; python3 ../step.py)",
    "[ -s out$k ] && continue; echo $k >out$k; python3 step.py >>out$k",
])
def test_the_next_turn_does_not_pass_for_the_one_that_was_ended(user, turn):
    user.write("step.py", "import os; os.system('cd $SLURM_SUBMIT_DIR; sh step.sh >&2')")
    assert_stopped(requeued(user, turn), "without running `python3", restarts=1)


STAGE = "clustrix stage s$k -- sh -c \"[ $k = 1 ] && echo 1 || $WORK 1\""
SKIP = "for k in 1 2; do [ -e done$k ] && continue"


@pytest.mark.parametrize("script, named", [
    (f"{SKIP}; {STAGE}; touch done$k; all+=($k); done; ls -d . ${{all[@]}}", "$all"),
    (f"from=0; {SKIP}; {STAGE} $from; touch done$k; from=$k; done", "$from"),
    (f"for k in 1 2; do if [ ! -e done$k ]; then {STAGE}; touch done$k; n=$((n + k)); fi; done\n"
     "echo $n >sum", "$n"),
    (f"{SKIP}; {STAGE}; touch done$k; done >rows", "after its `done`"),
    (f"{SKIP}; {STAGE}; touch done$k; done | sort >rows", "after its `done`"),
])
def test_a_loop_that_would_lack_a_part_of_the_turns_it_leaves_out_stops(user, script, named):
    assert_stopped(interrupted(user, script), named, restarts=1)


@pytest.mark.parametrize("script", [
    f"{SKIP}; t=out$k; {STAGE} >$t; touch done$k; n=$((n + 1)); done; echo $n; cat out? >rows",
    f"for k in 1 2; do [ -e done$k ] || {{ {STAGE} >out$k; touch done$k; }}; cat out$k; done >rows",
    f"touch in1 in2; for k in 1 2; do [ -e in$k ] || continue; {STAGE}; n+=$k; done >rows; [ $n ]",
    f"$WORK 1 >sum; {SKIP}; seq 1; touch done$k; done >one; head -n 1 one | cat - sum >rows",
])
def test_one_that_would_not_goes_on(user, script):
    assert_resumed(interrupted(user, f"{script}; cp rows {RESULT}"), "1\n55\n")


def test_stages_that_have_printed_to_one_file_at_the_same_time_stop_the_job(user):
    job = submit_work(
        user, "for k in 1 2; do clustrix stage s$k -- $WORK $k rows & done >rows; wait")
    request_save(job, ranks=2)
    assert_stopped(job, "at the same time", restarts=1)


def test_a_collector_that_reads_a_stages_file_does_not_record_a_turn_twice(user):
    user.write("collect.py", """import json, os, sys
all = json.load(open("all.json")) if os.path.exists("all.json") else []
json.dump(all + [int(open(sys.argv[1]).read().split()[-1])], open("all.json", "w"))""")
    job = interrupted(user, """for k in 1 2; do
        clustrix stage s$k -- sh -c "[ $k = 1 ] && echo 1 || $WORK 1 rows" >out
        python3 collect.py out; done""")
    assert_stopped(job, "all.json", restarts=1)
    assert user.read("all.json") == "[1]"


@pytest.mark.parametrize("wrapper", [
    "sh -c 'echo head; exec $WORK 1 rows'", "bash -c 'echo head; $WORK 1 rows; true'"])
def test_the_header_of_a_script_around_the_program_is_there_once(user, wrapper):
    assert_resumed(interrupted(user, f"{wrapper} >>rows; cp rows {RESULT}"), "head\n" + ROWS)


@pytest.mark.parametrize("stage", ["", "clustrix stage a --"])
def test_a_program_that_had_failed_does_not_append_its_first_rows_twice(user, stage):
    user.write("fit.py", """rows = open("rows", "a")
for k in range(4):
    k < 2 or open("mended")
    print(k, k * k, file=rows)""")
    job = user.submit(f"{stage} python3 fit.py")
    assert job.wait() == "FAILED"
    user.write("mended", "")
    user.clustrix("wait", user.clustrix("retry", job).stdout.strip())
    assert user.read("rows") == "0 0\n1 1\n2 4\n3 9\n"


@pytest.mark.parametrize("line, count", [
    ("cat out$k >>rows", "wc -l <rows"),
    ("cat out$k | tee -a rows", "python3 -c 'print(len(open(\"rows\").readlines()))'"),
])
def test_chains_may_append_their_rows_again_in_another_order(user, line, count):
    user.write("turn.sh", """[ $1 = $((1 + CLUSTRIX_ATTEMPT)) ] ||
        until [ -e up$CLUSTRIX_ATTEMPT ]; do sleep 0.05; done""")
    job = submit_work(user, f"""echo head >>rows; for k in 1 2; do
            (clustrix stage a$k -- seq ${{k}}0 ${{k}}2 >out$k; sh turn.sh $k; {line}
            touch up$CLUSTRIX_ATTEMPT; clustrix stage b$k -- $WORK $k) &
        done; wait; {count} >{RESULT}""")
    request_save(job, ranks=2)
    assert_resumed(job, "7\n", copies=2)
    assert user.read("rows").split() == "head 10 11 12 20 21 22".split()


def test_an_edit_of_a_file_that_is_appended_to_stops_the_job(user):
    job = interrupted(user, """clustrix stage a -- echo 1 24819 >out; cat out >>rows
        sed -i '1i seed x' rows; clustrix stage b -- $WORK 1""")
    if job.wait() != "COMPLETED":
        assert_stopped(job, "sed -i", restarts=1)
    assert user.read("rows") == "seed x\n1 24819\n"


def test_so_does_a_loop_that_would_append_a_stages_rows_again(user):
    job = interrupted(
        user, "clustrix stage a -- $WORK 1 rows | while read row; do echo $row >>rows; done")
    assert_stopped(job, "a loop that appends", restarts=1)


def test_a_chain_that_lags_behind_another_has_its_rows_once(user):
    user.write("lag.sh", """until [ $1$CLUSTRIX_ATTEMPT != 21 ] || grep -q resumed slurm-*; do
        sleep 0.05; done""")
    job = submit_work(user, f"""for k in 1 2; do
            (sh lag.sh $k; clustrix stage a$k -- echo $k >out$k; cat out$k >>rows$k; touch up$k
            until [ -e up1 -a -e up2 ]; do :; done; clustrix stage b$k -- $WORK $k) &
        done; wait; cat rows1 rows2 >{RESULT}""")
    request_save(job, ranks=2)
    assert_resumed(job, "1\n2\n", copies=2)
