"""Ways to append to a file, in which a rerun must neither lose a row nor add one."""

import pytest
from harness.counter import request_save
from harness.work import (ROWS, assert_resumed, assert_right, assert_stopped, interrupted,
                          submit_work)

RESULT = '"$CLUSTRIX_RESULT"'
# It takes no argument, so that its words are the same in each turn. In the fourth, it is ended.
STEP = """echo >>steps.log
    [ $CLUSTRIX_ATTEMPT$(wc -l <steps.log) != 04 ] || { echo it is ready; exec sleep 600; }"""


def requeued(user, turn):
    user.write("step.sh", STEP)
    job = user.submit(f"for k in 1 2 3 4 5 6; do {turn}; done; cp rows {RESULT}")
    job.wait_for_log("is ready")
    user.run("scontrol", "requeue", job)
    return job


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


def test_a_trap_adds_no_half_way_result(user):
    assert_resumed(interrupted(user, f"""trap 'tail -n 1 out >>rows' EXIT
        $WORK 1 rows >out; echo 55 >{RESULT}"""))
    assert user.read("rows") == "10\n"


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
