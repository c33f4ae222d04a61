"""A script that runs again works on the inputs that it first had, or is stopped."""

import pytest
from harness.counter import request_save
from harness.work import ROWS, SUM, assert_resumed, assert_right, assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
DATA = "a\nb\nc\n"

EDITED_TWICE = {
    "sed": ("sed -i 1d data; $WORK 1", "b\nc\n"),
    "moved_over": ("t=$(mktemp -p .); tail -n +2 data >$t && mv $t data; $WORK 1", "b\nc\n"),
    "two_edits": ("sed -i s/a/aa/ data; sed -i s/b/x/ data; srun $WORK 1", "aa\nx\nc\n"),
    "before_a_stage": ("sed -i 1d data; clustrix stage a -- $WORK 1 --seconds=0 2>a.log\n"
                       "clustrix stage b -- $WORK 1", "b\nc\n"),
    "by_redirections": ("tail -n +2 <data >tmp$$; cat tmp$$ >data; $WORK 1", "b\nc\n"),
    "by_the_shell": ('rest=$(tail -n +2 data); echo "$rest" >data; $WORK 1', "b\nc\n"),
    "with_its_own_words": ('next=$(head -n 1 data); sed -i "/$next/d" data; $WORK 1', "b\nc\n"),
    "unnamed": ("python3 -c 'f = open(\"da\" \"ta\"); rest = f.read()[2:]; '"
                "'open(f.name, \"w\").write(rest)'; $WORK 1", "b\nc\n"),
    "under_make": ("printf 'a:\\n\\tsed -i 1d data\\n\\tclustrix stage a -- $(WORK) 1\\n' "
                   ">Makefile; make", "b\nc\n"),
    "beside_a_stage": ("clustrix stage a -- $WORK 1 &\n"
                       "until grep -q ready slurm-*; do sleep 0.1; done\n"
                       "clustrix stage b -- true; sed -i 1d data; echo edited; wait", "b\nc\n"),
    "inside_a_stage": ("clustrix stage a -- sh -c 'sed -i 1d data; $WORK 1; true'", "b\nc\n"),
}


@pytest.mark.parametrize("name", EDITED_TWICE)
def test_an_input_that_is_edited_for_the_second_time_is_put_back_and_the_job_stopped(user, name):
    script, edited_once = EDITED_TWICE[name]
    user.write("data", DATA)
    job = submit_work(user, script)
    if name == "beside_a_stage":
        job.wait_for_log("edited")
    request_save(job)
    assert_stopped(job, "data for the second time", "retry with --script", restarts=1)
    assert user.read("data") == edited_once


def test_a_job_that_was_stopped_for_an_edit_goes_on_without_that_command(user):
    user.write("data", DATA)
    job = submit_work(user, f"sed -i 1d data; $WORK 1 >sum; cat data sum >{RESULT}")
    request_save(job)
    assert_stopped(job, restarts=1)
    assert_stopped(user.job(user.clustrix("retry", job).stdout), "for the second time")
    rest = user.script(f"$WORK 1 >sum; cat data sum >{RESULT}", "mended.sh")
    assert_right(user.job(user.clustrix("retry", job, "--script", rest).stdout), f"b\nc\n{SUM}",
                 resumed=1)


def test_a_second_edit_before_a_stage_that_had_failed_stops_the_retry(user):
    user.write("data", DATA)
    job = user.submit("sed -i 1d data; clustrix stage a -- test -e mended")
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    assert_stopped(user.job(user.clustrix("retry", job).stdout), "data for the second time")
    assert user.read("data") == "b\nc\n"


EDITED_SOUNDLY = {
    "to_the_same": ("sed -i s/a/x/ data", "x\nb\nc\n"),
    "in_turns": ("for t in 1 2; do sed -i 1s/.*/$t/ data; cat data >copy$t; done", "2\nb\nc\n"),
    "from_a_template": ("cat data; seq 3 >data; echo ${CLUSTRIX_RESUME:+on} >>data; sed -i 1d data",
                        "2\n3\non\n"),
    "to_resume": ('sed -i s/a/x/ data; [ -z "$CLUSTRIX_RESUME" ] || sed -i s/b/on/ data',
                  "x\non\nc\n"),
    "with_the_word_to_resume": ('sed -i "1s/.*/x${CLUSTRIX_RESUME:+ on}/" data', "x on\nb\nc\n"),
    "by_appending_to_resume": ('sed -i s/a/x/ data; [ -z "$CLUSTRIX_RESUME" ] || echo on >>data',
                               "x\nb\nc\non\n"),
    "written_anew": ("python3 -c 'import os, sys; open(sys.argv[1], \"w\").write("
                     "os.environ[\"CLUSTRIX_ATTEMPT\"] + \"\\n\")' data", "1\n"),
    "by_a_variable": ("export R=${CLUSTRIX_RESUME:+on}; perl -pi -e 's/^a.*/a$ENV{R}/' data",
                      "aon\nb\nc\n"),
    "for_each_program": ("sed -i 1s/.*/1/ data; $WORK 1 --seconds=0 --state=own 2>a.log\n"
                         'sed -i 1s/.*/2/ data; WORK="clustrix stage a -- $WORK"', "2\nb\nc\n"),
    "after_a_look_at_the_save": ('n=$(cat data ${CLUSTRIX_RESUME:-} | wc -l); n=$((n > 3))\n'
                                 'sed -i "1s/.*/$n/" data', "1\nb\nc\n"),
    "a_count_of_attempts": ("n=$(cat tries || echo 0); echo $((n + 1)) >tries\n"
                            "[ $n -lt 5 ] || exit 1; cp tries data", "2\n"),
    "a_note_of_the_start": ('[ "$(cat state)" != done ] || exit; date >state', DATA),
    "from_a_copy": ("cat data >old; tail -n +2 old >data", "b\nc\n"),
    "copied_over": ("tail -n +2 data >new; cp new data", "b\nc\n"),
    "from_a_backup": ("cp data old; tail -n +2 old >data", "b\nc\n"),
    "from_its_new_name": ("mv data old; tail -n +2 old >data", "b\nc\n"),
    "appended_unnamed": ("python3 -c 'open(\"data\", \"a\").write(\"d\\n\")'", f"{DATA}d\n"),
    "appended_by_tee": ("echo d | tee -a data", f"{DATA}d\n"),
    "to_name_the_save": ('{ grep -v ^/ data; echo "/$CLUSTRIX_RESUME"; } >new; mv new data\n'
                         "trap '[ -z $CLUSTRIX_RESUME ] || sed -i s,^/.*ckpt.*,on, "
                         "$CLUSTRIX_RESULT' EXIT", f"{DATA}on\n"),
    "on_purpose": ("sed -i 1d data # every $CLUSTRIX_ATTEMPT", "c\n"),
    "as_a_stage": ("clustrix stage edit -- sed -i 1d data", "b\nc\n"),
}


@pytest.mark.parametrize("name", EDITED_SOUNDLY)
def test_an_edit_that_may_be_repeated_stops_no_job(user, name):
    lines, answer = EDITED_SOUNDLY[name]
    user.write("data", DATA)
    job = submit_work(user, f"{lines}\n$WORK 1\ncp data {RESULT}")
    request_save(job)
    assert_resumed(job, answer)


@pytest.mark.parametrize("first_lines", ["", "date +%N >>data"])
def test_each_stage_of_a_sweep_finds_its_own_edit(user, first_lines):
    user.write("data", DATA)
    job = submit_work(user, f"""
        {first_lines}
        for wait in 0 00 900; do
            sed -i 1s/.*/T$wait/ data
            clustrix stage s$wait -- sh -c "head -n 1 data; [ $wait = 900 ] && exec $WORK 1; :"
            head -n 1 data
        done >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, f"T0\nT0\nT00\nT00\nT900\n{SUM}T900\n")


def test_a_stop_says_so_where_not_all_edited_files_could_be_kept(user):
    for number in range(60):
        user.write(f"{number}.csv", DATA)
    job = submit_work(user, "sed -i 1d *.csv; $WORK 1")
    request_save(job)
    assert_stopped(job, "for the second time", "restore them", restarts=1)


def test_a_number_from_a_file_that_each_attempt_counts_up_stops_the_job(user):
    job = submit_work(user, "n=$(cat run || echo 1); echo $((n + 1)) >run; $WORK $n")
    request_save(job)
    assert_stopped(job, "run for the second time", restarts=1)
    assert user.read("run") == "2\n"


def test_a_stage_whose_turn_has_another_number_on_the_rerun_stops_the_job(user):
    job = submit_work(user, """
        [ -d done ] || { mkdir done; touch 0.in 900.in; }
        for f in *.in; do
            i=$((i + 1))
            clustrix stage $f -- $WORK $i --seconds=${f%.in}
            mv $f done
        done
    """)
    job.wait_for_log("work 2 of rank 0 is ready")
    job.cancel("--batch", "--signal=USR1")
    assert_stopped(job, "counts the turns", restarts=1)


@pytest.mark.parametrize("keeper", ["mv", "cp"])
def test_the_backup_of_an_older_output_is_made_once(user, keeper):
    user.write("rows", "old\n")
    job = submit_work(user, f"{keeper} rows rows.1; $WORK 1 rows >rows; cat rows.1 rows >{RESULT}")
    request_save(job)
    assert_resumed(job, f"old\n{ROWS}")


def test_a_programs_own_save_is_copied_over_its_input_in_each_attempt(user):
    user.write("CONTCAR", "0 0\n")
    job = submit_work(user, f"cp CONTCAR POSCAR; $WORK 1 --to=CONTCAR --from=POSCAR >{RESULT}")
    request_save(job)
    assert_right(job, restarts=1, resumed=2)
    assert user.read("POSCAR") == user.read("CONTCAR") != "0 0\n"


def test_a_rerun_that_would_remove_the_only_copy_of_older_results_is_stopped(user):
    user.mkdir("out")
    user.write("out/rows", "old\n")
    job = submit_work(user, "rm -rf out.old; mv out out.old; mkdir out; $WORK 1")
    request_save(job)
    assert_stopped(job, "would remove", "out.old", restarts=1)
    assert user.read("out.old/rows") == "old\n"


def test_a_list_that_the_script_works_off_stops_no_job(user):
    user.write("todo", "0\n1\n")
    job = submit_work(user, f"""
        while [ -s todo ]; do
            [ $(head -n 1 todo) = 0 ] || $WORK 1 >{RESULT}
            sed -i 1d todo
        done
    """)
    request_save(job)
    assert_resumed(job)


PATTERNS = {
    "loop": ('for f in *.dat; do clustrix stage $f -- $WORK $(cat $f) >sum-$f; done\n'
             f"echo sum-* >{RESULT}", "sum-1.dat\n"),
    "merged": (f"sort *.dat -o all.dat\n$WORK 1\ncp all.dat {RESULT}", "1\n"),
    "directories": (f"mkdir -p a; for d in */; do wc -c <1.dat; done >{RESULT}\n"
                    "mkdir -p b; $WORK 1", "2\n"),
    "element": (f"all=(*.dat)\necho 0 >0.dat; $WORK 1; echo ${{all[0]}} >{RESULT}", "1.dat\n"),
    "function": ('all() { for f in *.dat; do clustrix stage $1$f -- $2 >$1$f; done; }\n'
                 f'all x "$WORK 1"\nall y true\necho y*.dat >{RESULT}', "y1.dat yx1.dat\n"),
    "turn_after_turn": ("for i in 2 3; do\n[ -e $i.dat ] || { cat *.dat >new; mv new $i.dat; }\n"
                        f"[ $i = 3 ] || $WORK 1\ndone\ncp 3.dat {RESULT}", "1\n1\n"),
    "parts": ("clustrix stage a -- $WORK 2 --seconds=0 2>a.log\ncat *.dat >all\n"
              f"clustrix stage b -- $WORK 1 rows >2.dat; cp all {RESULT}", "1\n"),
    "sourced": (f"echo 'sort *.dat -o all.dat' >lib; . ./lib; $WORK 1; cp all.dat {RESULT}", "1\n"),
    "inner_script": (f"echo 'sort *.dat -o all.dat' >in; sh in; $WORK 1; cp all.dat {RESULT}",
                     "1\n"),
    "in_a_stage": ("clustrix stage a -- bash -c 'sort *.dat -o all.dat; $WORK 1; :'\n"
                   f"cp all.dat {RESULT}", "1\n"),
    "copied": (f"for f in *.dat; do cp $f old$f; done\n$WORK 1\necho old* >{RESULT}", "old1.dat\n"),
    "through_scratch": (f"s=$(mktemp -d -p .); cp *.dat $s; ls $s >{RESULT}\n$WORK 1 rows >2.dat",
                        "1.dat\n"),
    "find": ("find . -name '*.dat' -print0 | xargs -0 sort -o all.dat\n"
             f"$WORK 1; cp all.dat {RESULT}", "1\n"),
    "ls": ("mkdir -p in; cp 1.dat in\nfor f in $(ls in); do cp in/$f in/old$f; done\n"
           f"$WORK 1; echo in/old* >{RESULT}", "in/old1.dat\n"),
    "counted": (f"n=$(ls *.dat | wc -l); $WORK 1 rows >2.dat; echo $n >{RESULT}", "1\n"),
    "numbered_by_a_count": ("mkdir -p run0; d=run$(ls -d run* | wc -l); mkdir -p $d\n"
                            f"$WORK 1 >$d/sum; echo run*/sum >{RESULT}", "run1/sum\n"),
    "own_save": (f"sh -c 'echo $# >>seen.log; exec $WORK 1 --state=2.dat' - *.dat\n"
                 f"cp seen.log {RESULT}", "1\n2\n"),
    "finds_a_save": ("for f in *.dat; do last=$f; done\ntouch 2.dat; $WORK 1\n"
                     f"echo $last >{RESULT}", "2.dat\n"),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_of_inputs_matches_none_of_the_jobs_outputs(user, name):
    script, answer = PATTERNS[name]
    user.write("1.dat", "1\n")
    job = submit_work(user, script)
    request_save(job)
    assert_resumed(job, answer)


def test_a_find_that_would_run_a_command_on_the_jobs_outputs_stops_it(user):
    user.write("1.dat", "1\n")
    job = submit_work(user, "find . -name '*.dat' -exec sort -o all.dat {} +\n$WORK 1")
    request_save(job)
    assert_stopped(job, "would now match ./all.dat", restarts=1)
    assert user.read("all.dat") == "1\n"


OUTPUT_AS_INPUT = {
    "listed_by_a_program": ("python3 -c 'import glob\n"
                            "for name in glob.glob(\"*.dat\"): open(name).read()'\n"
                            "$WORK 1 rows >2.dat", "has read"),
    "picked_as_the_newest": ("last=$(ls *.dat | tail -n 1)\n"
                             "clustrix stage a -- $WORK 1 rows $last >2.dat", "its own half"),
}


@pytest.mark.parametrize("name", OUTPUT_AS_INPUT)
def test_a_job_that_takes_its_half_written_output_for_an_input_is_stopped(user, name):
    script, cause = OUTPUT_AS_INPUT[name]
    user.write("1.dat", "1\n")
    job = submit_work(user, script)
    request_save(job)
    assert_stopped(job, cause, "2.dat", restarts=1)


def test_a_pattern_in_dash_matches_none_of_the_jobs_outputs(user):
    user.write("1.dat", "1\n")
    job = submit_work(user, f"#!/bin/dash\nsort *.dat -o all.dat\n$WORK 1\ncp all.dat {RESULT}")
    request_save(job)
    assert_resumed(job, "1\n")
    assert "leaves out" in job.log


def test_a_retry_takes_in_an_input_that_was_added_after_the_failure(user):
    user.write("1.dat", "1\n")
    job = user.submit(f"sort *.dat -o all.dat\n[ -e 2.dat ] || exit 1\ncp all.dat {RESULT}")
    user.clustrix("wait", job, status=1)
    user.write("2.dat", "2\n")
    assert_right(user.job(user.clustrix("retry", job).stdout), "1\n2\n")


# Task 0 reads and rewrites its file while task 1 is in this program too.
MEET = """import os, sys, time
task, attempt = sys.argv[1], os.environ["CLUSTRIX_ATTEMPT"]
def wait_for(name):
    while not os.path.exists(f"{name}.{attempt}.log"):
        time.sleep(0.01)
if task == "0":
    wait_for("here")
    open(f"t{task}").read()
    open(f"t{task}", "w").write(f"row of {attempt}")
open(f"{'made' if task == '0' else 'here'}.{attempt}.log", "w")
wait_for("made")
"""


def test_a_task_is_not_stopped_for_a_file_that_another_one_edits(user):
    user.write("meet.py", MEET)
    user.write("t0", "old")
    array = submit_work(user, f"python3 meet.py $SLURM_ARRAY_TASK_ID; $WORK 1 >{RESULT}",
                        "--array=0-1")
    tasks = [array.task(index) for index in (0, 1)]
    for task in tasks:
        request_save(task)
    assert_resumed(tasks[1])
