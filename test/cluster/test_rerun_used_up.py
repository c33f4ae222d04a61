"""Lines that merge, pack, copy or remove their files run again, and leave what they first did."""

import pytest
from harness.work import SUM, assert_resumed, assert_right, assert_stopped, interrupted

RESULT = '"$CLUSTRIX_RESULT"'


def turns(line, slow=2):
    return f"""for k in 1 2 3; do
        clustrix stage s$k -- sh -c "seq 4 | sed 's/$/ of $k/' >o$k
            [ $k != {slow} ] || exec $WORK 1 >sum"
        {line}
    done; wait
    """


ROWS = "".join(f"{row} of {turn}\n" for turn in (1, 2, 3) for row in (1, 2, 3, 4))


@pytest.mark.parametrize("slow", [2, 3])
@pytest.mark.parametrize("line", [
    "if [ $k = 1 ]; then cp o$k all; else tail -n +1 o$k >>all; fi",
    "python3 -c 'import sys; print(open(sys.argv[1]).read(), end=\"\")' o$k >>all",
    "cat o$k | tail -n +1 >>all"])
def test_merged_files_may_have_the_same_numbers(user, line, slow):
    assert_resumed(interrupted(user, f"{turns(line, slow)} cp all {RESULT}"), ROWS)


@pytest.mark.parametrize("start", ["rm -f all", ": >all"])
def test_also_above_a_program(user, start):
    job = interrupted(user, f"""{start}
        for k in 1 2 3; do seq 4 | sed "s/$/ of $k/" >o$k; cat o$k >>all
        done; $WORK 1; cp all {RESULT}""")
    assert_resumed(job, ROWS)


@pytest.mark.parametrize("start", ["", "set -e"])
@pytest.mark.parametrize("lines", [
    "cat a b >all; rm a b", "cat a b | sort >all; rm a b", "cat a b >>all; rm a b",
    "sort a b -o all; mkdir -p done; mv a b done", "gzip a b; zcat a.gz b.gz >all",
    "cat a b >c; gzip c; zcat c.gz >all"])
def test_inputs_that_are_used_up_are_not_lost(user, lines, start):
    user.write("a", "1\n")
    user.write("b", "2\n")
    assert_resumed(interrupted(user, f"{start}\n{lines}; $WORK 1; cp all {RESULT}"), "1\n2\n")


def test_a_file_that_the_owner_has_put_back_is_not_removed_for_having_been_packed(user):
    user.write("a", "1\n")
    job = user.submit("set -e; gzip a; clustrix stage b -- test -e mended")
    user.clustrix("wait", job, status=1)
    user.sh("echo 2 >a; touch mended")
    user.clustrix("wait", user.job(user.clustrix("retry", job).stdout), status=1)
    assert user.read("a") == "2\n"


def test_a_used_up_input_that_went_into_a_variable_stops_the_job(user):
    user.write("a", "1\n")
    assert_stopped(interrupted(user, "x=$(cat a); rm a; $WORK $x"), "since removed", restarts=1)


@pytest.mark.parametrize("line, end", [
    ("gzip o$k", "zcat o?.gz"), ("cp o$k c$k; rm o$k", "cat c?"),
    ("sort o$k >c$k && gzip o$k &", "cat c?"),
    ("mv --backup=numbered o$k c", "cat c.~* c")])
def test_so_it_is_with_the_files_of_stages(user, line, end):
    assert_resumed(interrupted(user, f"set -e; {turns(line, 3)} {end} >{RESULT}"), ROWS)


def test_a_stage_that_wrote_to_a_new_temporary_directory_runs_again(user):
    job = interrupted(user, f"""T=$(mktemp -d); echo data >in
        clustrix stage a -- dd if=in of=$T/x status=none
        cat $T/x >x; clustrix stage b -- $WORK 1; cp x {RESULT}""")
    assert_resumed(job, "data\n")


def test_a_directory_is_not_copied_into_its_copy(user):
    job = interrupted(user, f"mkdir -p in; touch in/a; cp -r in run; $WORK 1; ls run >{RESULT}")
    assert_resumed(job, "a\n")


def test_but_a_retry_brings_its_mended_files(user):
    user.sh("mkdir in; echo 1 >in/a")
    job = user.submit(f"set -e; cp -r in run; grep -q 2 run/a; ls run >{RESULT}")
    user.clustrix("wait", job, status=1)
    user.write("in/a", "2\n")
    assert_right(user.job(user.clustrix("retry", job).stdout), "a\n")


def test_a_value_that_the_turns_carry_in_a_file_starts_as_it_first_did(user):
    line = 'n=$(cat n 2>/dev/null || echo 0); echo $((n + k)) >n; seen="$seen $n"'
    assert_resumed(interrupted(user, f"{turns(line, 3)} echo $seen >{RESULT}"), "0 1 3\n")


YEARS = """for k in 1 2; do year=$(cat year)
        [ $k = 2 ] && wait= || wait=--seconds=0
        clustrix stage y$year -- $WORK 1 $wait >sum; echo $((year + 1)) >year
    done; cat year sum >"$CLUSTRIX_RESULT"
"""


def test_or_stops_the_job_if_that_was_an_input(user):
    user.write("year", "1990\n")
    job = interrupted(user, YEARS)
    assert_stopped(job, "year", "before the loop", restarts=1)
    mended = user.script(f"echo 1990 >year; {YEARS}", "mended.sh")
    assert_right(user.job(user.clustrix("retry", job, "--script", mended).stdout), f"1992\n{SUM}",
                 resumed=1)


def test_but_not_if_the_loop_starts_from_that_value(user):
    user.write("year", "1\n")
    text = YEARS.replace("for k in 1 2; do year=$(cat year)",
                         "first=$(cat year)\nfor k in $(seq $first 2); do year=$k")
    assert_resumed(interrupted(user, text), f"3\n{SUM}")


@pytest.mark.parametrize("pick", [
    "files=(data/*.txt); f=${files[$SLURM_ARRAY_TASK_ID]}",
    'f=$(ls data/*.txt | sed -n "$((SLURM_ARRAY_TASK_ID + 1))p")',
    'f=$(find data -name "*.txt" | sort | head -n $((SLURM_ARRAY_TASK_ID + 1)) | tail -n 1)'])
def test_a_retried_task_does_not_count_the_outputs_of_others(user, pick):
    user.sh("mkdir data; echo a >data/a.txt; echo b >data/b.txt")
    job = user.submit(f"set -e\n{pick}\ntest -e mended; cp $f got", "--array=1")
    user.clustrix("wait", job, status=1)
    user.sh("touch mended; echo other >data/a.out.txt")
    user.clustrix("retry", job)
    user.clustrix("wait", job)
    assert user.read("got") == "b\n"


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_a_sum_that_goes_to_an_inherited_descriptor_is_there_once(user, launcher):
    total = "awk '{ n += $1 } END { print n }'"
    assert_resumed(interrupted(user, f"exec 3>{RESULT}; {launcher} $WORK 1 | {total} >&3"))
