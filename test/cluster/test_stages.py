"""A stage has checkpoints of its own, and one that is skipped leaves what it left before."""

import pytest
from harness import program
from harness.counter import request_save
from harness.work import ROWS, assert_resumed, assert_right, assert_stopped, submit_work

HANDED = '--to="$CLUSTRIX_CHECKPOINT" ${CLUSTRIX_RESUME:+--from="$CLUSTRIX_RESUME"}'
RESULT = '"$CLUSTRIX_RESULT"'
# It is warned once all that stands above it has finished.
LATER = "clustrix stage later -- $WORK 1 >/dev/null"


@pytest.mark.parametrize("launch, arguments", [
    pytest.param("", "", marks=pytest.mark.main_path), ("srun", ""), ("", HANDED),
    ("srun --export=NONE", ""),
])
@pytest.mark.parametrize("first, second", [("", "--seconds=0"), ("--seconds=0", "")])
def test_each_stage_resumes_from_its_own_checkpoint(user, launch, arguments, first, second):
    job = submit_work(user, f"""
        clustrix stage a -- {launch} $WORK 1 {first} {arguments} >a
        clustrix stage b -- {launch} $WORK 1000 {second} {arguments} >b
        cat a b >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "55\n55000\n")


def test_a_checkpoint_that_cannot_be_taken_off_another_stages_line_stops_the_job(user):
    job = submit_work(user, """
        if [ -n "$CLUSTRIX_RESUME" ]; then more="--from=$CLUSTRIX_RESUME"; fi
        clustrix stage a -- $WORK 1 $more
        clustrix stage b -- $WORK 1000 --seconds=0 $more
    """)
    request_save(job)
    assert_stopped(job, "stage b", "sh -c", restarts=1)
    assert "55000" not in job.log


def test_a_skipped_stage_leaves_its_output_wherever_that_led(user):
    job = submit_work(user, f"""
        clustrix stage file -- seq 3 >a
        clustrix stage pipe -- seq 4 | gzip >b.gz
        word=$(clustrix stage word -- echo five)
        clustrix stage append -- echo six >>c
        echo header >d
        clustrix stage header -- echo seven >>d
        {{ echo begin; clustrix stage group -- echo eight; echo end; }} >e
        clustrix stage tee -- echo nine | tee -a f
        clustrix stage edited -- echo x >g
        clustrix stage edit -- sed -i s/x/ten/ g
        : >h
        clustrix stage own -- sh -c 'echo eleven >>h'
        clustrix stage value -- sh -c 'echo first >"$CLUSTRIX_RESULT"'
        {LATER}
        echo $(cat a; gunzip <b.gz; echo $word; cat c d e f g h) >>{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "first\n"
                        "1 2 3 1 2 3 4 five six header seven begin eight end nine ten eleven\n")
    assert job.log.count("is skipped") == 11
    assert not (job.dir / "carried").exists()


@pytest.mark.parametrize("line, answer", [
    (f"STAGE >{RESULT}", ROWS),
    (f"STAGE | sort -rn >{RESULT}", "".join(reversed(ROWS.splitlines(True)))),
    (f"rows=$(STAGE); echo \"$rows\" >{RESULT}", ROWS),
    (f"STAGE >>rows; cp rows {RESULT}", ROWS),
])
def test_an_interrupted_stage_prints_all_of_its_rows(user, line, answer):
    job = submit_work(user, line.replace("STAGE", "clustrix stage a -- $WORK 1 rows"))
    request_save(job)
    assert_resumed(job, answer)


# The command ends only once what it has printed has reached the value.
ECHO = "sh -c 'echo $0; until grep -qs $0 \"$VALUE\"; do sleep 0.1; done'"
INSIDE = f"sh -c 'echo $0 >>{RESULT}; until [ $(wc -l <{RESULT}) = 2 ]; do sleep 0.1; done'"
VALUE_WRITERS = {
    "tee": f"{{ clustrix stage a -- {ECHO} x; clustrix stage b -- {ECHO} y; }} | tee -a {RESULT}",
    "redirected": f"{{ clustrix stage a -- {ECHO} x; echo y; }} | cat >>{RESULT}",
    "loop": f'{{ clustrix stage a -- {ECHO} x; echo y; }} |\n'
            f'while read -r row; do echo "$row" >>{RESULT}; done',
    "beside": f"clustrix stage a -- {ECHO} x >>{RESULT} &\n"
              f"clustrix stage b -- {ECHO} x >/dev/null; wait; echo y >>{RESULT}",
    "each_by_itself": f"for row in x y; do clustrix stage $row -- {INSIDE} $row & done; wait",
}


@pytest.mark.parametrize("name", VALUE_WRITERS)
def test_what_was_appended_to_the_value_during_a_stage_is_there_once(user, name):
    job = submit_work(user, f"export VALUE={RESULT}\n{VALUE_WRITERS[name]}\n{LATER}\n"
                            f"sort -o {RESULT} {RESULT}")
    request_save(job)
    assert_resumed(job, "x\ny\n")


def test_of_stages_side_by_side_the_last_to_have_written_the_value_has_it(user):
    job = submit_work(user, f"""
        clustrix stage slow -- sh -c 'touch on; until [ -e go ]; do sleep 0.1; done
                                      echo slow >{RESULT}' &
        if [ -e go ]; then wait; else until [ -e on ]; do sleep 0.1; done; fi
        clustrix stage fast -- sh -c 'echo fast >{RESULT}'
        touch go; wait
        {LATER}
    """)
    request_save(job)
    assert_resumed(job, "slow\n")


def test_a_value_that_a_stage_and_the_script_wrote_at_once_stops_a_rerun(user):
    job = submit_work(user, f"""
        (until [ -s {RESULT} ]; do sleep 0.1; done; echo y >>{RESULT}) &
        clustrix stage a -- {INSIDE} x
        {LATER}
    """)
    request_save(job)
    assert_stopped(job, "Stage a", "at the same time", restarts=1)


def test_a_stage_in_a_subshell_of_another_script_is_handed_only_its_own(user):
    user.write("inner.sh", f"""
        (clustrix stage a -- $WORK 1 {HANDED}
         clustrix stage b -- $WORK 1000 --seconds=0 {HANDED}) | cat
    """)
    job = submit_work(user, f"bash inner.sh >{RESULT}")
    request_save(job)
    assert_resumed(job, "55\n55000\n")


def test_a_stage_that_starts_over_appends_its_rows_once(user):
    user.script("echo $RANDOM; echo it is ready >&2; sleep $((CLUSTRIX_ATTEMPT ? 0 : 600))", "draw")
    job = user.submit(f"clustrix stage a -- ./draw >>rows; wc -l <rows >{RESULT}")
    request_save(job)
    assert_right(job, "1\n", restarts=1)


def test_a_large_file_is_kept_without_a_copy(user):
    job = submit_work(user, f"""
        clustrix stage large -- head -c 70M /dev/zero >large
        stat -c '%i %s' large >>seen
        {LATER}
        uniq seen | cut -d' ' -f2 >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, f"{70 << 20}\n")


def test_more_than_the_limit_through_a_pipe_stops_only_a_rerun(user):
    job = submit_work(user, f"""
        clustrix stage large -- head -c 1025M /dev/zero | wc -c >>counts
        {LATER}
    """)
    request_save(job)
    assert_stopped(job, "stage large", "limit of 1 GiB", restarts=1)
    assert user.read("counts").startswith(f"{1025 << 20}\n")


def test_a_tree_that_the_script_removes_comes_back_as_its_stage_left_it(user):
    job = submit_work(user, f"""
        rm -rf tree
        clustrix stage unpack -- sh -c 'mkdir -p tree/empty; echo "echo ran" >tree/tool
            chmod 750 tree/tool; ln -s tool tree/link'
        {LATER}
        echo $(tree/link; stat -c %a tree/tool; ls tree) >{RESULT}
    """)
    request_save(job)
    assert_resumed(job, "ran 750 empty link tool\n")
    assert "stage unpack has finished before" in job.log


def test_a_stage_runs_again_for_the_temporary_files_that_it_made(user):
    job = submit_work(user, f"""
        scratch=$(mktemp -d)
        clustrix stage fetch -- sh -c 'echo data >$0/input' $scratch
        {LATER}
        cp $scratch/input {RESULT}
    """)
    request_save(job)
    assert_resumed(job, "data\n")


def retry_with(user, job, script):
    user.clustrix("wait", job, status=1)
    user.script(script, "new.sh")
    return user.job(user.clustrix("retry", job, "--script=new.sh").stdout)


def test_a_new_command_runs_its_stage_again_and_those_after_it(user):
    script = f"""
        clustrix stage kept -- sh -c 'echo once >>turns'
        clustrix stage changed -- echo %s >word
        clustrix stage later -- cp word copy
        cat turns copy >{RESULT}
        exit %d
    """
    job = user.submit(script % ("old", 1))
    assert_right(retry_with(user, job, script % ("new", 0)), "once\nnew\n")


def test_a_stage_that_ran_after_a_failure_runs_again(user):
    job = user.submit(f"""
        clustrix stage first -- sh -c 'echo half >word; [ -e mended ] && echo whole >word'
        clustrix stage second -- cp word copy
        cp copy {RESULT}
    """)
    user.clustrix("wait", job, status=1)
    user.write("mended", "")
    assert_right(user.job(user.clustrix("retry", job).stdout), "whole\n")


def test_a_stage_name_is_used_once(user):
    twice = user.submit("for i in 1 2; do clustrix stage a -- echo turn $i || true; done")
    sound = user.submit(f"""
        until clustrix stage flaky -- sh -c '[ -e tried ] || ! touch tried'; do :; done
        for i in 1 2; do
            clustrix stage outer$i -- sh -c "clustrix stage inner -- echo $i" >>{RESULT}
        done
    """)
    assert_stopped(twice, "stage name a is used twice")
    assert_right(sound, "1\n2\n")


def test_a_stage_that_a_guard_skips_half_done_stops_the_job(user):
    job = submit_work(user, "[ -e rows ] || clustrix stage a -- $WORK 1 rows >rows")
    request_save(job)
    assert_stopped(job, "without running stage a", restarts=1)


def test_the_stages_of_a_c_program_have_their_own_checkpoints(user):
    job = user.submit(str(program("staged", "-lclustrix")))
    request_save(job)
    assert_right(job, "55 55000", restarts=1, resumed=1)


def test_a_program_beside_a_stage_keeps_its_checkpoint_though_the_stages_is_newer(user):
    job = submit_work(user, f"""
        $WORK 1000 >b &
        clustrix stage a -- $WORK 1 {HANDED} --late=1 >a
        wait; cat a b >{RESULT}
    """)
    request_save(job, 2)
    assert_resumed(job, "55\n55000\n", copies=2)


def test_a_program_beside_a_stage_may_not_read_its_checkpoint(user):
    job = submit_work(user, f"""
        {{ until [ -e up$CLUSTRIX_ATTEMPT ]; do sleep 0.1; done
          $WORK 1000 --seconds=0 >b; echo yes >ended; }} &
        clustrix stage a -- sh -c 'touch up$CLUSTRIX_ATTEMPT
            [ $CLUSTRIX_ATTEMPT = 0 ] || sleep 600; exec "$@"' - $WORK 1 {HANDED} >a
    """)
    job.wait_until(lambda: user.read("ended"))
    request_save(job)
    assert_stopped(job, "Two programs", restarts=1)


def test_a_checkpoint_from_before_a_stage_is_not_that_of_a_program_after_it(user):
    """Its writer ends too soon to be seen, and is then skipped."""
    job = submit_work(user, """
        [ -e a ] || { echo 5 15 >"$CLUSTRIX_CHECKPOINT.1"; touch a; }
        clustrix stage a -- $WORK 1 --state=own
        $WORK 1000 --seconds=0
    """)
    request_save(job)
    assert_stopped(job, "Two programs", restarts=1)


def test_a_count_of_nothing_that_a_stages_reader_has_appended_stops_the_job(user):
    job = submit_work(user, "clustrix stage a -- $WORK 1 | wc -l >>count")
    request_save(job)
    assert_stopped(job, "in place of >>", restarts=1)
