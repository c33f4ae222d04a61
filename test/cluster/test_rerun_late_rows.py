"""Rows at the seam of a warned program: those after its save, and those that are like its first."""

import pytest
from harness.work import assert_right, assert_stopped, interrupted

RESULT = '"$CLUSTRIX_RESULT"'
# It saves when it is warned, after its fifth row, and then prints as many more as it is told.
GOES_ON = """import os, signal, sys
    form, more = sys.argv[1], int(sys.argv[2])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    is_first = not os.environ.get("CLUSTRIX_RESUME")
    for row in range(1, 6 + more) if is_first else range(6, 11):
        with open(sys.argv[3], "a") if sys.argv[3:] else open(1, "w", closefd=False) as rows:
            print(form.format(row, row * 37 % 11), file=rows)
        if row == 5:
            print("it is ready", file=sys.stderr, flush=True)
            signal.sigwait([signal.SIGUSR1])
            with open(os.environ["CLUSTRIX_CHECKPOINT"], "w") as save:
                save.write("5")
""".replace("\n    ", "\n")
WAYS_TO_PRINT = ["{} >rows", "{} >>rows", "clustrix stage a -- {} >rows",
                 "clustrix stage a -- {} | cat >rows", "{} rows", "clustrix stage a -- {} rows"]


@pytest.mark.parametrize("way", WAYS_TO_PRINT)
@pytest.mark.parametrize("form, more", [("{0},{1}", 1), ("{1}", 3), ("{1},", 5),
                                        ("1\nstep {0}\nH 0", 2)])
def test_rows_printed_after_the_warned_save_are_there_once(user, way, form, more):
    user.write("on.py", GOES_ON)
    job = interrupted(user, way.format(f"python3 on.py '{form}' {more}") + f"; cp rows {RESULT}")
    rows = "".join(form.format(row, row * 37 % 11) + "\n" for row in range(1, 11))
    assert_right(job, rows, restarts=1)


@pytest.mark.parametrize("way", WAYS_TO_PRINT)
def test_one_that_may_as_well_be_new_stops_the_job(user, way):
    user.write("on.py", GOES_ON)
    assert_stopped(interrupted(user, way.format("python3 on.py {1} 1")), "had printed last",
                   restarts=1)


@pytest.mark.parametrize("way", WAYS_TO_PRINT[:4])
def test_equal_rows_after_a_header_are_no_part_of_it(user, way):
    user.write("on.py", 'print("hits", flush=True)\n' + GOES_ON)
    job = interrupted(user, way.format("python3 on.py 0 0") + f"; cp rows {RESULT}")
    assert_right(job, "hits\n" + "0\n" * 10, restarts=1)


@pytest.mark.parametrize("way", WAYS_TO_PRINT[4:])
def test_a_program_that_may_have_counted_its_repeated_rows_stops_the_job(user, way):
    user.write("on.py", GOES_ON + 'print(len(open("rows").readlines()), file=open("count", "w"))')
    job = interrupted(user, way.format("python3 on.py {0},{1} 2"))
    assert_stopped(job, "may have counted them", restarts=1)
