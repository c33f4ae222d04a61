"""What a script has put away or kept is still there after it has run again."""

import pytest
from harness.counter import request_save
from harness.work import (ROWS, SUM, assert_resumed, assert_right, assert_stopped, interrupted,
                          submit_work)

RESULT = '"$CLUSTRIX_RESULT"'


@pytest.mark.parametrize("line, read", [
    ("tar czf all.tgz out && rm -r out; mkdir out", "tar xOf all.tgz"),
    ("gzip -f out/rows", "zcat out/rows.gz"),
    ("cp -r out/. out_prev", "cat out_prev/*"),
    ("cat out/rows >>history", "cat history"),
    ("[ -d out ] && mv out out.$(date +%F); mkdir out", "cat out.*/*"),
    ("mv out out.bak.$SLURM_JOB_ID; mkdir -p out", "cat out.*/*"),
    ("mv out/rows.1 out/rows.2; mv out/rows out/rows.1", "cat out/rows.1; grep -v 1 out/rows.2"),
])
def test_a_backup_of_what_is_older_than_the_job_is_made_once(user, line, read):
    user.sh("mkdir out; echo old >out/rows")
    if "rows.1" in line:
        user.sh("echo 1 >out/rows.1; touch -r out/rows out/rows.1")
    job = interrupted(user, f"{line}\n$WORK 1 rows >out/rows; ({read}; cat out/rows) >{RESULT}")
    assert_resumed(job, f"old\n{ROWS}")


@pytest.mark.parametrize("script", [
    "[ -d out ] && mv out out.bak; mkdir out; cd out; $WORK 1 rows >rows; cd ..",
    "set -e; if [ -e out ]; then mv out out.$$; fi; mkdir out; $WORK 1 rows >>out/rows",
    "mkdir -p out; [ ! -f out/rows ] || mv -f out/rows out/rows~\n"
    "clustrix stage a -- $WORK 1 rows >out/rows",
    "mkdir -p out; [ ! -f out/rows ] || gzip out/rows; $WORK 1 rows >out/rows",
])
def test_the_jobs_own_work_is_not_backed_up(user, script):
    assert_resumed(interrupted(user, f"{script}\ncat out*/* >{RESULT}"), ROWS)


def test_a_backup_that_the_program_resumes_from_is_made(user):
    job = interrupted(user, f"""[ ! -f own ] || mv own own.old
        $WORK 1 --to=own --from=own.old >{RESULT}""")
    assert_resumed(job)


def turns(line):
    return f"""for k in 10 100 1; do
        [ $k = 1 ] && wait= || wait=--seconds=0
        mkdir -p run; clustrix stage s$k -- $WORK $k $wait --out=run/sum
        {line}
    done
    """


@pytest.mark.parametrize("line, read, answer", [
    ("tar czf $k.tgz run && rm -rf run", "for k in 10 100 1; do tar xOf $k.tgz; done",
     "550\n5500\n55\n"),
    ("tar cf $k.tar run --remove-files", "ls -d run; for k in 10 100 1; do tar xOf $k.tar; done",
     "550\n5500\n55\n"),
    ("[ $k = 1 ] || { rm -rf best; cp -r run best; }; rm -r run", "cat best/*", "5500\n"),
    ("[ $k != 10 ] || rm -rf all; mkdir -p all; cp -r run all/$k; rm -r run", "cat all/*/*",
     "55\n550\n5500\n"),
])
def test_what_was_kept_of_a_stages_directory_outlasts_it(user, line, read, answer):
    assert_resumed(interrupted(user, f"{turns(line)} ({read}) >{RESULT}"), answer)


@pytest.mark.parametrize("line", ["ls -t a/* | tail -n +2 | xargs -r rm",
                                  "rm -f $(ls -t a/* | tail -n +2)"])
def test_pruning_leaves_the_file_that_it_first_did(user, line):
    job = interrupted(user, f"""mkdir -p a
        clustrix stage a -- sh -c 'echo 1 >a/1; until echo 2 >a/2; [ a/2 -nt a/1 ]; do :; done'
        {line}; clustrix stage b -- $WORK 1; cat a/* >{RESULT}""")
    assert_resumed(job, "2\n")


def test_a_retry_packs_what_it_has_done_anew(user):
    user.write("1", "1\n")
    job = user.submit(f"""for k in 1 2; do clustrix stage s$k -- cat $k >o$k; gzip o$k
        done; zcat o?* >{RESULT}""")
    user.clustrix("wait", job, status=1)
    user.write("2", "2\n")
    assert_right(user.job(user.clustrix("retry", job).stdout), "1\n2\n")


def test_a_value_from_before_the_job_is_not_taken_from_its_own_work(user):
    user.write("rows", "7\n")
    job = interrupted(user, f"was=$(tail -n 1 rows); $WORK 1 rows >rows; echo $was >{RESULT}")
    assert_stopped(job, "rows as it was before the job", restarts=1)


def test_one_that_tells_the_program_where_to_go_on_is(user):
    user.write("rows", "7\n")
    job = interrupted(user, f"""at=$(tail -n 1 rows); echo $at >note; test $at -gt 0
        $WORK 1 rows >rows; echo 55 >{RESULT}""")
    assert_resumed(job, SUM)


def test_a_file_is_lent_into_a_directory_that_the_script_has_removed(user):
    job = interrupted(user, f"""set -e; for k in 10 1; do rm -rf run
            [ $k = 1 ] && wait= || wait=--seconds=0
            clustrix stage s$k -- sh -c "mkdir -p run; exec $WORK $k $wait --out=run/sum"
            cat run/sum
        done >{RESULT}""")
    assert_resumed(job, f"550\n{SUM}")


@pytest.mark.parametrize("inherited", [{}, {"SLURM_STEP_ID": "0", "SLURM_CLUSTRIX_TASK": "1"}],
                         ids=["from a login", "from a step"])
def test_inputs_are_renamed_once(user, inherited):
    user.env.update(inherited)
    user.sh("mkdir in; touch in/a in/b")
    job = interrupted(user, f"""for f in in/*; do mv $f in/new-$(basename $f); done
        $WORK 1; ls in >{RESULT}""")
    assert_resumed(job, "new-a\nnew-b\n")


# rows.py K: appends ten rows to run/rows. It saves after the fifth; for K = 1, after the last.
ROWS_PY = """import os, signal, sys
k, resume = int(sys.argv[1]), os.environ.get("CLUSTRIX_RESUME")
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
signal.signal(signal.SIGUSR1, print)
os.makedirs("run", exist_ok=True)
rows, stop = open("run/rows", "a", buffering=1), 10 if k == 1 else 5
for row in range(stop + 1, 11) if resume else range(1, stop + 1):
    print(k * row, file=rows)
if not resume:
    print("it is ready", file=sys.stderr, flush=True)
    signal.sigwait([signal.SIGUSR1])
    open(os.environ["CLUSTRIX_CHECKPOINT"], "w").write("saved")
"""


def test_a_stage_does_not_get_the_rows_of_the_one_that_had_its_directory(user):
    user.write("rows.py", ROWS_PY)
    job = interrupted(user, f"""clustrix stage a -- python3 rows.py 1; cp run/rows a; rm -r run
        clustrix stage b -- python3 rows.py 10; cat a run/rows >{RESULT}""")
    request_save(job, attempts=2)
    assert_right(job, ROWS + ROWS.replace("\n", "0\n"), restarts=2)


def test_rows_are_appended_once_to_a_file_that_is_kept_sorted(user):
    line = "seq $((k + 9)) -1 $k >>all; sort -n -o all all"
    rows = sorted(row for k in (10, 100, 1) for row in range(k, k + 10))
    assert_resumed(interrupted(user, f"{turns(line)} cp all {RESULT}"),
                   "".join(f"{row}\n" for row in rows))


def submit_with_a_slow_archive(user, options):
    """In the first attempt, the compressor of the last turn writes a few bytes and hangs."""
    user.write("pack.sh", """[ "$k$CLUSTRIX_ATTEMPT" = 10 ] || exec gzip
        echo half; echo "the archive is ready" >&2; exec sleep 600""")
    job = submit_work(user, f"""for k in 10 1; do export k; mkdir -p run
            clustrix stage s$k -- $WORK $k --seconds=0 --out=run/sum 2>s$k.log
            tar cf $k.tgz -I 'sh pack.sh' {options} run; rm -rf run
        done; for k in 10 1; do tar xzOf $k.tgz; done >{RESULT}""")
    job.wait_for_log("is ready")
    user.run("scontrol", "requeue", job)
    return job


def test_an_archive_that_was_interrupted_is_made_again(user):
    assert_right(submit_with_a_slow_archive(user, ""), f"550\n{SUM}", restarts=1)


def test_unless_it_may_have_removed_its_files(user):
    job = submit_with_a_slow_archive(user, "--remove-files")
    assert_stopped(job, "1.tgz was being written", restarts=1)
