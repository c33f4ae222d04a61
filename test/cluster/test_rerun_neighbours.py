"""Jobs that run side by side in one directory leave each other's files alone."""

import pytest
from harness.counter import request_save
from harness.work import assert_resumed, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
# Runs in both jobs, each in its own directory. The neighbour does its deed while the job is in here.
MEET = """import os, sys, time
def wait_for(name):
    while not os.path.exists(f"../{name}.log"):
        time.sleep(0.01)
if sys.argv[1] == "neighbour":
    print("it is ready", flush=True)
    wait_for("here")
    exec(sys.argv[2])
    open("../done.log", "w")
    wait_for("over")
elif os.environ["CLUSTRIX_ATTEMPT"] != "0":
    open("../here.log", "w")
    wait_for("done")
# rows
"""


@pytest.fixture
def beside(user):
    """Starts a job on the first node that does something in theirs/ when told to."""
    def start(deed):
        user.write("meet.py", MEET)
        user.write("deed", deed)
        user.sh("mkdir -p ours theirs; echo 1 >theirs/rows")
        job = user.submit('cd theirs; python3 ../meet.py neighbour "$(cat ../deed)"', "-w", "n1")
        job.wait_for_log("it is ready")

    yield start
    user.write("done.log", "")
    user.write("here.log", "")
    user.write("over.log", "")


EDIT = "old = open('rows').read(); open('rows', 'w').write(old + '2\\n')"
APART = "cd ours; python3 ../meet.py job rows"
ABOVE = """python3 -c 'import os; os.chdir("ours"); exec(open("../meet.py").read())' job"""


@pytest.mark.parametrize("line, deed, rows", [
    (APART, EDIT, "1\n2\n"),
    (APART, "open('rows', 'a').write('1\\n')", "1\n1\n"),
    (APART, "open('rows', 'a').write('2\\n')", "1\n2\n"),
    (APART, "os.remove('rows')", None),
    (ABOVE, EDIT, "1\n2\n"),
])
def test_what_a_neighbour_does_during_a_rerun_stands(user, beside, line, deed, rows):
    beside(deed)
    # The stage writes that file for the neighbour, so that it has the time of one of the job's own.
    job = submit_work(user, f"""clustrix stage a -- sh -c 'echo 1 >$(echo t)heirs/rows'
        {line}; clustrix stage b -- $WORK 1 >{RESULT}""", "-w", "n1")
    request_save(job)
    assert_resumed(job)
    assert (user.read("theirs/rows") if (user.dir / "theirs/rows").exists() else None) == rows


CUT = "import sys; f = open({}); rest = f.read()[2:]; open(f.name, \"w\").write(rest)"


@pytest.mark.parametrize("edit", [
    "sed -i 1d ours/data",
    "cd ours; python3 -c '" + CUT.format('"data"') + "'",
    "python3 -c '" + CUT.format('"ours/data"') + "'",
    "python3 -c '" + CUT.format('f"{sys.argv[1]}/data"') + "' ours",
    "cd ours; python3 -c '" + CUT.format('"\\x64ata"') + "'",
])
def test_a_jobs_own_second_edit_is_still_taken_back(user, beside, edit):
    beside("")
    user.write("ours/data", "a\nb\nc\n")
    job = submit_work(user, f"{edit}; $WORK 1", "-w", "n1")
    request_save(job)
    assert_stopped(job, "data for the second time", "taken back", restarts=1)
    assert user.read("ours/data") == "b\nc\n"


def test_an_edit_that_may_be_either_jobs_stops_the_work_that_reads_the_file(user, beside):
    beside("")
    user.write("data", "a\nb\nc\n")
    edit = CUT.format('"\\x64ata"')
    job = submit_work(user, f"python3 -c '{edit}'; clustrix stage a -- sh -c '$WORK 1' data",
                      "-w", "n1")
    request_save(job)
    assert_stopped(job, "or another job", restarts=1)
    assert user.read("data") == "c\n"
    assert [path.read_text() for path in job.dir.glob("carried/kept-rows.*")] == ["b\nc\n"]
