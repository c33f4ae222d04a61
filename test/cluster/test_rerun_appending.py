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


@pytest.mark.parametrize("turn", [
    "grep -qs ^$k: rows && continue; printf $k: >>rows; sh step.sh; echo x >>rows",
    "if ! grep -qs ^$k: rows; then printf $k: >>rows; sh step.sh $k; echo x >>rows; fi",
])
def test_half_a_row_does_not_pass_for_a_finished_turn(user, turn):
    assert_right(requeued(user, turn), "".join(f"{k}:x\n" for k in range(1, 7)), restarts=1)


def test_nor_does_its_heading(user):
    job = requeued(user, "grep -qsx $k rows && continue; echo $k >>rows; sh step.sh; echo x >>rows")
    assert_right(job, "".join(f"{k}\nx\n" for k in range(1, 7)), restarts=1)


@pytest.mark.parametrize("trap", [
    "trap 'tail -n 1 out >>rows' EXIT",
    "trap 'sort -n out | tail -n 1 >>rows' EXIT",
    "trap 'echo $(wc -l <out) >>rows' EXIT",
    "t=$(mktemp); report() { cp $t copy; rm $t; echo $(wc -l <out) >>rows; }; trap report 0",
    "#!/bin/sh\ntrap 'exit 1' TERM; trap 'echo $(wc -l <out) >>rows' EXIT",
])
def test_a_trap_adds_no_half_way_result(user, trap):
    assert_resumed(interrupted(user, f"{trap}\n$WORK 1 rows >out; echo 55 >{RESULT}"))
    assert user.read("rows") == "10\n"


def test_nor_does_that_of_an_inner_script(user):
    user.write("inner.sh", "trap 'echo $(wc -l <out) >>rows' EXIT; $WORK 1 rows >out; true")
    assert_resumed(interrupted(user, f"bash inner.sh; cp rows {RESULT}"), "10\n")


def test_nor_that_of_a_job_that_has_failed(user):
    job = user.submit("""trap 'echo $(wc -l <out) >>rows' EXIT; set -e
        seq 5 >out; test -e mended; seq 10 >out""")
    assert job.wait() == "FAILED"
    user.write("mended", "")
    user.clustrix("wait", user.clustrix("retry", job).stdout.strip())
    assert user.read("rows") == "10\n"


def test_a_trap_that_may_have_handed_on_a_file_stops_the_job(user):
    job = interrupted(user, """t=$(mktemp); echo 7 >$t; trap 'echo $(cat $t) >>rows; rm $t' EXIT
        $WORK 1""")
    assert_stopped(job, "An EXIT trap", "rows", restarts=1)
    assert user.read("rows") == "7\n"


# It saves when it is warned, after its fifth row, and then prints as many more as it is told.
GOES_ON = """import os, signal, sys
    form, more = sys.argv[1], int(sys.argv[2])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    is_first = not os.environ.get("CLUSTRIX_RESUME")
    for row in range(1, 6 + more) if is_first else range(6, 11):
        print(form.format(row, row * 37 % 11), flush=True)
        if row == 5:
            print("it is ready", file=sys.stderr, flush=True)
            signal.sigwait([signal.SIGUSR1])
            with open(os.environ["CLUSTRIX_CHECKPOINT"], "w") as save:
                save.write("5")
""".replace("\n    ", "\n")
WAYS_TO_PRINT = ["{} >rows", "{} >>rows", "clustrix stage a -- {} >rows",
                 "clustrix stage a -- {} | cat >rows"]


@pytest.mark.parametrize("way", WAYS_TO_PRINT)
@pytest.mark.parametrize("form, more", [("{0},{1}", 1), ("{1}", 3), ("{1},", 5)])
def test_rows_printed_after_the_warned_save_are_there_once(user, way, form, more):
    user.write("on.py", GOES_ON)
    job = interrupted(user, way.format(f"python3 on.py {form} {more}") + f"; cp rows {RESULT}")
    rows = "".join(form.format(row, row * 37 % 11) + "\n" for row in range(1, 11))
    assert_right(job, rows, restarts=1)


@pytest.mark.parametrize("way", WAYS_TO_PRINT)
def test_one_that_may_as_well_be_new_stops_the_job(user, way):
    user.write("on.py", GOES_ON)
    assert_stopped(interrupted(user, way.format("python3 on.py {1} 1")), "after its save",
                   restarts=1)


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
