"""An EXIT trap runs at each interruption, but the job's files show only its last run."""

import pytest
from harness.work import ROWS, assert_resumed, assert_stopped, interrupted

RESULT = '"$CLUSTRIX_RESULT"'


@pytest.mark.parametrize("trap", [
    "trap 'tail -n 1 out >>rows' EXIT",
    "trap 'sort -n out | tail -n 1 >>rows' EXIT",
    "trap 'echo $(wc -l <out) >>rows' EXIT",
    "t=$(mktemp); report() { cp $t copy; rm $t; echo $(wc -l <out) >>rows; }; trap report 0",
    "trap 'wc -l <out | tee -a rows' EXIT",
    "exec 3>>rows; trap 'echo $(wc -l <out) >&3' EXIT",
    "echo 'wc -l <out >>rows' >count.sh; trap 'sh count.sh' EXIT",
    "#!/bin/sh\ntrap 'exit 1' TERM; trap 'echo $(wc -l <out) >>rows' EXIT",
])
def test_a_trap_adds_no_half_way_result(user, trap):
    assert_resumed(interrupted(user, f"{trap}\n$WORK 1 rows >out; echo 55 >{RESULT}"))
    assert user.read("rows") == "10\n"


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("line", ["echo $(wc -l <out) >>rows", "wc -l <out | tee -a rows"])
def test_nor_does_that_of_an_inner_script(user, shell, line):
    user.write("inner.sh", f"trap '{line}' EXIT; $WORK 1 rows >out; true")
    assert_resumed(interrupted(user, f"{shell} inner.sh; cp rows {RESULT}"), "10\n")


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


@pytest.mark.parametrize("work", [
    "$WORK 1 rows >>rows", "$WORK 1 rows >rows", "clustrix stage a -- $WORK 1 rows >rows"])
def test_a_traps_footer_is_there_once_below_the_programs_rows(user, work):
    assert_resumed(interrupted(user, f"trap 'echo end >>rows' EXIT; {work}; echo 55 >{RESULT}"))
    assert user.read("rows") == ROWS + "end\n"


@pytest.mark.parametrize("work", [
    "$WORK 1 rows", "clustrix stage a -- $WORK 1 rows",
    "for k in $(seq 210); do /bin/true; done; $WORK 1 rows"])
def test_rows_that_a_trap_hands_on_are_there_once(user, work):
    assert_resumed(interrupted(user, f"""t=$(mktemp -d); trap 'cat $t/* >>rows; rm -r $t' EXIT
        {work} >$t/part; echo 55 >{RESULT}"""))
    assert user.read("rows") == ROWS


def test_a_finished_stages_file_that_a_trap_has_moved_away_is_back(user):
    assert_resumed(interrupted(user, f"""trap 'mkdir -p results; mv *.dat results' EXIT
        clustrix stage a -- sh -c 'echo 55 >a.dat; sleep 0.1'; clustrix stage b -- $WORK 1
        cp a.dat {RESULT}"""))
    assert user.read("results/a.dat") == "55\n"


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("command", ["python3 count.py", "cp -n out saved"])
def test_a_half_way_result_that_a_traps_command_would_keep_stops_the_job(user, shell, command):
    user.write("count.py", "print(len(open('out').readlines()), file=open('rows', 'a'))")
    job = interrupted(user, f"#!/bin/{shell}\ntrap '{command}' EXIT; $WORK 1 rows >out")
    assert_stopped(job, "An EXIT trap", command, restarts=1)


@pytest.mark.parametrize("removal", ["rm -r parts", "rm parts/*", "find parts -type f -delete"])
def test_the_files_of_a_finished_stage_that_a_trap_has_removed_are_back(user, removal):
    assert_resumed(interrupted(user, f"""mkdir -p parts; trap '{removal}' EXIT
        clustrix stage a -- sh -c 'for k in $(seq 100); do echo $k >parts/$k; done'
        clustrix stage b -- $WORK 1; cat parts/* | wc -l >{RESULT}"""), "100\n")


def test_a_trap_leaves_no_mark_of_a_failure_beside_a_success(user):
    assert_resumed(interrupted(user, f"""trap '[ $? = 0 ] && touch GOOD || touch BAD' EXIT
        $WORK 1 >{RESULT}"""))
    assert user.sh("ls -d [A-Z]*[A-Z]").stdout == "GOOD\n"
