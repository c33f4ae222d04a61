"""Jobs that run side by side in one directory leave each other's files alone."""

import pytest
from harness.counter import request_save
from harness.work import assert_resumed, assert_right, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
# Runs in both jobs, each in its own directory. The neighbour does its deed while the job is in it.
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
    (ABOVE, EDIT, "1\n2\n"),
    (APART, EDIT, "1\n2\n"),
    (APART, "open('rows', 'a').write('1\\n')", "1\n1\n"),
    (APART, "open('rows', 'a').write('2\\n')", "1\n2\n"),
    (APART, "os.remove('rows')", None),
])
def test_what_a_neighbour_does_during_a_rerun_stands(user, beside, line, deed, rows):
    beside(deed)
    # The stage writes that file for the neighbour, so that it has the time of one of the job's own.
    job = submit_work(user, f"""clustrix stage a -- sh -c 'echo 1 >$(echo t)heirs/rows'
        {line}; clustrix stage b -- $WORK 1 >{RESULT}""", "-w", "n1")
    request_save(job)
    if line == ABOVE and job.wait() != "COMPLETED":
        assert_stopped(job, "or another job", restarts=1)
    else:
        assert_resumed(job)
    assert (user.read("theirs/rows") if (user.dir / "theirs/rows").exists() else None) == rows


CUT = "import sys; f = open({}); rest = f.read()[2:]; open(f.name, \"w\").write(rest)"


@pytest.mark.parametrize("edit", [
    "sed -i 1d run$n/data",
    "cd run$n; python3 -c '" + CUT.format('"data"') + "'",
    "python3 -c '" + CUT.format('f"run{sys.argv[1]}/data"') + "' $n",
    "cd run$n; python3 -c '" + CUT.format('"\\x64ata"') + "'",
])
def test_a_jobs_own_second_edit_is_still_taken_back(user, beside, edit):
    beside("")
    user.write("run7/data", "a\nb\nc\n")
    job = submit_work(user, f"n=7; {edit}; $WORK 1", "-w", "n1")
    request_save(job)
    assert_stopped(job, "data for the second time", "taken back", restarts=1)
    assert user.read("run7/data") == "b\nc\n"


def test_a_file_that_all_jobs_edit_is_not_put_back(user):
    then = "old = open('sums').read(); open('sums', 'w').write('ours\\n' + old)"
    user.write("sums", "")
    job = rerun_beside(user, between_stages("python3 gate.py sums"),
                       "sed -i 1itheirs sums", "--array=1", then=then)
    if job.wait() != "COMPLETED":
        assert_stopped(job, "sums", restarts=1)
    assert "theirs" in user.read("sums")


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


# On a rerun it waits for the test, which acts as another job. More code is added to it.
GATE = """import os, sys, time
is_rerun = os.path.exists("rerun.log")
if is_rerun and not os.path.exists("open.log"):
    print("at the gate", file=sys.stderr, flush=True)
while is_rerun and not os.path.exists("open.log"):
    time.sleep(0.01)
"""


def rerun_beside(user, script, deed, *options, then="", save=True):
    user.write("gate.py", GATE + then)
    job = submit_work(user, script, *options)
    job = job.task(1) if options else job
    job.wait_for_log("is ready")
    user.write("rerun.log", "")
    if save:
        request_save(job)
    else:
        user.run("scontrol", "requeue", job)
    job.wait_for_log("at the gate")
    user.sh(f"{deed}; touch open.log")
    return job


def between_stages(line, first="true"):
    return f"clustrix stage a -- {first}\n{line}\nclustrix stage b -- $WORK 1 >{RESULT}"


@pytest.mark.parametrize("first, line, then", [
    ("echo 1 1 >>table", "wc -l table; python3 gate.py", ""),
    ("true", "python3 gate.py >>table", "print(1, 1)"),
    ("true", "echo 1 1 >>table; python3 gate.py table", ""),
    ("true", "echo 1 1 >>table; python3 gate.py", ""),
    ("true", "python3 gate.py; echo 1 1 >>table", ""),
    ("true", "python3 gate.py; echo 1 1 | tee -a table", ""),
    ("true", "python3 gate.py; [ -e rerun.log ] && n=7 || n=1; echo 1 $n >>table", ""),
])
def test_a_shared_table_has_each_row_of_each_job_once(user, beside, first, line, then):
    beside("")
    job = rerun_beside(user, between_stages(line, first), "printf '2 4\\n3 9\\n' >>table",
                       then=then)
    assert_resumed(job)
    assert sorted(user.read("table").splitlines()) == ["1 1", "2 4", "3 9"]


def test_another_jobs_row_stays_although_it_is_the_same_as_earlier_ones(user):
    user.write("table", "0\n1\n")
    job = rerun_beside(user, between_stages("echo 1 >>table; python3 gate.py; echo 0 >>table"),
                       "echo 0 >>table")
    assert_resumed(job)
    assert user.read("table") == "0\n1\n1\n0\n0\n"


def test_a_row_with_new_numbers_gives_way_behind_those_of_other_jobs(user):
    then = "is_rerun or os.system('sh other.sh'); print(1, 7 if is_rerun else 1)"
    user.write("other.sh", "echo other 2 >>table")
    job = rerun_beside(user, between_stages("python3 gate.py >>table"), "echo 2 4 >>table",
                       then=then)
    assert_resumed(job)
    assert user.read("table") == "other 2\n1 1\n2 4\n"


def test_a_job_that_starts_over_has_its_rows_once_in_a_shared_table(user):
    user.write("slow.py", "import os, sys, time\nif os.environ['CLUSTRIX_ATTEMPT'] == '0':\n"
                          "    print('it is ready', file=sys.stderr); time.sleep(600)\nprint(55)")
    job = rerun_beside(user, f"""python3 gate.py
        for k in 1 2; do awk "BEGIN {{ print 1, $k }}" >>table; done
        python3 slow.py >{RESULT}""",
                       "echo 2 4 >>table", save=False)
    assert_right(job, restarts=1)
    assert user.read("table") == "1 1\n1 2\n2 4\n"


@pytest.mark.parametrize("ours, theirs", [
    ("a", "zq"), ("a", "d"), ("lr0.1_bs16", "lr0.01_bs16"),
    ("run_1_2", "run_2_1"), ("run_1_2", "run_1_1")])
def test_only_the_jobs_own_file_gets_its_first_contents_back(user, ours, theirs):
    then = ("open(sys.argv[1] + '.in', 'w').write(open(sys.argv[1] + '.out').read())\n"
            "is_rerun or os.system('sh other.sh')")
    user.write("other.sh", f"echo first >{theirs}.in")
    job = rerun_beside(user, f"""clustrix stage a -- sh -c 'echo 1 >{ours}.out'
        python3 gate.py {ours}
        clustrix stage b -- sh -c 'sleep 0.1; echo 2 >{ours}.out; $WORK 1' >{RESULT}""",
                       f"echo second >{theirs}.in", "--array=1", then=then)
    assert_resumed(job)
    assert (user.read(f"{ours}.in"), user.read(f"{theirs}.in")) == ("1\n", "second\n")


@pytest.mark.parametrize("line", [
    "echo $i $k >>table",
    "cat out$i >>table",
    "cat out$i | tee -a table",
    "printf '%s\\n' \"$i $k\" '' >>table",
])
def test_a_sweep_that_reruns_all_at_once_has_each_row_once(user, line):
    array = submit_work(user, f"""i=$SLURM_ARRAY_TASK_ID
        for k in $(seq 12); do clustrix stage s$k -- sh -c "echo $i $k >out$i"; {line}; done
        clustrix stage last -- $WORK 1 >{RESULT}; echo $i 13 >>table""", "--array=1-6")
    tasks = [array.task(index) for index in range(1, 7)]
    for task in tasks:
        task.wait_for_log("is ready")
    user.run("scancel", "--batch", "--signal=USR1", array)
    for task in tasks:
        assert_resumed(task)
    rows = [f"{i} {k}" for i in range(1, 7) for k in range(1, 14)]
    assert sorted(user.read("table").splitlines()) == sorted(
        rows + [""] * (72 if "printf" in line else 0))


@pytest.mark.parametrize("line", [
    "{} >>table", "{} | tee -a table", "{} | cat >>table"])
def test_so_has_one_whose_stages_print_there_unless_that_is_through_a_pipe(user, line):
    stage = line.format("clustrix stage s$k -- $WORK $((i * 10000 + k)) rows $wait")
    array = submit_work(user, f"""i=$SLURM_ARRAY_TASK_ID
        for k in 1 2 3; do [ $k = 3 ] && wait= || wait=--seconds=0
            {stage}; done""", "--array=1-4")
    tasks = [array.task(index) for index in range(1, 5)]
    for index, task in enumerate(tasks, 1):
        task.wait_for_log(f"work {index}0003 of rank 0 is ready")
    user.run("scancel", "--batch", "--signal=USR1", array)
    if "|" not in line:
        assert [task.wait() for task in tasks] == ["COMPLETED"] * 4
        assert sorted(map(int, user.read("table").split())) == sorted(
            (i * 10000 + k) * n for i in range(1, 5) for k in (1, 2, 3) for n in range(1, 11))
    for task in tasks if "|" in line else []:
        assert_stopped(task, "table for the second time", restarts=1)


@pytest.mark.parametrize("deed", ["cat slurm-*.out", "cat theirs"])
def test_an_edit_does_not_go_through_because_somebody_else_has_read_a_file(user, deed):
    user.write("in_1", "a\nb\nc\n")
    job = rerun_beside(
        user, "python3 gate.py 1; sh -c 'sleep 0.1; echo 1 >theirs; $WORK 1'", deed, "--array=1",
        then=CUT.format('f"in_{sys.argv[1]}"'))
    assert_stopped(job, "in_1 for the second time", restarts=1)


@pytest.mark.parametrize("line", [
    """awk 'BEGIN { print 1 >>"'NAME'" }'""",
    """echo 1 | awk '{ print >>"'NAME'" }'""",
    """python3 -c 'import sys; print(1, file=open(sys.argv[1], "a"))' NAME""",
])
@pytest.mark.parametrize("name", ["table", "table_$SLURM_ARRAY_TASK_ID"])
def test_rows_that_a_program_appends_by_itself_are_cut_only_from_its_own_table(user, line, name):
    task = submit_work(user, between_stages(line.replace("NAME", name)), "--array=1").task(1)
    request_save(task)
    if name == "table":
        assert_stopped(task, "table for the second time", "could lose theirs", restarts=1)
        assert user.read("table") == "1\n1\n"
    else:
        assert_resumed(task)
        assert user.read("table_1") == "1\n"


@pytest.mark.parametrize("options", [[], ["--array=1"]])
@pytest.mark.parametrize("end", ["echo ok >>rows; done", "echo ok; done >>rows"])
def test_a_new_row_stays_although_it_is_the_same_as_one_that_has_come_again(user, end, options):
    user.write("wait.sh", '[ $1$CLUSTRIX_ATTEMPT != 20 ] || { echo it is ready >&2; sleep 600; }')
    job = user.submit(f"""for k in 1 2 3; do clustrix stage s$k -- true; sh wait.sh $k; {end}
        cp rows {RESULT}""", *options)
    job = job.task(1) if options else job
    job.wait_for_log("is ready")
    user.run("scontrol", "requeue", job)
    assert_right(job, "ok\n" * 3, restarts=1)


def test_a_shared_table_is_not_exchanged_for_an_earlier_copy(user):
    job = rerun_beside(user, f"""clustrix stage a -- true
        python3 gate.py; echo 1 >>table; sort -n -o table table
        clustrix stage b -- sh -c 'sleep 0.1; echo 3 >>table; $WORK 1' >{RESULT}""",
                       "echo 2 >>table", "--array=1")
    if job.wait() != "COMPLETED":
        assert_stopped(job, "sort", restarts=1)
    assert {"1", "2", "3"} == set(user.read("table").split())


@pytest.mark.parametrize("line", [
    "python3 head.py >>table",
    "sh -c 'echo head; exec $WORK 1 rows' >>table",
    "trap 'echo $(wc -l <out) >>table' EXIT; $WORK 1 rows >out",
    "clustrix stage a -- $WORK 1 & clustrix stage b -- true; echo 1 >>table; touch up; wait",
])
def test_no_row_is_cut_out_of_a_table_that_other_tasks_may_be_appending_to(user, line):
    user.write("head.py", """import os; print("head", flush=True)
os.execl(os.environ["WORK"], "work", "1", "rows")""")
    task = submit_work(user, line, "--array=1").task(1)
    task.wait_for_log("is ready")
    if "touch" in line:
        user.sh("until [ -e up ]; do sleep 0.05; done")
    request_save(task)
    assert_stopped(task, "table", restarts=1)


def test_a_task_that_is_retried_with_its_missing_input_has_its_row_once(user):
    task = user.submit("""set -e; clustrix stage a -- echo 1 1 >out; cat out >>table
        clustrix stage b -- cat input""", "--array=1").task(1)
    assert task.wait() == "FAILED"
    user.write("input", "1")
    user.clustrix("wait", user.clustrix("retry", task).stdout.strip())
    assert user.read("table") == "1 1\n"
