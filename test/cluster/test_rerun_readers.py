"""Readers of a program's output whose own output does not show what they do with it."""

import pytest
from harness.work import HAS_FUNSUB, ROWS, assert_resumed, assert_stopped, interrupted

RESULT = '"$CLUSTRIX_RESULT"'
ADD = "while read -r row; do total=$((total + row)); done"
SIFT = ("while read -r row; do case $row in *[a-z]*) echo $row >&2 ;; "
        "*) total=$((total + row)) ;; esac; done")
STAMP = 'while read -r line; do echo "$(date) $line"; done'
SUM_TO = "awk '{ total += $1 } END { print total }' >"

# Each would give another answer for the rest of the rows than for all of them.
ADDING = {
    "loop": f"{ADD} < <($WORK 1 rows); echo $total >{RESULT}",
    "loop_in_a_pipe": f"$WORK 1 rows | {{ {ADD}; echo $total >{RESULT}; }}",
    "loop_into_a_log": f"$WORK 1 rows | {{ {ADD}; echo $total >{RESULT}; }} >x.log",
    "loop_with_errors": f"$WORK 1 rows 2>&1 | {{ {SIFT}; echo $total >{RESULT}; }} >x.log",
    "arithmetic": f"$WORK 1 rows | while read r; do ((t += r)); echo $t >>{RESULT}; done",
    "counter_in_a_word": f"$WORK 1 rows | while read r; do echo $((n += 1)) >>{RESULT}; done",
    "tee": f"$WORK 1 rows | tee >({SUM_TO}{RESULT}) >rows",
    "awk": """$WORK 1 rows | awk '{ t += $1 } END { print t >ENVIRON["CLUSTRIX_RESULT"] }'""",
    **({"funsub": f'x=${{ $WORK 1 rows; }}; echo "$x" >{RESULT}'} if HAS_FUNSUB else {}),
}
ECHOING = {
    "loop": f'$WORK 1 rows | while IFS= read -r row; do echo "$row" >>{RESULT}; done',
    "time_stamps": f'$WORK 1 rows | tee {RESULT} | while read r; do echo "$(date) $r"; done',
    "logger": f"log() {{ {STAMP}; }}; $WORK 1 rows | tee {RESULT} | log >run.log",
    "tee": f"$WORK 1 rows | tee >(grep -c . >count.log) >{RESULT}",
    "awk": f"$WORK 1 rows | tee {RESULT} | awk '$1 > 3 {{ print }}'",
}


@pytest.mark.parametrize("name", ADDING)
def test_a_reader_that_remembers_stops_the_job(user, name):
    assert_stopped(interrupted(user, ADDING[name]), "only the rest", restarts=1)


@pytest.mark.parametrize("name", ADDING)
def test_and_gets_all_rows_from_a_stage(user, name):
    job = interrupted(user, ADDING[name].replace("$WORK", "clustrix stage rows -- $WORK"))
    if ">>" in ADDING[name]:
        assert_stopped(job, "loop that appends", restarts=1)
    else:
        assert_resumed(job, ROWS if name == "funsub" else "55\n")


@pytest.mark.parametrize("name", ECHOING)
def test_one_that_takes_each_row_by_itself_goes_on(user, name):
    assert_resumed(interrupted(user, ECHOING[name].replace(RESULT, "rows") + f"; cp rows {RESULT}"),
                   ROWS)


@pytest.mark.parametrize("lines", [f"exec > >({STAMP} | tee -a run.log) 2>&1; %s",
                                   f"echo '%s 2>&1 | {STAMP}' >inner.sh; bash inner.sh"])
def test_time_stamps_on_a_log_with_errors_do_no_harm(user, lines):
    job = interrupted(user, lines % f"$WORK 1 --out={RESULT}")
    assert_resumed(job)


@pytest.mark.parametrize("head", ["head", "0"])
@pytest.mark.parametrize("lines", ["exec > >(tee -a rows); %s", "{ %s; } | tee -a rows"])
def test_a_header_goes_through_a_tee_of_the_whole_script_once(user, lines, head):
    job = interrupted(user, lines % f"echo {head}; $WORK 1 rows")
    assert job.wait() == "COMPLETED"
    assert user.read("rows") == f"{head}\n{ROWS}"
