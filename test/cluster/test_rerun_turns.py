"""A loop's earlier turns run again among the files of its later ones, and keep their answers."""

import pytest
from harness.counter import request_save
from harness.work import SUM, assert_resumed, assert_right, assert_stopped, needs, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
TURNS = """
    mkdir -p out
    for k in 10 100 1; do
        [ $k = 1 ] && wait= || wait=--seconds=0
        BEFORE
        clustrix stage s$k -- sh -c "exec $WORK $k $wait OUTPUT"
        AFTER
    done
"""
TOTAL = """
import sys
total = sum(map(int, open("out/rows")))
print("turn", len(open("out/rows").readlines()) // 10 if sys.argv[1] == "-" else sys.argv[1], total,
      file=open("table", "a") if sys.argv[2:] else None)
"""
TOTALS = "turn 1 550\nturn 2 6050\nturn 3 6105\n"


def submit_turns(user, after, end, *, before="", output="rows >>out/rows", start=""):
    user.write("total.py", TOTAL)
    turns = TURNS.replace("BEFORE", before).replace("AFTER", after).replace("OUTPUT", output)
    job = submit_work(user, f"{start}{turns}{end} >{RESULT}")
    request_save(job)
    return job


@needs("rsync")
@pytest.mark.parametrize("line", [
    "rsync -a out/ of$k/", "rsync -a --delete out/ of$k", "mkdir -p of$k; rsync -I out/sum of$k/"])
def test_rsync_does_not_bring_a_later_turns_files(user, line):
    job = submit_turns(user, line, "cat of10/sum of100/sum of1/sum", output="--out=out/sum")
    assert_resumed(job, "550\n5500\n55\n")


@pytest.mark.parametrize("start", ["", ": >table", "rm -f table"])
@pytest.mark.parametrize("line", [
    "python3 total.py - >>table", "python3 total.py $n >>table",
    "python3 total.py $n | cat >>table", 'echo "$(python3 total.py $n)" >>table'])
def test_the_row_of_an_analysis_stays_as_it_first_was(user, start, line):
    assert_resumed(submit_turns(user, f"n=$((n + 1)); {line}", "cat table", start=start), TOTALS)


def test_so_do_several_rows(user):
    job = submit_turns(user, "n=$((n + 1)); python3 total.py $n | sed p >>table", "uniq -d table")
    assert_resumed(job, TOTALS)
    assert len(user.read("table").splitlines()) == 6


def test_and_the_time_that_a_skipped_stage_took(user):
    job = submit_turns(user, 'echo "$k $(date +%s%N)" | tee -a all.log >>table',
                       "sed -n '1,2p;$p' all.log | cmp - table && echo same", start=": >table")
    assert_resumed(job, "same\n")


@pytest.mark.parametrize("start", ["", "rm -f table"])
@pytest.mark.parametrize("words", ["$n x", "- x", "$n table"])
def test_an_analysis_that_appends_other_rows_by_itself_counts_once_or_stops(user, words, start):
    job = submit_turns(user, f"n=$((n + 1)); python3 total.py {words}", "cat table", start=start)
    if job.wait() == "COMPLETED":
        assert_resumed(job, TOTALS)
    else:
        assert_stopped(job, "table", "a stage", restarts=1)


@pytest.mark.parametrize("start", ["", ": >all"])
@pytest.mark.parametrize("line", ["wc -l <all >count$k", "awk 'END { print NR }' all >count$k"])
def test_a_count_of_the_rows_so_far_has_no_later_ones(user, line, start):
    job = submit_turns(user, f"cat out/$k >>all; {line}", "cat count10 count100 count1",
                       output="rows --out=out/$k >>out/$k", start=start)
    assert_resumed(job, "10\n20\n30\n")


@pytest.mark.parametrize("name, after", [("order$k", ""), ("order", "cp order order$k")])
@pytest.mark.parametrize("line", ["shuf -i 1-1000000 -n 3 >NAME", "python3 draw.py NAME"])
def test_each_turn_keeps_the_input_that_it_drew(user, line, name, after):
    user.write("draw.py", "import random, sys; print(random.random(), file=open(sys.argv[1], 'w'))")
    job = submit_turns(
        user, after, "cat order10 order100 order1 | cmp - seen && echo same",
        before=f'{line.replace("NAME", name)}; clustrix stage r$k -- sh -c "cat {name} >>seen"')
    assert_resumed(job, "same\n")


DRAW = """
import os, random
random.seed(os.environ.get("SEED"))
print(os.environ.get("SEED", "x"), random.random(), file=open("order", "w"))
"""


def fail_once(user, text, *options):
    user.write("draw.py", DRAW)
    job = submit_work(user, f"set -e\n{text}", *options)
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    return job


@pytest.mark.parametrize("line", ["python3 draw.py", "shuf -i 1-1000000 -n 3 >order"])
@pytest.mark.parametrize("options", [[], ["--time=20"], ["--script", "new.sh"]])
def test_a_retry_keeps_the_input_that_its_finished_stages_drew(user, line, options):
    text = f"""{line}; clustrix stage a -- sh -c 'cat order >seen'
        test -e mended; cmp order seen; echo same >{RESULT}"""
    job = fail_once(user, text)
    user.script(f"set -e\n{text}\n# mended", "new.sh")
    assert_right(user.job(user.clustrix("retry", job, *options).stdout), "same\n")


def test_a_retry_with_another_seed_draws_anew(user):
    job = fail_once(user, f"""python3 draw.py; clustrix stage a -- test -e mended
        cut -c1 order >{RESULT}""", "--export=ALL,SEED=1")
    assert_right(user.job(user.clustrix("retry", job, "--export=SEED=2").stdout), "2\n")


def test_unless_work_rests_on_the_first_draw(user):
    job = fail_once(user, "python3 draw.py; clustrix stage a -- sh -c 'cat order >seen'\n"
                    "test -e mended", "--export=ALL,SEED=1")
    retried = user.job(user.clustrix("retry", job, "--export=SEED=2").stdout)
    assert_stopped(retried, "order", "--fresh")
    assert user.read("order") == user.read("seen")


def test_a_mended_analysis_that_would_read_later_rows_stops_the_job(user):
    user.write("total.py", TOTAL)
    job = fail_once(user, """mkdir -p out
        for k in 1 2; do clustrix stage s$k -- sh -c "seq 10 >>out/rows"; python3 total.py $k >t$k
        done; clustrix stage last -- test -e mended""")
    user.write("total.py", TOTAL.replace("turn", "round"))
    assert_stopped(user.job(user.clustrix("retry", job).stdout), "t1", "--fresh")


@pytest.mark.parametrize("start", [": >rows", "rm -f rows"])
def test_a_stage_that_runs_again_does_not_get_its_old_rows_back(user, start):
    job = fail_once(user, f"""{start}; clustrix stage a -- sh -c "echo $K >>rows"
        clustrix stage b -- test -e mended; cp rows {RESULT}""", "--export=ALL,K=1")
    assert_right(user.job(user.clustrix("retry", job, "--export=K=2").stdout), "2\n")


def test_nor_is_it_a_second_edit_to_move_its_new_file(user):
    job = fail_once(user, f"""
        for i in 1 2; do clustrix stage a$i -- sh -c "echo $K$i >out"; mv out out$i; done
        cat out1 out2 >both; clustrix stage b -- test -e mended; cp both {RESULT}
    """, "--export=ALL,K=1")
    assert_right(user.job(user.clustrix("retry", job, "--export=K=2").stdout), "21\n22\n")


ADDER = "import os, sys; print(os.getpid() if sys.argv[2:] else 'mine', file=open('all', 'a'))"


@pytest.mark.parametrize("word", ["all", "nothing"])
def test_a_row_that_a_program_adds_to_a_shared_file_is_there_once(user, word):
    user.write("add.py", ADDER)
    job = submit_work(user, f"python3 add.py {word}; $WORK 1 >sum; cat all sum >{RESULT}")
    job.wait_for_log("is ready")
    user.sh("echo theirs >>all")
    request_save(job)
    assert_resumed(job, f"mine\ntheirs\n{SUM}")


@pytest.mark.parametrize("is_shared", [False, True])
def test_another_row_than_before_stops_the_job(user, is_shared):
    user.write("add.py", ADDER)
    job = submit_work(user, "python3 add.py nothing --differs; $WORK 1")
    job.wait_for_log("is ready")
    if is_shared:
        user.sh("echo theirs >>all")
    request_save(job)
    assert_stopped(job, "all for the second time", restarts=1)


@pytest.mark.parametrize("line", [
    "echo 1 | xargs -I{} clustrix stage s{} -- ./rows.py t{}.dat",
    "bash -c 'clustrix stage s$0 -- ./rows.py t$0.dat' 1"])
def test_a_name_that_is_yet_to_be_filled_in_is_no_new_name(user, line):
    user.write("rows.py", "#!/usr/bin/python3\nimport os, signal, sys\n"
               "save = os.environ['CLUSTRIX_CHECKPOINT']\n"
               "signal.signal(signal.SIGUSR1, lambda *_: (open(save, 'w').write('1'), exit()))\n"
               "rows = open(sys.argv[1], 'a')\n"
               "if 'CLUSTRIX_RESUME' not in os.environ:\n"
               "    print('a', file=rows, flush=True); os.write(2, b'it is ready\\n')\n"
               "    signal.pause()\n"
               "print('b', file=rows)\n")
    user.run("chmod", "+x", "rows.py")
    job = submit_work(user, f"{line}; cp t1.dat {RESULT}")
    request_save(job)
    assert_right(job, "a\nb\n", restarts=1)


@pytest.mark.parametrize("line", ["gzip -nc out/sum >>all", "printf '%s ' $(cat out/sum) >>all"])
def test_bytes_that_are_no_lines_are_appended_once(user, line):
    job = submit_turns(user, line, "zcat -f all | xargs", output="--out=out/sum")
    assert_resumed(job, "550 5500 55\n")


MEAN = "import sys; print(open(sys.argv[1] + '.' + 'NAME').read(), end='')"


@pytest.mark.parametrize("start, name, to", [
    ("", "dat", "$CLUSTRIX_OUT/"), ("mkdir -p $CLUSTRIX_DIR/run; cd $_", "dat", ""),
    ("mkdir -p ../$SLURM_JOB_ID; cd $_", "dat", ""), ("", "log", ""), ("", "ckpt", "")])
def test_an_analysis_that_finds_its_file_by_itself_keeps_its_answer(user, start, name, to):
    user.write("mean.py", MEAN.replace("NAME", name))
    job = submit_turns(user, f"python3 $SLURM_SUBMIT_DIR/mean.py run >{to}m$k",
                       f"cat {to}m10 {to}m100 {to}m1", output=f"--out=run.{name}", start=start)
    assert_resumed(job, "550\n5500\n55\n")


@pytest.mark.parametrize("line, end", [
    ("if [ -f t ]; then paste -d, t out/$k >new; mv new t; else cp out/$k t; fi", "tr , '\\n' <t"),
    ("cat $(ls -t out/* | head -n 1) >m$k", "cat m10 m100 m1"),
    ("mkdir -p all; cp out/$k all/$(ls all | wc -l)", "cat all/*")])
def test_lines_that_take_another_way_leave_what_they_first_did(user, line, end):
    assert_resumed(submit_turns(user, line, end, output="--out=out/$k"), "550\n5500\n55\n")


def test_a_driver_that_reads_a_later_stages_file_stops_the_job(user):
    user.write("drive.py", """import subprocess
for k in 10, 100, 1:
    wait = "" if k == 1 else "--seconds=0"
    subprocess.run(f"clustrix stage s{k} -- $WORK {k} {wait} --out=sum", shell=True, check=True)
    print(open("sum").read())
""")
    job = submit_work(user, f"python3 drive.py >{RESULT}")
    request_save(job)
    assert_stopped(job, "drive.py", "a file of its own", restarts=1)


def test_a_program_does_not_see_the_rows_that_were_just_appended_again(user):
    user.write("count.py", "print(len(open('all').readlines()))")
    job = submit_work(user, f"""for k in 1 2; do
            [ $k = 2 ] && wait= || wait=--seconds=0
            clustrix stage s$k -- $WORK $k $wait --out=sum; cat sum >>all; python3 count.py >n$k
        done; cat n1 n2 >{RESULT}""")
    request_save(job)
    assert_resumed(job, "1\n2\n")


def test_another_jobs_row_does_not_give_way_to_one_like_it(user):
    job = submit_turns(user, 'echo "row $k" >>all\n'
                       "until [ -e go -o ! -e $CLUSTRIX_DIR/attempts/1 ]; do :; done", "cat all",
                       output="--out=sum", before="echo turn $k")
    job.wait_for_log("is skipped")
    user.sh("echo row 7 >>all; touch go")
    assert_resumed(job, "row 10\nrow 100\nrow 7\nrow 1\n")
