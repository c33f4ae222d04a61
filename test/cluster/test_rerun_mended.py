"""A retry after a failure has no rows and no inputs of the failed run that its owner has mended."""

import pytest
from harness.work import assert_right, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
TURNS = """for k in 1 2 3; do
    clustrix stage s$k -- sh -c "echo $k >out; test $k != 2 -o -e mended && echo ${k}0 >out" OUTPUT
    LINE
done"""


def fail(user, text, *options):
    job = submit_work(user, text, *options)
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    return job


def retry(user, job, *options):
    return user.job(user.clustrix("retry", job, *options).stdout)


def turns(line, output=""):
    return TURNS.replace("LINE", line).replace("OUTPUT", output)


@pytest.mark.parametrize("output", ["", "| cat"])
@pytest.mark.parametrize("line", ['echo "$(cat out)" >>rows', "cat out >>rows"])
def test_rows_from_after_a_failure_give_way_and_are_kept(user, line, output):
    job = fail(user, f"set -o pipefail; {turns(line, output)}; cp rows {RESULT}")
    retried = retry(user, job)
    assert_right(retried, "10\n20\n30\n")
    assert user.read(retried.log.split("moved to ")[1].split(".\n")[0]) == "2\n30\n"


def test_also_among_those_that_the_stages_print(user):
    job = fail(user, f"""for k in 1 2 3; do
        clustrix stage s$k -- sh -c "test $k != 2 -o -e mended && echo stage $k" >>rows
        echo after $k >>rows; done; cp rows {RESULT}""")
    assert_right(retry(user, job), "".join(f"stage {k}\nafter {k}\n" for k in (1, 2, 3)))


def test_a_file_that_other_tasks_may_share_is_left_to_its_owner(user):
    job = fail(user, turns("cat out >>rows"), "--array=0")
    retry(user, job)
    user.clustrix("wait", job, status=1)
    assert "Take this job's rows out" in user.clustrix("why", job, status=None).stdout
    assert user.read("rows") == "10\n2\n30\n"


def test_what_was_made_of_a_changed_stage_is_made_anew(user):
    job = fail(user, f"""set -e; echo $K >in; clustrix stage a -- cp in out; cp out copy
        cat copy >>rows; clustrix stage b -- test -e mended; cp rows {RESULT}
    """, "--export=ALL,K=1")
    assert_right(retry(user, job, "--export=K=2"), "2\n")


def test_a_mended_program_that_writes_another_input_has_its_stage_run_again(user):
    user.write("prepare.py", "print(1)")
    job = fail(user, "set -e; python3 prepare.py >in; clustrix stage a -- cp in out\n"
               f"test -e mended; cp out {RESULT}")
    user.write("prepare.py", "print(2)")
    assert_right(retry(user, job), "2\n")


@pytest.mark.parametrize("line", ["python3 twice.py out >>rows",
                                  'echo "$(python3 twice.py out)" >>rows'])
@pytest.mark.parametrize("tidy", ["rm rows", ": >rows"])
def test_a_mended_analysis_does_not_keep_its_old_rows(user, line, tidy):
    code = "import sys; print(int(open(sys.argv[1]).read()) * 3)"
    user.write("twice.py", code)
    user.write("older.py", code.replace("3", "2"))
    job = fail(user, f"set -e; {turns(line)}; cp rows {RESULT}")
    user.sh("mv older.py twice.py")
    stopped = retry(user, job)
    assert_stopped(stopped, "twice.py", "rows")
    assert user.read("rows") == "30\n"
    user.sh(tidy)
    assert_right(retry(user, stopped), "20\n40\n60\n")


@pytest.mark.parametrize("line", ["echo $((K * k)) >>rows", "sed s/0/$K/ out | cat >>rows"])
def test_nor_does_a_line_with_a_changed_variable(user, line):
    job = fail(user, f"set -e; {turns(line)}", "--export=ALL,K=1")
    assert_stopped(retry(user, job, "--export=K=2"), "a variable", "rows")


@pytest.mark.parametrize("change, answer", [("echo 2 >data", "2\n"), ("touch data", "1\n"),
                                            ("echo '# mended' >>show.sh", "1\n")])
@pytest.mark.parametrize("command", ["sh show.sh data", "sh -c 'sh show.sh dat?'"])
def test_a_finished_stage_runs_again_for_a_mended_data_file_alone(user, command, change, answer):
    user.write("data", "1\n")
    user.write("show.sh", "cat $1; echo >>runs.log\n")
    job = user.submit(f"""set -e; clustrix stage a -- {command} >out; test -e mended
        cp out "$CLUSTRIX_RESULT" """)
    user.clustrix("wait", job, status=1)
    user.sh(f"{change}; touch mended")
    assert_right(user.job(user.clustrix("retry", job).stdout), answer)
    assert len(user.read("runs.log")) == int(answer[0])


def test_a_program_that_had_failed_on_its_input_appends_the_rest(user):
    user.write("show.py", "import sys\nfor line in open(sys.argv[1]): print(int(line), flush=True)")
    user.write("in", "1\n2\n3\n4\nbad\n6\n")
    job = user.submit('set -e; python3 show.py in >>all; cp all "$CLUSTRIX_RESULT"')
    user.clustrix("wait", job, status=1)
    user.write("in", "1\n2\n3\n4\n5\n6\n")
    assert_right(user.job(user.clustrix("retry", job).stdout), "1\n2\n3\n4\n5\n6\n")
