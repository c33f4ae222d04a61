"""The lines between stages run in every attempt, and must have the effect of running once."""

import pytest
from harness.counter import request_save
from harness.work import ROWS, assert_resumed, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
LATER = "clustrix stage later -- $WORK 1 >/dev/null"
# Each turn appends its rows to `out`, a name that the script does not give it. The third is warned.
TURNS = """
    echo 'exec $WORK $1 rows $2 >>out' >simulate
    for k in 10 100 1; do
        [ $k = 1 ] && wait= || wait=--seconds=0
        clustrix stage s$k -- sh simulate $k $wait
        AFTER
    done
"""
LAST_ROWS = "100\n1000\n10\n"
LARGE = "head -c 9000000 /dev/zero"


@pytest.mark.parametrize("after, answer", [
    pytest.param("mv out res$k", "55\n550\n5500\n", marks=pytest.mark.main_path),
    ("cp out res$k && rm out", "55\n550\n5500\n"),
    ("echo 1 >>out; mv out res$k", "56\n551\n5501\n"),
    ("sed -i s/$/0/ out; sed -i s/$/0/ out; mv out res$k", "5500\n55000\n550000\n"),
    ("sh -c 'echo 1 | cat out - >new; cat new >out'; mv out res$k", "56\n551\n5501\n"),
    ("tail -n 1 <out >res$k", "10\n100\n1000\n"),
    ("last=$(tail -n 1 out); : >out; echo $last >res$k", "10\n100\n1000\n"),
])
def test_stages_may_use_one_file_in_turn(user, after, answer):
    job = submit_work(user, TURNS.replace("AFTER", after) + f"""
        for f in res1 res10 res100; do awk '{{ s += $1 }} END {{ print s }}' $f; done >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, answer)


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_lines_after_a_skipped_stage_find_its_files_as_it_left_them(user, shell):
    job = submit_work(user, f"""#!/bin/{shell}
        set -e
        for k in 1 2 3; do
            clustrix stage s$k -- sh -c "echo $k >out; echo $k >own$k; echo $k >kept$k"
            cat out >>all
            read -r row <out
            echo "row $row" >>summary
            awk '{{ print $1 * 7 }}' own$k >draft && mv draft own$k
            mkdir -p results && mv kept$k results/
        done
        {LATER}
        echo $(cat all summary own? results/* out) $(ls kept? 2>/dev/null) >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "1 2 3 row 1 row 2 row 3 7 14 21 1 2 3 3\n")
    assert not (job.dir / "carried").exists()


def test_the_same_holds_before_a_program_that_is_no_stage(user):
    job = submit_work(user, f"""
        echo head >>rows
        clustrix stage a -- sh -c 'echo 1 >k'
        sed -i s/$/0/ k
        $WORK $(cat k) >>rows
        cp rows {RESULT}
    """)
    request_save(job)
    assert_resumed(job, "head\n550\n")


@pytest.mark.parametrize("make, move, show", [
    (f"{LARGE} >out; echo $k >>out", "mv out res$k", "tail -q -c 2 res?"),
    (f"{LARGE} >out; echo $k >>out", "cp out res$k", "tail -q -c 2 res?"),
    ("mkdir -p out; echo $k >out/k", "mv out res$k", "cat $(find res? -type f)"),
    ("mkdir -p out; echo $k >out/k", "cp -r out res$k", "cat $(find res? -type f)"),
])
def test_a_large_file_or_a_directory_is_moved_or_copied_once(user, make, move, show):
    job = submit_work(user, f"""
        set -e
        for k in 1 2; do
            clustrix stage s$k -- sh -c "{make}"
            {move}
        done
        {LATER}
        {show} >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "1\n2\n")


def test_another_command_on_a_large_file_that_has_changed_stops_the_job_before_it_runs(user):
    job = submit_work(user, f"""
        for k in 1 2; do
            clustrix stage s$k -- sh -c "{LARGE} >out; echo $k >>out"
            ls -l out
            tail -c 2 out >>ends
        done
        {LATER}
    """)
    request_save(job)
    assert_stopped(job, "`tail -c 2 out`", "stage s1", restarts=1)
    assert user.run("cat", "ends").stdout == "1\n2\n"


def test_a_file_that_its_owner_has_mended_is_taken_as_it_is(user):
    job = submit_work(user, f"""
        clustrix stage a -- sh -c 'echo bad >k'
        cat k >copy
        clustrix stage b -- grep good copy >{RESULT}
    """)
    assert job.wait() == "FAILED"
    user.run("sh", "-c", "echo good >k")
    again = user.clustrix("retry", job).stdout.split()[-1]
    user.clustrix("wait", again)
    assert user.clustrix("result", again).stdout == "good\n"


def test_two_stages_of_one_program_may_each_append_to_a_file_of_their_own(user):
    job = submit_work(user, f"""
        cat >rows.py <<'END'
        import os, sys
        os.dup2(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
        os.dup2(1, 7)
        os.execv(sys.argv[2], [sys.argv[2], *sys.argv[3:]])
        END
        clustrix stage a -- python3 rows.py a.txt $WORK 1 rows --seconds=0
        clustrix stage b -- python3 rows.py b.txt $WORK 1 rows
        cat a.txt b.txt >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, ROWS * 2)


@pytest.mark.parametrize("enter, skipped", [
    ("cd $(mktemp -d -p $PWD)", 0),
    ("mkdir -p home; trap 'cp * ../home' EXIT; cd $(mktemp -d -p $PWD); cp -r ../home/. .", 1),
])
def test_a_stage_runs_again_if_its_files_are_in_a_directory_that_was_left(user, enter, skipped):
    job = submit_work(user, f"""
        {enter}
        clustrix stage a -- sh -c 'echo 1 >a.dat'
        clustrix stage b -- $WORK 1 --out=b.dat
        cat *.dat >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "1\n55\n")
    assert job.log.count("is skipped") == skipped


def test_a_stop_in_a_pipeline_waits_for_no_reader(user):
    job = submit_work(user, "clustrix stage a -- $WORK 1 rows | tail -n 1 | tee -a table",
                      "--time=600", "--clustrix-warn=60m")
    request_save(job)
    assert_stopped(job, "tee -a", restarts=1)


@pytest.mark.parametrize("outlet, show", [(">out", "cat"), ("| cat >out", "cat"),
                                          ("| tee out", "cat"), ("| gzip >out", "gunzip <")])
def test_the_next_stage_may_print_to_a_file_that_the_lines_before_it_have_read(user, outlet, show):
    job = submit_work(user, f"""
        clustrix stage a -- sh -c 'echo first >out'
        cat out >{RESULT}
        clustrix stage b -- $WORK 1 rows {outlet}
        {show} out >>{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "first\n" + ROWS)


@pytest.mark.parametrize("text, lines", [
    ("[ -e mended ]; echo done >>shared", 2), ("echo done >>shared; [ -e mended ]", 1)])
def test_a_retry_takes_out_only_the_line_that_it_had_appended_itself(user, text, lines):
    """In the first script the line that is there is another job's."""
    job = user.submit(f"set -e; {text}")
    assert job.wait() == "FAILED"
    user.run("sh", "-c", "[ -e shared ] || echo done >shared; touch mended")
    user.clustrix("wait", user.clustrix("retry", job).stdout.strip())
    assert user.read("shared") == "done\n" * lines


def test_a_checkpoint_that_the_script_appends_to_keeps_its_equal_lines(user):
    job = user.submit("echo turn >>state; [ -e mended ]", "--clustrix-checkpoint=state")
    assert job.wait() == "FAILED"
    user.write("mended", "")
    user.clustrix("wait", user.clustrix("retry", job).stdout.strip())
    assert user.read("state") == "turn\nturn\n"


def test_a_line_that_times_a_skipped_stage_stays_as_it_first_was(user):
    job = submit_work(user, f"""
        for name in a b; do
            [ $name = a ] && clustrix stage a -- true || clustrix stage b -- $WORK 1
            echo $name $(date +%N) >>times
        done
        cut -c1 times >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "a\nb\n")


def test_the_lines_between_stages_that_run_side_by_side_do_their_work_once(user):
    job = submit_work(user, f"""
        chain() (
            mkdir -p $1; cd $1
            clustrix stage one$1 -- sh -c 'echo first >out'; mv out first
            clustrix stage two$1 -- sh -c "echo second >out; $2"; mv out second
            echo $1 >>../ended
        )
        chain slow "exec $WORK 1" &
        chain fast 'until grep -q "is ready" ../slurm-*; do sleep 0.1; done'
        echo the other has ended; wait
        cat ?*/first ?*/second ended >{RESULT}
    """)
    job.wait_for_log("the other has ended")
    request_save(job)
    assert_resumed(job, "first\nfirst\nsecond\nsecond\nfast\nslow\n")


REMOVERS = ["find . -name '*.part' -delete",
            "python3 -c 'import glob, os; [os.remove(f) for f in glob.glob(\"*.part\")]'"]


@pytest.mark.parametrize("remover", REMOVERS)
def test_a_stages_file_that_any_program_has_removed_comes_back(user, remover):
    job = submit_work(user, f"""
        {remover}
        clustrix stage a -- sh -c 'echo first >a.part'
        clustrix stage b -- $WORK 1
        cp a.part {RESULT}
    """)
    request_save(job)
    assert_resumed(job, "first\n")


def test_a_pattern_between_stages_does_not_find_the_file_of_a_later_one(user):
    job = submit_work(user, f"""
        for quick in 0 ""; do
            clustrix stage s$quick -- $WORK 1$quick rows ${{quick:+--seconds=0}} >rows.s$quick
            for f in rows.*; do wc -l $f >>counts; mv $f done.$f; done
        done
        cp counts {RESULT}
    """)
    job.wait_for_log("work 1 of rank 0 is ready")
    job.cancel("--batch", "--signal=USR1")
    assert_resumed(job, "10 rows.s0\n10 rows.s\n")
