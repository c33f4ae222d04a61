"""What a command gave when the job first came to it stands, since the later work rests on it."""

import pytest
from harness.counter import request_save
from harness.work import SUM, assert_resumed, assert_right, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
# Each attempt leaves what its work was given.
COMPARED = f"""
    cp order seen$SLURM_JOB_ID.$(ls "$CLUSTRIX_DIR/attempts" | wc -l).log
    $WORK 1 --order=order >/dev/null
    cat seen*.log | sort | uniq -c | awk '{{ print $1 }}' | sort -u >{RESULT}
"""
SHUFFLE = "import random; print(*random.sample(range(10 ** 6), 9), sep='\\n', file=FILE)"


@pytest.mark.parametrize("line", [
    "shuf -i 1-1000000 -n 9 >order",
    "seq 100000 | shuf | sed -n 1,9p >order",
    "shuf -i 1-1000000 -n 20 >all; head -n 9 all >order",
    "shuf -i 1-1000000 -n 9 >order; echo 0 >>order",
    f'python3 -c "{SHUFFLE.replace("FILE", "None")}" >order',
    "python3 draw.py",
    "echo $RANDOM$RANDOM >order",
])
def test_an_input_that_was_drawn_at_random_stays_as_it_was(user, line):
    user.write("draw.py", SHUFFLE.replace("FILE", "open('order', 'w')"))
    job = submit_work(user, line + COMPARED)
    request_save(job)
    assert_resumed(job, "2\n")


def test_jobs_differ_in_their_random_numbers(user):
    jobs = [user.submit(f"echo $RANDOM $RANDOM $RANDOM $(env | grep -c _SEED=) >{RESULT}")
            for _ in range(2)]
    assert [job.wait() for job in jobs] == ["COMPLETED"] * 2
    first, second = (user.clustrix("result", job).stdout for job in jobs)
    assert first != second and first.endswith(" 0\n")


def test_a_file_of_hosts_is_made_anew_although_it_has_a_random_port(user):
    job = submit_work(user, """
        python3 -c 'import os, random; print(os.environ["SLURMD_NODENAME"], random.random())' >order
    """ + COMPARED)
    request_save(job)
    assert_resumed(job, "1\n")


TURNS = """
    mkdir -p out
    for k in 10 100 1; do
        [ $k = 1 ] && wait= || wait=--seconds=0
        clustrix stage s$k -- sh -c "exec $WORK $k rows $wait >>out/rows"
        AFTER
    done
"""
TOTAL = """
import sys
total = sum(map(int, open("out/rows")))
print(total, file=open(sys.argv[2], "w") if sys.argv[2:] else None)
"""


@pytest.mark.parametrize("after", ["python3 total.py out >sum$k", "python3 total.py >sum$k",
                                   "python3 total.py out sum$k",
                                   "python3 total.py >sum$k; sed -i s/x/y/ sum$k"])
def test_an_analysis_between_stages_does_not_get_a_later_stages_rows(user, after):
    user.write("total.py", TOTAL)
    job = submit_work(user, TURNS.replace("AFTER", after) + f"cat sum10 sum100 sum1 >{RESULT}")
    request_save(job)
    assert_resumed(job, "550\n6050\n6105\n")


def test_one_that_fills_a_variable_with_them_stops_the_job(user):
    user.write("total.py", TOTAL)
    job = submit_work(user, TURNS.replace("AFTER", 'all="$all $(python3 total.py)"'))
    request_save(job)
    assert_stopped(job, "later work", "out/rows", restarts=1)


ADDER = """
import json, os, sys
os.environ.get("CLUSTRIX_RESUME")
if sys.argv[1] == "all.json":
    rows = json.load(open("all.json")) if os.path.exists("all.json") else []
    json.dump(rows + [7], open("all.json", "w"))
else:
    print(os.getpid() if sys.argv[2:] else 7, file=open(sys.argv[1], "a"))
"""


def test_a_row_that_a_finished_program_appends_by_itself_is_there_once(user):
    user.write("add.py", ADDER)
    job = submit_work(user, f"""
        python3 add.py rows; sort rows >sorted
        $WORK 1 --state=mine >sum; cat rows sorted sum >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, f"7\n7\n{SUM}")


@pytest.mark.parametrize("line, file", [
    ("python3 add.py rows --differs", "rows"),
    ("python3 add.py all.json", "all.json"),
    ("tar -rf all.tar add.py", "all.tar")])
def test_other_additions_for_the_second_time_stop_the_job(user, line, file):
    user.write("add.py", ADDER)
    job = submit_work(user, f"{line}; $WORK 1 --state=mine")
    request_save(job)
    assert_stopped(job, f"{file} for the second time", restarts=1)


def test_the_rows_of_an_interrupted_program_that_starts_over_are_there_once(user):
    user.write("means.py", "import os, time\n"
               "print('a 1', flush=True)\n"
               "if os.environ['CLUSTRIX_ATTEMPT'] == '0':\n"
               "    os.write(2, b'it is ready\\n'); time.sleep(900)\n"
               "print('b 5')\n")
    job = submit_work(user, f"clustrix stage a -- true; python3 means.py >>rows; cp rows {RESULT}")
    request_save(job)
    assert_right(job, "a 1\nb 5\n", restarts=1)


def test_a_loop_that_adds_up_the_inputs_that_it_moves_away_stops_the_job(user):
    user.run("sh", "-c", "mkdir in done; echo --seconds=0 >in/a; : >in/b")
    job = submit_work(user, f"""
        for f in in/*; do
            clustrix stage "${{f#in/}}" -- $WORK 1 $(cat $f); mv $f done; n=$((n + 1))
        done
        echo $n >{RESULT}
    """)
    request_save(job)
    assert_stopped(job, "adds up its turns", restarts=1)


@pytest.mark.parametrize("by_script", [False, True])
def test_a_finished_stage_runs_again_when_a_retry_changes_its_input(user, by_script):
    first = "clustrix stage a -- echo $K >a"
    if by_script:
        first = "echo K >k; clustrix stage a -- cp k a"
    text = f"set -e; {first}; clustrix stage b -- test -e mended; cp a {RESULT}"
    job = user.submit(text.replace("echo K", "echo 1"), "--export=ALL,K=1")
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    change = ["--script", user.script(text.replace("echo K", "echo 2"), "new.sh")]
    retried = user.clustrix("retry", job, *(change if by_script else ["--export=K=2"]))
    assert_right(user.job(retried.stdout), "2\n")


@pytest.mark.parametrize("line", [
    "cat config >in", "python3 -c 'print(open(\"con\" \"fig\").read(), end=\"\")' >in",
    'while read -r x; do echo "$x"; done <config >in'])
def test_a_line_that_is_appended_again_is_not_passed_on_twice(user, line):
    user.write("config", "a\n")
    job = submit_work(user, f'echo b >>config; {line}; $WORK 1; cp in "$CLUSTRIX_RESULT"')
    request_save(job)
    assert_resumed(job, "a\nb\n")


FILTER = "grep -v NA data >t; mv t data"


def test_a_count_from_before_an_edit_stays(user):
    user.write("data", "1\nNA\n2\n")
    job = submit_work(user, f'''wc -l <data >before; {FILTER}; wc -l <data >after; $WORK 1
        cat before after >"$CLUSTRIX_RESULT"
    ''')
    request_save(job)
    assert_resumed(job, "3\n2\n")


def test_or_stops_the_job_if_it_goes_into_a_variable(user):
    user.write("data", "1\nNA\n2\n")
    job = submit_work(user, f"before=$(wc -l <data); {FILTER}; $WORK 1")
    request_save(job)
    assert_stopped(job, "data for the second time", "a later line has edited", restarts=1)


@pytest.mark.parametrize("draw", ["shuf -i 1-1000000000 -n 1", "date +%s%N",
                                  "head -c 4 /dev/urandom | od -An -tu4 | tr -d ' '"])
def test_each_seed_is_the_same_in_every_attempt(user, draw):
    job = submit_work(user, f"""set -o pipefail; for turn in 1 2; do
            began=$(date +%s%N)
            SEED=$({draw})
            echo $SEED >>seeds.log; echo $began >>times.log
        done; $WORK 1""")
    request_save(job)
    assert job.wait() == "COMPLETED"
    first, second, *again = user.read("seeds.log").split()
    assert first != second and again == [first, second]
    assert len(set(user.read("times.log").split())) == 4


def test_a_programs_seed_stays_on_record_as_the_work_first_had_it(user):
    job = submit_work(user, """seed=$(python3 -c 'import random; print(random.random())')
        echo $seed >seed; echo $seed >>all.log; $WORK 1
        head -n 1 all.log | cmp - seed && echo same >"$CLUSTRIX_RESULT"
    """)
    request_save(job)
    assert_resumed(job, "same\n")


COPY = "open('start.txt', 'w').write(open('state.dat').read())"


def test_a_state_is_read_as_it_first_was_if_the_work_has_a_checkpoint(user):
    user.write("copy_it.py", COPY)
    job = submit_work(user, f"""clustrix stage a -- sh -c 'echo 1 >state.dat'; python3 copy_it.py
        clustrix stage b -- sh -c 'sleep 0.1; echo 2 >state.dat; $WORK 1'; cp start.txt {RESULT}""")
    request_save(job)
    assert_resumed(job, "1\n")


def test_a_row_that_is_made_from_a_later_turns_file_gives_way(user):
    user.write("copy_it.py", COPY.replace("state", "eq"))
    job = submit_work(user, f"""for k in 1 2 3; do
        clustrix stage s$k -- sh -c "sleep 0.1; echo $k >eq.dat; [ $k != 3 ] || $WORK 1"
        python3 copy_it.py; cksum <start.txt >>sums; done; cp sums {RESULT}""")
    request_save(job)
    assert_resumed(job, user.sh("for k in 1 2 3; do echo $k | cksum; done").stdout)


def test_a_program_may_append_by_itself_to_the_file_of_the_interrupted_one(user):
    user.write("base.py", "open('table', 'a').write('base\\n')")
    job = submit_work(user, f"python3 base.py; $WORK 1 >>table; cp table {RESULT}")
    request_save(job)
    assert_resumed(job, "base\n" + SUM)


def test_other_rows_in_a_file_whose_name_the_program_builds_stop_the_job(user):
    user.write("add.py", "import sys; open(f'hist_{sys.argv[1]}', 'a').write(open('eq').read())")
    job = submit_work(user, """for k in 1 2; do
        clustrix stage s$k -- sh -c "sleep 0.1; echo $k >eq; [ $k = 1 ] || $WORK 1"
        python3 add.py 7; done""")
    request_save(job)
    assert_stopped(job, "hist_7 for the second time", restarts=1)
