"""With no stages, a script that runs from its top again is right, or stopped with the cause."""

import re
import textwrap

import pytest
from harness import PLUGIN, program, wait_until
from harness.counter import request_save
from harness.work import HAS_FUNSUB, MPIRUN, ROWS, SUM, TWO_NODES, assert_resumed, assert_right
from harness.work import assert_stopped, submit_work

RESULT = '"$CLUSTRIX_RESULT"'
QUICK = "--seconds=0"
LOG = "slurm-$SLURM_JOB_ID.out"
DRIVER = "python3 -c 'import os, sys; [os.system(\"exec \" + line) for line in sys.argv[1:]]'"

SHARING = {
    "first_is_warned": (f"$WORK 1 >a; $WORK 1000 {QUICK} >b", 1),
    "second_is_warned": (f"$WORK 1 {QUICK} >a; $WORK 1000 >b", 1),
    "at_once": ("$WORK 1 >a & $WORK 1000 >b; wait", 2),
    "steps": (f"srun $WORK 1 >a; srun $WORK 1000 {QUICK} >b", 1),
    "steps_at_once": ("srun --overlap $WORK 1 >a & srun --overlap $WORK 1000 >b; wait", 2),
    "guard_skips_the_owner": (f"[ -e a ] || $WORK 1 >a; $WORK 1000 {QUICK} >b", 1),
    "loop": ("for k in 1 1000; do [ -e out$k ] || $WORK $k >out$k; done", 1),
    "driver": (f'{DRIVER} "$WORK 1" "$WORK 1000 {QUICK}"', 1),
    "steps_of_xargs": ("printf '1\\n1000\\n' | xargs -I@ srun $WORK @", 1),
    "step_of_driver": (f'{DRIVER} "srun $WORK 1" "$WORK 1000 {QUICK}"', 1),
    "driver_of_two": (f'cp $WORK copy; {DRIVER} "./copy 1000 {QUICK}" "$WORK 1"', 1),
}


@pytest.mark.parametrize("name", SHARING)
def test_two_programs_that_would_share_a_checkpoint_are_stopped(user, name):
    script, ready = SHARING[name]
    job = submit_work(user, script)
    request_save(job, ready)
    assert_stopped(job, "Two programs", "clustrix stage", restarts=1)
    assert (job.dir / f"checkpoints/ckpt.{job}.r0").exists()


def test_the_lines_that_a_stop_prints_mend_the_script(user):
    job = submit_work(user, f"$WORK 1; $WORK 1000 {QUICK}")
    request_save(job)
    assert_stopped(job, restarts=1)
    lines = re.findall(r"(?m)^clustrix: +(clustrix stage .*)$", job.log)
    again = user.job(user.clustrix("retry", job).stdout)
    assert_stopped(again, "Two programs")
    mended = submit_work(user, "\n".join(f"{line} >>{RESULT}" for line in lines))
    request_save(mended)
    assert_resumed(mended, "55\n55000\n")


SOUND = {
    "truncated": (f"$WORK 1 rows >rows; cp rows {RESULT}", ROWS),
    "value": (f"$WORK 1 rows >>{RESULT}", ROWS),
    "appended": (f"$WORK 1 rows >>rows; cp rows {RESULT}", ROWS),
    "header": (f"date +%N >rows; $WORK 1 rows >>rows; tail -n +2 rows >{RESULT}", ROWS),
    "group": (f"{{ echo a; $WORK 1 rows; echo b; }} >rows; cp rows {RESULT}", f"a\n{ROWS}b\n"),
    "tee": (f"$WORK 1 rows | tee rows; cp rows {RESULT}", ROWS),
    "driver_and_tee": (f'{DRIVER} "$WORK 1 rows" | tee rows & wait; cp rows {RESULT}', ROWS),
    "step": (f"srun $WORK 1 rows >rows; cp rows {RESULT}", ROWS),
    "in_step": (f"srun sh -c '$WORK 1 rows >rows; cp rows {RESULT}'", ROWS),
    "file_of_step": (f"srun -o rows -e /dev/null sh -c 'exec $WORK 1 rows 2>>{LOG}'\n"
                     f"cp rows {RESULT}", ROWS),
    # With a file for each task, Slurm 26.05 sends the errors there too, whatever --error says.
    "file_of_task": (f'srun -o rows.%t --open-mode=append sh -c "exec $WORK 1 rows 2>>{LOG}"\n'
                     f"cp rows.0 {RESULT}", ROWS),
    "launcher": (f"{MPIRUN} -n 1 $WORK 1 rows >rows; cp rows {RESULT}", ROWS),
    "filter": (f"$WORK 1 rows | grep -v x >rows; cp rows {RESULT}", ROWS),
    "exec": (f"exec $WORK 1 rows >{RESULT}", ROWS),
    **{f"exec_below_{name}": (f"{line} sh -c 'exec $WORK 1 rows >rows'; cp rows {RESULT}", ROWS)
       for name, line in (("stage", "clustrix stage a --"), ("wrapper", "timeout 900"),
                          ("step", "srun"), ("far_step", "srun -N 1 -n 1 -r 1"))},
    "temporary": (f"t=$(mktemp); trap 'rm $t' EXIT; $WORK 1 rows >$t; cp $t {RESULT}", ROWS),
    "trap_copies": (f"t=$(mktemp); trap 'cp $t rows; cp rows {RESULT}; rm $t' EXIT\n"
                    "$WORK 1 rows >$t", ROWS),
    "own_state": (f"$WORK 1 rows --state=mine >rows; cp rows {RESULT}", ROWS),
    "log": (f"$WORK 1 >run.log 2>&1 & tail -F run.log & wait %1; tail -n 1 run.log >{RESULT}", SUM),
    "nothing_piped_yet": (f"sum=$($WORK 1 | sort); echo $sum >{RESULT}", SUM),
    "looked_at": (f'[ "$CLUSTRIX_RESUME" ] && cat "$CLUSTRIX_RESUME"; $WORK 1 >{RESULT}', SUM),
    "other_arguments": (f"$WORK 1 --port=$RANDOM ${{CLUSTRIX_RESUME:+--again}} >{RESULT}", SUM),
    "other_branch": (f'if [ "$CLUSTRIX_RESUME" ]; then $WORK 1 --old; else $WORK 1 --new; fi '
                     f'>{RESULT}', SUM),
    "branch_that_ends": (f'[ "$CLUSTRIX_RESUME" ] && exec $WORK 1 --old >{RESULT}\n'
                         f"$WORK 1 --new >{RESULT}", SUM),
    "guard_skips_another": (f"[ -s a ] || $WORK 1000 {QUICK} >a; $WORK 1 >{RESULT}", SUM),
    "earlier_appender": (f"seq 3 >>rows; $WORK 1 >>rows; cp rows {RESULT}", f"1\n2\n3\n{SUM}"),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_resumed_program_has_all_of_its_output(user, name):
    script, answer = SOUND[name]
    job = submit_work(user, script, *(TWO_NODES if "far" in name else []))
    request_save(job)
    if name != "log":
        assert_resumed(job, answer)
        return
    assert job.wait() == "COMPLETED"
    assert user.clustrix("result", job).stdout == answer
    assert "has saved" in user.read("run.log")


APPENDER = """
    import os, signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    resume = os.environ.get("CLUSTRIX_RESUME")
    first = int(open(resume).read()) if resume else 1
    if resume:
        print("it has resumed", file=sys.stderr)
    {before}
    for row in range(first, 11):
        {write}
        if row == 5:
            print("it is ready", file=sys.stderr, flush=True)
            signal.sigwait([signal.SIGUSR1])
            open(os.environ["CLUSTRIX_CHECKPOINT"], "w").write("6")
            break
"""
REOPENS = ("", 'with open("rows", "a") as file: print(row, file=file)')
WRITERS = {
    "emptied": (": >rows; python3 rows.py", *REOPENS, ROWS),
    "removed": ("rm -f rows; python3 rows.py", *REOPENS, ROWS),
    "header": ("echo n >rows; python3 rows.py", 'file = open("rows", "a")',
               "print(row, file=file, flush=True)", f"n\n{ROWS}"),
    "prints_its_header_again": ("python3 rows.py >rows", 'print("n")', "print(row)", f"n\n{ROWS}"),
    "appends_its_header_again": ("python3 rows.py", 'file = open("rows", "a"); file.write("n\\n")',
                                 "print(row, file=file, flush=True)", f"n\n{ROWS}"),
    "rows_in_a_cycle": ("python3 rows.py >rows", "", "print(row % 5, flush=True)",
                        "1\n2\n3\n4\n0\n" * 2),
    "prints_all_again": ("python3 rows.py >rows", "for row in range(1, first): print(row)",
                         "print(row)", ROWS),
}


def submit_writer(user, script, before, write):
    text = textwrap.dedent(APPENDER).format(before=before, write=write)
    user.write("rows.py", text)
    job = user.submit(f"{script}\ncp rows {RESULT}")
    request_save(job)
    return job


@pytest.mark.parametrize("name", WRITERS)
def test_a_program_finds_the_file_that_it_had_been_writing(user, name):
    *parts, answer = WRITERS[name]
    assert_resumed(submit_writer(user, *parts), answer)


def test_a_program_that_empties_its_own_rows_is_stopped_and_they_are_kept(user):
    job = submit_writer(user, "python3 rows.py", 'file = open("rows", "w")',
                        "print(row, file=file, flush=True)")
    assert_stopped(job, "rows has lost", restarts=1)
    assert user.read(re.search(r"kept as (\S+)\.", job.error["message"])[1]) == ROWS[:10]


def test_a_log_that_the_program_starts_anew_keeps_its_earlier_part(user):
    job = submit_writer(user, "python3 rows.py; cp log.sim rows", 'file = open("log.sim", "w")',
                        'print("step" if row % 2 else "a = b + 1", row, file=file, flush=True)')
    assert job.wait() == "COMPLETED"
    assert [line.split()[-1] for line in user.read("rows").splitlines()] == ROWS.split()


def test_a_program_whose_file_has_another_name_in_each_attempt_is_stopped(user):
    job = submit_writer(user, "python3 rows.py $(mktemp -u rows.XXXX)",
                        'file = open(sys.argv[1], "a")', "print(row, file=file, flush=True)")
    assert_stopped(job, "another file", "same name", restarts=1)


# It saves after its third row, and in its first job dies after its sixth.
CRASHER = """
    import os, sys, time
    resume = os.environ.get("CLUSTRIX_RESUME")
    save = os.environ["CLUSTRIX_CHECKPOINT"]
    print("row", flush=True)
    for row in range(int(open(resume).read()) if resume else 1, 11):
        print(row, flush=True)
        if row == 3:
            with open(save + ".tmp", "w") as file:
                file.write("4")
            os.rename(save + ".tmp", save + ".1")
        if row == 6 and not resume:
            print("it is ready", file=sys.stderr, flush=True)
            while not os.path.exists("crash"):
                time.sleep(0.1)
            sys.exit(1)
"""


def crash_and_retry(user, line, code=CRASHER):
    user.write("rows.py", textwrap.dedent(code))
    job = user.submit(f"set -eo pipefail; {line}; cp rows {RESULT}")
    job.wait_for_log("is ready")
    user.write("crash", "")
    user.clustrix("wait", job, status=1)
    return user.job(user.clustrix("retry", job).stdout)


@pytest.mark.parametrize("line", [
    "python3 rows.py >rows", "python3 rows.py >>rows", "python3 rows.py | tee rows",
    "clustrix stage a -- python3 rows.py | cat -s >rows",
    "srun -o rows.%t sh -c 'exec python3 rows.py 2>>slurm-$SLURM_JOB_ID.out'; mv rows.0 rows",
])
def test_the_rows_since_the_last_save_of_a_program_that_crashed_are_there_once(user, line):
    assert_right(crash_and_retry(user, line), f"row\n{ROWS}")


@pytest.mark.parametrize("form", ["{} >rows", "{} >>rows", "clustrix stage a -- {} >rows",
                                  "clustrix stage a -- {} >>rows",
                                  "clustrix stage a -- {} | cat >rows"])
def test_numbered_rows_that_differ_after_a_crash_are_those_of_the_run_that_went_on(user, form):
    code = CRASHER.replace("print(row,", "print(row, bool(resume),")
    rows = "".join(f"{row} {row > 3}\n" for row in range(1, 11))
    assert_right(crash_and_retry(user, form.format("python3 rows.py"), code), f"row\n{rows}")


FORMS = ["{} >rows", "{} >>rows", "clustrix stage a -- {} >rows",
         "clustrix stage a -- {} | cat >rows"]
UNFIT = {
    "are missing": CRASHER.replace("print(row, flush=True)", "if row < 2 or resume:\n"
                                   "            print(row, flush=True)"),
    "no count": CRASHER.replace("print(row, flush=True)", "print(1 / row)").replace(
        "sys.exit", "os._exit"),
    "twice": CRASHER.replace("print(row,", "print(hash(str(row)),").replace(
        'if row == 3:', 'time.sleep(0.05)\n        if row == 3:'),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fault", UNFIT)
def test_rows_that_do_not_fit_after_a_crash_stop_the_job(user, form, fault):
    assert_stopped(crash_and_retry(user, form.format("python3 rows.py"), UNFIT[fault]), fault)


def test_a_job_whose_buffer_had_all_its_rows_stays_stopped_until_they_are_a_log(user):
    code = CRASHER.replace(", flush=True", "").replace("sys.exit", "os._exit")
    job = crash_and_retry(user, "python3 rows.py >rows", code)
    assert_stopped(job, "are missing", "python -u")
    assert_stopped(user.job(user.clustrix("retry", job).stdout), "are missing")
    as_log = user.script(f"python3 rows.py >rows.log; echo ended >{RESULT}", "mended.sh")
    assert_right(user.job(user.clustrix("retry", job, "--script", as_log).stdout), "ended\n")


@pytest.mark.parametrize("form", ["{} >run.log 2>&1", "{} >>run.log 2>&1", "{} 2>&1 | tee run.log",
                                  "{} >both 2>&1; cp both run.log"])
@pytest.mark.parametrize("stage", ["", "clustrix stage a --"])
def test_a_log_has_its_numbered_rows_once_after_a_crash_and_keeps_the_error(user, form, stage):
    code = CRASHER.replace("print(row,", "print(row, bool(resume),").replace(
        "file=sys.stderr", "file=open(3, 'w')").replace("sys.exit(1)", "raise OSError('no disk')")
    line = form.format(f"{stage} python3 rows.py 3>&2") + "; grep '^[0-9]' run.log >rows"
    rows = "".join(f"{row} {row > 3}\n" for row in range(1, 11))
    assert_right(crash_and_retry(user, line, code), rows)
    assert "OSError: no disk" in user.read("run.log")


@pytest.mark.parametrize("line", ["{} >run.log 2>&1", "clustrix stage a -- {} >run.log 2>&1",
                                  "clustrix stage a -- {} 2>&1 | tee run.log"])
def test_the_log_of_a_program_that_starts_over_has_only_its_last_run(user, line):
    code = CRASHER.replace("row == 3", "False").replace("not resume", "first").replace(
        "time\n", "time\n    first = not os.path.exists('crash')\n", 1).replace(
        "file=sys.stderr", "file=open(3, 'w')")
    line = line.format("python3 rows.py") + "; cp run.log rows"
    assert_right(crash_and_retry(user, f"exec 3>&2; {line}", code), f"row\n{ROWS}")


def test_a_file_that_a_crashed_program_had_opened_for_each_row_has_them_once(user):
    code = CRASHER.replace('print("row", flush=True)', "").replace(
        "print(row, flush=True)", 'with open("rows", "a") as file: print(row, file=file)')
    assert_right(crash_and_retry(user, "python3 rows.py", code), ROWS)


def test_stages_that_each_write_one_file_keep_their_rows_after_a_crash(user):
    code = CRASHER.replace('print("row", flush=True)',
                           'sys.stdout = open("out", "wa"[bool(resume)])')
    code = code.replace("not resume:", 'not resume and sys.argv[1] == "b":')
    line = "for s in a b; do clustrix stage $s -- python3 rows.py $s; mv out $s; done"
    assert_right(crash_and_retry(user, f"{line}; cat a b >rows", code), ROWS * 2)


def test_the_rows_of_a_program_that_crashed_before_its_first_save_give_way(user):
    code = CRASHER.replace("row == 3", "False").replace("not resume", "first").replace(
        "print(row,", "print(row, first,").replace("time\n", "time\n    first = not os.path."
                                                   "exists('crash')\n", 1)
    rows = "".join(f"{row} False\n" for row in range(1, 11))
    assert_right(crash_and_retry(user, "python3 rows.py >>rows", code), f"row\n{rows}")


def test_a_finished_program_that_appends_other_rows_on_a_rerun_stops_the_job(user):
    job = submit_work(user, "python3 -c 'import random; print(random.random())' >>rows; $WORK 1")
    request_save(job)
    assert_stopped(job, "other rows", restarts=1)


def test_what_the_script_has_appended_after_a_crash_is_not_among_the_rows(user):
    code = CRASHER.replace("row == 6", "row == 3")
    job = crash_and_retry(user, "set +e; python3 rows.py >rows; echo end >>rows", code)
    assert_right(job, f"row\n{ROWS}end\n")


def test_the_retry_of_a_program_that_crashed_in_a_pipe_is_stopped(user):
    assert_stopped(crash_and_retry(user, "python3 rows.py | sort -n >rows"), "pipe to sort")


@pytest.mark.parametrize("line", [
    "python3 rows.py | while read row; do total=$((total + 1)); echo $total >sum; done",
    "while read row; do total=$((total + 1)); done < <(python3 rows.py); wait $!",
    "python3 rows.py | tee >(wc -l >count) >rows",
    *(["rows=${ python3 rows.py; }", 'rows="${ python3 rows.py;}"'] if HAS_FUNSUB else [])])
def test_so_is_one_whose_rows_were_added_up_on_the_side(user, line):
    assert_stopped(crash_and_retry(user, line), "only the rest")


def test_a_guard_that_skips_a_program_which_took_no_warning_stops_the_job(user):
    user.write("rows.py", textwrap.dedent(CRASHER))
    job = submit_work(user, "[ -s rows ] || python3 rows.py >rows &\n$WORK 1 --state=own; wait")
    request_save(job, 2)
    assert_stopped(job, "without running", "rows.py", restarts=1)


def test_another_start_of_a_driven_programs_file_does_not_count_as_its_rerun(user):
    job = submit_work(user, f"""
        [ -s rows ] && {{ cksum "$WORK"; exit 0; }}
        {DRIVER} "$WORK 1 rows --state=own" >>rows
    """)
    request_save(job)
    assert_stopped(job, "without running", restarts=1)


def test_a_program_that_had_finished_keeps_its_rows_in_the_file_of_the_next(user):
    user.write("rows.py", textwrap.dedent(CRASHER).replace("row == 6", "False"))
    job = submit_work(user, f"{{ srun python3 rows.py; $WORK 1 rows --state=own; }} >{RESULT}")
    request_save(job)
    assert_resumed(job, f"row\n{ROWS}{ROWS}")


STOPPED = {
    "guard": ("[ -s rows ] && exit 0; $WORK 1 rows >>rows", "without running"),
    "mkdir": ("mkdir work && $WORK 1 rows >rows; true", "without running"),
    "make": ("printf 'rows:\\n\\t$(WORK) 1 rows >rows\\n.PRECIOUS: rows\\n' | make -f -",
             "without running"),
    "found_done": ("python3 -c 'import os; os.path.exists(\"was\") or print(5)' >five; touch was\n"
                   "$WORK 1", "has not printed again"),
    "sorted": ("$WORK 1 rows | sort >rows", "pipe to sort"),
    "count_of_nothing": ("$WORK 1 | wc -l >>count", "pipe to wc"),
    "numbered": ("$WORK 1 rows | cat -n >rows", "pipe to cat"),
    "counted": ("$WORK 1 rows | grep -c . >rows", "pipe to grep"),
    "substituted": ('rows=$($WORK 1 rows); echo "$rows" >rows', "pipe to the batch script"),
    "captured": ("python3 -c 'import subprocess, sys; subprocess.check_output(sys.argv[1:])' "
                 "$WORK 1 rows", "pipe to python3"),
}


@pytest.mark.parametrize("name", STOPPED)
def test_half_done_work_stops_the_job(user, name):
    script, cause = STOPPED[name]
    job = submit_work(user, script)
    request_save(job)
    assert_stopped(job, cause, "clustrix stage", restarts=1)
    assert (job.dir / f"checkpoints/ckpt.{job}.r0").exists()


def test_programs_that_print_to_one_file_all_keep_their_rows(user):
    job = submit_work(user, f"""
        for k in 1 100; do $WORK $k rows --apart & done >rows
        wait
        sort -n rows | paste -s >{RESULT}
    """)
    request_save(job, 2)
    rows = sorted(k * term for k in (1, 100) for term in range(1, 11))
    assert_resumed(job, "\t".join(map(str, rows)) + "\n", copies=2)


def test_all_ranks_of_a_step_read_one_checkpoint(user):
    job = submit_work(user, f"srun $WORK 1 | uniq >{RESULT}", *TWO_NODES)
    request_save(job, 2)
    assert_resumed(job, copies=2)


def test_ranks_that_number_their_saves_lose_none_and_are_told_the_form(user):
    job = submit_work(user, """
        srun sh -c 'exec $WORK 1 --state=$CLUSTRIX_CHECKPOINT.$SLURM_PROCID --apart'
    """, "--ntasks=8", "--overcommit")
    request_save(job, 8)
    assert_stopped(job, "$CLUSTRIX_CHECKPOINT/$SLURM_PROCID", restarts=1)
    assert len(list((job.dir / "checkpoints").iterdir())) == 8


def test_an_empty_directory_is_no_checkpoint(user):
    job = submit_work(user, f"""
        case $CLUSTRIX_ATTEMPT in
        0) $WORK 1 ;;
        1) mkdir "$CLUSTRIX_CHECKPOINT"; exit 85 ;;
        *) $WORK 1 >{RESULT} ;;
        esac
    """, "--clustrix-keep=1")
    request_save(job)
    assert_right(job, restarts=2, resumed=1)


def test_commits_from_several_processes_lose_none(user):
    job = user.submit(f"""
        for process in 1 2 3 4; do
            for turn in $(seq 50); do
                echo $process.$turn >"$CLUSTRIX_CHECKPOINT.tmp$process"
                clustrix checkpoint commit "$CLUSTRIX_CHECKPOINT.tmp$process"
            done &
        done
        wait
        cat "$CLUSTRIX_CHECKPOINT".* | sort -u | wc -l >{RESULT}
    """, "--clustrix-keep=all")
    assert_right(job, "200\n")


@pytest.mark.needs_root
def test_rows_survive_a_dead_node(private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    user.script("""
        first=$(cat "${CLUSTRIX_RESUME:-/dev/null}")
        for row in $(seq ${first:-1} 10); do
            echo $row
            [ $row = 3 ] && echo 4 >draft$1 && mv draft$1 "$CLUSTRIX_CHECKPOINT.1"
            [ $row$CLUSTRIX_ATTEMPT = 60 ] && echo it is ready >&2 && sleep 600
        done
        exit 0
    """, "periodic")
    jobs = [user.submit(f"{stage} ./periodic {name} >{name}; cp {name} {RESULT}", "--nodelist=n2")
            for name, stage in (("bare", ""), ("staged", "clustrix stage a --"))]
    for job in jobs:
        job.wait_for_log("is ready")
    cluster.kill("n2")
    wait_until(lambda: "down" in cluster.node_state("n2"))
    cluster.revive("n2")
    for job in jobs:
        assert_right(job, ROWS, restarts=1)


def test_without_inotify_a_job_still_resumes_or_is_stopped(private_cluster):
    plugin = program("spank_no_inotify", "-shared", "-fPIC")
    user = private_cluster(plugstack=[f"required {plugin}", f"required {PLUGIN}"]).user()
    sound = submit_work(user, f'{DRIVER} "$WORK 1 rows" >rows; cp rows {RESULT}')
    shared = submit_work(user, SHARING["first_is_warned"][0])
    for job in (sound, shared):
        request_save(job)
    assert_resumed(sound, ROWS)
    assert_stopped(shared, "Two programs", restarts=1)
