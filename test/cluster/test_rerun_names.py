"""A script that runs again goes on under the names that it first chose, or is stopped."""

import pytest
from harness.work import ROWS, SUM, assert_resumed, assert_right, assert_stopped, interrupted

RESULT = '"$CLUSTRIX_RESULT"'
FREE = "n=1; while [ -e run$n ]; do n=$((n + 1)); done"


@pytest.mark.parametrize("script, names", [
    (f"{FREE}; mkdir run$n; $WORK 1 rows >run$n/rows", "run2 run1"),
    (f"{FREE}; mkdir -p run$n/out; cd run$n; clustrix stage a -- $WORK 1 --out=sum", "run2 run1"),
    (f"{FREE}; $WORK 1 rows >run$n", "run2 run1"),
    (f"{FREE}; clustrix stage a -- $WORK 1 rows >run$n", "run2 run1"),
    (f"for t in 1; do {FREE}; mkdir run$n; $WORK 1 >run$n/sum; done", "run2 run1"),
    ("n=1; until mkdir r00$n; do n=$((n + 1)); done; cd r00$n; $WORK 1 >sum", "r002 r001"),
    ("d=out; [ ! -d $d ] || d=$d.$(ls -d out* | wc -l); mkdir $d; $WORK 1 >$d/a", "out.1 out"),
])
def test_a_script_that_would_go_on_under_the_next_free_number_is_stopped(user, script, names):
    now, before = names.split()
    assert_stopped(interrupted(user, script), f"{now}, since", f"{before} taken", restarts=1)


def test_such_a_job_goes_on_with_the_first_name(user):
    rest = f"mkdir run$n; $WORK 1 rows >run$n/rows; cat run*/rows >{RESULT}"
    job = interrupted(user, f"{FREE}; {rest}")
    assert_stopped(job, restarts=1)
    mended = user.script(f"set -e; n=1; {rest}", "mended.sh")
    assert_right(user.job(user.clustrix("retry", job, "--script", mended).stdout), ROWS, resumed=1)


@pytest.mark.parametrize("script, answer", [
    (f"n=$(clustrix stage pick -- sh -c '{FREE}; echo $n')\n"
     f"set -e; mkdir run$n; $WORK 1 rows >run$n/rows; cat run*/rows >{RESULT}", ROWS),
    (f"{FREE}; mkdir run$n; $WORK 1 rows >run$n/rows # for each $CLUSTRIX_ATTEMPT\n"
     f"cat run*/rows >{RESULT}", ROWS),
    ("n=1; while [ -e run$n.log ]; do n=$((n + 1)); done\n"
     f"$WORK 1 --out={RESULT} >run$n.log", SUM),
    ("for n in 1 2; do [ ! -e run$n/sum ] || continue; rm -rf run$n; mkdir run$n\n"
     "    [ $n = 2 ] || { echo 0 >run1/sum; continue; }; $WORK 1 --out=run$n/sum\n"
     f"done; cat run*/sum >{RESULT}", f"0\n{SUM}"),
    ("a=1 b=2; mkdir -p run$a; echo 0 >run$a/sum; rm -rf run$b; mkdir -p run$b\n"
     f"$WORK 1 >run$b/sum; cat run*/sum >{RESULT}", f"0\n{SUM}"),
])
def test_other_numbered_names_stop_no_job(user, script, answer):
    assert_resumed(interrupted(user, script), answer)


@pytest.mark.parametrize("script", [
    "set -e; d=run$(date +%H%M%S.%N); mkdir $d; cd $d; $WORK 1 rows >rows; cd ..",
    'stamp=$(date +%s%N); out="run-$stamp"; mkdir -p "$out"; $WORK 1 rows >"$out/rows"',
    "export T=`date +%T.%N`; mkdir run$T && cd run$T; clustrix stage a -- $WORK 1 rows >rows\n"
    "cd ..",
    "mkdir -p run; $WORK 1 rows >run/rows-$(date +%N)",
    "for k in a; do d=run$(date +%N); mkdir $d; clustrix stage $k -- $WORK 1 rows >$d/rows; done",
])
def test_a_name_with_the_date_in_it_stays_as_it_first_was(user, script):
    assert_resumed(interrupted(user, f"{script}\ncat run*/rows* >{RESULT}"), ROWS)


@pytest.mark.parametrize("line", [
    "echo $(date +%N) >>times.log",
    "say() { echo $1 >>times.log; }; now=$(date +%N); say $now",
    "began=$(date +%s%N); mkdir -p run$began; echo $((began + 1)) >>times.log",
    "trap 'cp job.sh copy$(date +%N); ls -t copy* | head -n 1 >>times.log' EXIT",
])
def test_other_dates_are_those_of_each_attempt(user, line):
    assert_resumed(interrupted(user, f"{line}\n$WORK 1 >{RESULT}"))
    assert len(set(user.read("times.log").split())) == 2


def test_the_jobs_own_directory_and_links_are_not_in_its_way(user):
    job = interrupted(user, f"""set -e; mkdir out && cd out; ln -s .. top; ln -s ../job.sh
        $WORK 1 rows >rows; rm top job.sh; cd ..; [ ! -L top ]; cat out/* >{RESULT}""")
    assert_resumed(job, ROWS)


def test_a_link_that_the_script_turns_is_read_as_it_first_was(user):
    user.sh("mkdir old new; ln -s old latest")
    job = interrupted(user, f"""ln -sfn $(readlink latest) previous; ln -sfn new latest
        $WORK 1; readlink previous latest >{RESULT}""")
    assert_resumed(job, "old\nnew\n")


@pytest.mark.parametrize("line", [
    "mkdir out || exit 1", "cp job.sh copy; chmod a-w copy", "ln job.sh link",
    "mkdir out; [ -d out ] || echo none"])
def test_a_command_does_not_fail_for_what_it_has_made(user, line):
    assert_resumed(interrupted(user, f"set -e; {line}\n$WORK 1 >{RESULT}"))


def test_a_size_from_before_the_work_stays(user):
    job = interrupted(user, """mkdir -p run; du -sb run | cat >size; du -sb run >>sizes.log
        $WORK 1 rows >run/rows; head -n 1 sizes.log | cmp - size && echo 55 >"$CLUSTRIX_RESULT"
    """)
    assert_resumed(job)
