"""A failure that the script did not handle is no success, and nothing else is taken for one."""

import pytest
from harness import program, wait_until
from harness.counter import causes, request_save
from harness.work import (ROWS, SUM, TWO_NODES, assert_resumed, assert_right, assert_stopped,
                          needs, submit_work)

SHELLS = {"bash": "#!/bin/bash", "sh": "#!/bin/sh"}
FINISH = 'echo finished\necho 55 >"$CLUSTRIX_RESULT"'
in_both_shells = pytest.mark.parametrize("shell", SHELLS)

FAILURES = {
    "python": "python3 train.py",
    "step": "srun false",
    "quiet_step": "srun --quiet false >log 2>&1",
    "one_rank": "srun --overcommit -n2 sh -c 'exit $SLURM_PROCID'",
    "stage": "clustrix stage train -- false",
    "segfault": "$WORK 1 --seconds=0 --crash",
    "abort": "$WORK 1 --seconds=0 --crash=6",
    "after_a_while": "$WORK 1 --seconds=2 --fail=3",
    "own_tool": "./tool",
    "python_input": "python3 - <train.py",
    "missing_program": "./simulate",
    "run_by_find": "find train.py -exec python3 {} ';'",
    "step_run_by_find": "find train.py -exec srun false {} ';'",
    "wrapped": "env A=1 timeout 600 $WORK 1 --seconds=2 --fail=3",
}
# Where a failure may stand. A message names the line with FAIL.
UNHANDLED = {
    "function": "train() {\n    FAIL\n    echo trained\n}\ntrain",
    "loop": "for seed in 1 2; do\n    FAIL\n    echo $seed\ndone",
    "branch": "if true; then\n    FAIL\nfi",
    "last_of_a_list": "true && FAIL",
    "subshell": "(\n    FAIL\n    echo trained\n)",
    "pipeline": "FAIL | tee log",
    "background": "FAIL & wait",
    "waited_for": "FAIL & wait $!",
    "substitution": "loss=$(FAIL)",
    "argument": 'echo "loss: $(FAIL)"',
    "status_printed": "FAIL; echo $?",
    "after_a_handled_one": "python3 other.py || true\nFAIL",
    "passed_on_to_nobody": "train() {\n    FAIL || return 1\n}\ntrain",
    "exit_from_a_block": "{ FAIL || exit 1; } | tee log",
    "only_tee_is_tested": "if FAIL | tee log; then echo it worked; fi",
    "another_wait_is_tested": "sleep 600 & monitor=$!\nFAIL & wait $!\n"
                              "kill $monitor; wait $monitor || true",
    "in_a_shells_input": "bash <<'END'\nFAIL\necho trained\nEND",
    "middle_of_a_list": "cd . && FAIL && python3 other.py",
    "tested_main_ends_well": "main() {\n    FAIL\n    echo trained\n}\nif main; then echo ok; fi",
    "piped_into_a_shell": "echo \"FAIL; echo trained\" | bash",
    "tested_and_given_up": "main() {\n    if ! FAIL; then exit 1; fi\n}\nmain 2>&1 | tee log",
    "status_kept_but_tested_earlier": "true; rc=$?; [ $rc = 0 ] || exit\nFAIL; rc=$?; echo $rc",
    "own_exit_trap": "trap 'echo cleaned up' EXIT\nFAIL",
}
HANDLED = {
    "or_true": "FAIL || true",
    "or_other": "FAIL || echo it failed",
    "and": "FAIL && echo it worked",
    "if": "if FAIL; then echo it worked; fi",
    "not": "if ! FAIL; then echo it failed; fi",
    "while": "while FAIL; do :; done",
    "status_tested": "FAIL\nif [ $? -ne 0 ]; then echo it failed; fi",
    "status_kept": "FAIL; rc=$?\necho it ended\nif [ $rc -ne 0 ]; then echo it failed; fi",
    "status_in_case": "FAIL\ncase $? in 0) ;; *) echo it failed ;; esac",
    "function": "train() {\n    FAIL\n}\ntrain || true",
    "subshell": "(FAIL) || true",
    "pipeline": "FAIL | tee log || true",
    "waited_for": "FAIL &\nwait $! || echo it failed",
    "substitution": "loss=$(FAIL) || loss=none",
    "errexit_in_a_subshell": "(set -e; FAIL; echo trained)\n[ $? = 0 ] || echo it failed",
    "given_up_and_handled": "(if ! FAIL; then exit 1; fi) || echo it failed",
    "in_a_block_that_may_exit": "{ x=$(FAIL 2>&1) || echo no; [ -d . ] || exit 1; } | tee log",
    "status_in_a_file": "FAIL; echo $? >rc\n[ \"$(cat rc)\" = 0 ] || echo it failed",
}
HANDLED_IN_BASH = {
    "arithmetic": "FAIL\nif (($? != 0)); then echo it failed; fi",
    "pipestatus": 'FAIL | tee log\n[[ ${PIPESTATUS[0]} == 0 ]] || echo it failed',
    "errexit": "set -euo pipefail\nFAIL || true",
    "eval": "command='FAIL || true'\neval \"$command\"",
    "rewritten_script": "echo 'FAIL || true' >part; echo : >>part\nbash part",
}
# Each tests the status of its command, and returns a failure unless a try succeeds.
RETRIES = {
    "for": 'for i in 1 2 3; do\n"$@" && return 0\nsleep 0.1\ndone\nreturn 1',
    "until": 'n=0\nuntil "$@"; do\nn=$((n + 1)); [ $n -lt 3 ] || return 1\ndone',
    "kept": 'for i in 1 2; do\n"$@"; rc=$?\n[ $rc = 0 ] && break\ndone\nreturn $rc',
}
HARMLESS = {
    "until": "until srun sh -c '[ -e tried ] || { touch tried; exit 1; }'; do :; done",
    "tools": "mkdir .\nrm missing\ngrep -q absent train.py\nls missing\ndiff train.py job.sh",
    "missing_commands": "module load gcc\nnvidia-smi",
    "module": "module() { eval \"$(sh -c 'echo false; exit 1')\"; }\nmodule load gcc",
    "nvidia_smi": "PATH=$PWD/bin:$PATH\nnvidia-smi\nnvidia-smi -L | head -n 1",
    "closed_pipe": "yes | head -n 1\nyes | { sleep 2; head -n 1; }",
    "monitor": "while :; do date; sleep 1; done >monitor.log &\nsleep 1",
    "monitor_that_is_killed": "sleep 600 &\nsleep 2\nkill $!\nwait",
    "monitor_in_a_step": "srun --overlap sh -c 'touch up; exec sleep 600' &\n"
                         "until [ -e up ]; do sleep 0.2; done",
    "monitor_that_fails": "while :; do python3 train.py; touch up; sleep 1; done &\n"
                          "until [ -e up ]; do sleep 0.2; done",
    "test_in_find": "find train.py -exec python3 {} ';' -print",
    "another_job": "sbatch --wrap=false",
}
NODE_FAILURE = "srun: error: Node failure on n7"
LOOKALIKES = {
    "node_failure": f"echo '{NODE_FAILURE}' >&2",
    "from_a_step": f"srun sh -c \"echo '{NODE_FAILURE}' >&2\"",
    "beside_a_handled_step": f"srun false || echo '{NODE_FAILURE}' >&2",
    "refused_step": 'echo "srun: error: Unable to create step for job $SLURM_JOB_ID:'
                    ' Job/step already completing or completed" >&2',
    "failed_task": "echo 'srun: error: n1: task 0: Segmentation fault' >&2",
}

ANSWER = 'cp sum "$CLUSTRIX_RESULT"'
# Name: a script that is warned half-way and leaves its answer in "sum", the answer, its ranks.
SOUND = {
    "rows_appended": ("$WORK 1 rows >>sum", ROWS, 1),
    "other_arguments": ('$WORK 1 --out=sum ${CLUSTRIX_RESUME:+--resume "$CLUSTRIX_RESUME"}',
                        SUM, 1),
    "checkpoint_shown": ('cat "$CLUSTRIX_RESUME"\n$WORK 1 >sum', SUM, 1),
    "one_checkpoint_for_all": ("srun $WORK 1 >sum", SUM * 2, 2),
    "own_state_file": ("$WORK 1 --state=state >sum", SUM, 1),
    "ends_at_once_on_resuming": ("$WORK 1 >sum", SUM, 1),
    "saves_with_status_85": ("srun $WORK 1 --exit=85 >sum", SUM * 2, 2),
    "handled_failure_first": ("srun false || true\n$WORK 1 >sum", SUM, 1),
    "monitor": ("while :; do date; sleep 1; done >monitor.log &\n$WORK 1 >sum", SUM, 1),
}


def submit_in(user, shell, text, *options):
    user.write("train.py", "raise ValueError('the loss is not a number')\n")
    user.script("#!/usr/bin/env python3\nraise ValueError", "tool")
    user.write("other.py", "raise SystemExit(2)\n")
    user.script("#!/bin/sh\necho no devices were found >&2; exit 9", "bin/nvidia-smi")
    return submit_work(user, f"{SHELLS[shell]}\n{text}\n{FINISH}", *options)


def check_unhandled(user, shell, place, failure, *options):
    line = 2 + place[:place.index("FAIL")].count("\n")
    job = submit_in(user, shell, place.replace("FAIL", failure), *options)
    assert_stopped(job, f"line {line}")
    assert "finished\n" in job.log


@in_both_shells
@pytest.mark.parametrize("name", FAILURES)
def test_each_kind_of_failure_counts(user, shell, name):
    check_unhandled(user, shell, "echo starting\nFAIL", FAILURES[name])


@in_both_shells
@pytest.mark.parametrize("failure", ["python", "step"])
@pytest.mark.parametrize("place", UNHANDLED)
def test_a_failure_counts_wherever_it_stands(user, shell, place, failure):
    check_unhandled(user, shell, UNHANDLED[place], FAILURES[failure])


@in_both_shells
@pytest.mark.parametrize("failure, launch", [("python", ""), ("step", ""), ("python", "srun")])
def test_a_failure_in_a_nested_script_counts(user, shell, failure, launch):
    # It stands on the same line in both scripts.
    user.script(f"{SHELLS[shell]}\n{FAILURES[failure]}\necho trained", "inner")
    check_unhandled(user, shell, "FAIL", f"{launch} ./inner")


def test_a_scripts_own_err_trap_runs_and_hides_nothing(user):
    check_unhandled(user, "bash", "trap 'touch trapped' ERR\nFAIL", FAILURES["python"])
    assert (user.dir / "trapped").exists()


def test_a_sites_bash_env_is_still_read(user):
    user.env["BASH_ENV"] = str(user.write("modules.sh", "module() { touch loaded; }\n"))
    check_unhandled(user, "bash", "module load gcc\nFAIL", FAILURES["python"])
    assert (user.dir / "loaded").exists()


@pytest.mark.oom
@pytest.mark.needs_cgroups
@in_both_shells
def test_a_step_that_is_killed_for_memory_counts(user, shell):
    check_unhandled(user, shell, "FAIL", f"srun --mem=60 {program('allocate')} 400", "--mem=500")


@pytest.mark.main_path
def test_afterok_follows_the_record(user):
    failed = submit_in(user, "bash", "srun false")
    sound = submit_in(user, "bash", "srun false || true")
    held, released = (user.sbatch(f"--dependency=afterok:{job}", "--wrap=true")
                      for job in (failed, sound))
    assert_stopped(failed, "line 2")
    assert released.wait() == "COMPLETED"
    held.wait_until(lambda: held.show()["Reason"] == "DependencyNeverSatisfied")


def test_a_failure_is_not_forgotten_over_a_requeue(user):
    job = submit_in(user, "bash", "[ -e tried ] || { touch tried; python3 train.py; }\n$WORK 1")
    request_save(job)
    job.wait()
    assert_stopped(job, "line 2", restarts=min(job.restarts, 1))


@in_both_shells
def test_a_program_that_rejects_its_save_at_once_has_failed(user, shell):
    job = submit_in(user, shell, '[ -z "$CLUSTRIX_RESUME" ] || printf 5 >"$CLUSTRIX_RESUME"\n'
                                 "$WORK 1")
    request_save(job)
    assert_stopped(job, "line 3", restarts=1)


@pytest.mark.parametrize("start", ["", "exec"])
def test_a_wrapper_that_cannot_start_its_program_again_has_failed(user, start):
    user.script(f"set -e\nmkdir scratch\n{start} $WORK 1\necho trained", "inner")
    job = submit_in(user, "bash", "bash inner")
    request_save(job)
    assert_stopped(job, "line 2", "bash inner", restarts=1)


def test_another_use_of_an_interrupted_tool_may_fail(user):
    user.write("Makefile", "run:\n\t$(WORK) 1\n")
    job = submit_in(user, "bash", "make clean\nmake run")
    request_save(job)
    assert_resumed(job)


@pytest.mark.needs_root
def test_a_step_that_loses_a_node_in_silence_is_run_again(private_cluster):
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    jobs = [submit_work(cluster.user(), f"""
        {first_line}
        echo is ready
        until [ -e open ]; do sleep 0.5; done
        srun -N1 -n1 --nodelist=n$((CLUSTRIX_ATTEMPT ? 1 : 2)) $WORK 1 --out=sum >log 2>&1
        cat sum >"$CLUSTRIX_RESULT"
        echo finished
    """, "--nodelist=n1,n2") for first_line in SHELLS.values()]
    for job in jobs:
        job.wait_for_log("is ready")
    cluster.cut("n2")
    for job in jobs:
        job.user.write("open", "")
    for job in jobs:
        wait_until(lambda: (job.dir / "attempts/0/record.json").exists())
    cluster.join("n2")
    for job in jobs:
        assert_right(job, restarts=1)
        assert causes(job) == ["node_failure"]


def check_handled(user, shell, place):
    lines = [place.replace("FAIL", FAILURES[name]) for name in ("python", "step", "segfault")]
    assert_right(submit_in(user, shell, "\n".join(lines)))


@in_both_shells
@pytest.mark.parametrize("place", HANDLED)
def test_a_handled_failure_is_none(user, shell, place):
    check_handled(user, shell, HANDLED[place])


@pytest.mark.parametrize("place", HANDLED_IN_BASH)
def test_a_failure_that_is_handled_as_only_bash_can_is_none(user, place):
    check_handled(user, "bash", HANDLED_IN_BASH[place])


@in_both_shells
@pytest.mark.parametrize("name", RETRIES)
def test_a_function_that_runs_out_of_tries_has_failed(user, shell, name):
    job = submit_in(user, shell, f"retry() {{\n{RETRIES[name]}\n}}\nretry python3 train.py")
    assert_stopped(job, "python3 train.py")


@in_both_shells
@pytest.mark.parametrize("name", RETRIES)
def test_a_function_that_tries_again_may_succeed_or_be_handled(user, shell, name):
    assert_right(submit_in(user, shell, f"""run() {{ "$@"; }}
        retry() {{\n{RETRIES[name]}\n}}
        retry srun sh -c '[ -e tried ] || {{ touch tried; exit 1; }}'
        retry python3 train.py || echo it failed
        retry grep -q absent train.py"""))


@needs("zsh")
@pytest.mark.parametrize("shell, handled", [
    ("zsh", "FAIL || true"), ("ksh", "FAIL || true"), ("tcsh", "FAIL\nif ($status != 0) echo no")])
def test_other_shells_tell_a_handled_failure_from_another(user, shell, handled):
    user.write("train.py", "raise ValueError\n")
    script = f"#!/usr/bin/{shell}\n{handled}\n%s\n{FINISH}".replace("FAIL", "python3 train.py a")
    assert_right(submit_work(user, script % ""))
    assert_stopped(submit_work(user, script % "python3 train.py b"), "train.py b")


@in_both_shells
def test_a_failure_of_a_nested_script_may_be_handled_outside_it(user, shell):
    user.script(f"{SHELLS[shell]}\npython3 train.py", "inner")
    assert_right(submit_in(user, shell, "./inner || true\nsrun ./inner || true"))


@in_both_shells
@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_not_the_jobs_work_may_fail(user, shell, name):
    assert_right(submit_in(user, shell, HARMLESS[name]))


@pytest.mark.parametrize("name", LOOKALIKES)
def test_nothing_is_concluded_from_printed_text(user, name):
    assert_right(submit_in(user, "bash", LOOKALIKES[name], "--clustrix-max-restarts=1"))


def test_printed_text_does_not_get_a_failure_requeued(user):
    assert_stopped(submit_in(user, "bash", f"{LOOKALIKES['node_failure']}\nexit 1",
                             "--clustrix-max-restarts=1"))


@in_both_shells
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_job_resumes(user, shell, name):
    script, answer, ranks = SOUND[name]
    job = submit_work(user, f"{SHELLS[shell]}\n{script}\n{ANSWER}", *TWO_NODES * (ranks > 1))
    request_save(job, ranks)
    assert_resumed(job, answer, copies=ranks)


@in_both_shells
def test_a_program_with_a_log_of_its_own_resumes(user, shell):
    job = submit_work(user, f"{SHELLS[shell]}\n$WORK 1 --out=sum >run.log 2>&1\n{ANSWER}")
    job.wait_until(lambda: "is ready" in user.read("run.log"))
    job.cancel("--batch", "--signal=USR1")
    assert_right(job, restarts=1)
    assert "has resumed" in user.read("run.log")


@pytest.mark.parametrize("start", [
    "env A=1 bash inner", "timeout 600 nice ./inner", "clustrix stage train -- ./inner",
    "srun env A=1 ./inner", "echo 1 | xargs ./inner", "sed -i 1d inner; ./inner",
    "bash <inner", "./inner; rm inner", "find inner -exec ./inner ';'",
    "f() { python3 train.py; echo trained; }; export -f f; srun bash -c f"])
def test_a_failure_counts_however_its_script_is_started(user, start):
    user.script("#!/bin/bash\npython3 train.py\necho trained", "inner")
    assert_stopped(submit_in(user, "bash", start), "line 2", "train.py")


def test_a_program_behind_a_wrapper_gets_nothing_of_the_watch(user):
    user.script("#!/bin/bash\ncat /proc/self/environ /proc/self/maps >>seen\ntrue", "inner")
    assert_right(submit_in(user, "bash", "timeout 600 ./inner\n"
                           "nice cat /proc/self/environ /proc/self/maps ./inner >>seen"))
    assert "CLUSTRIX_DIR" in user.read("seen") and "clustrix-watch" not in user.read("seen")


@pytest.mark.parametrize("end", ["kill SEGV, $$", "exit 3"])
def test_a_reader_that_fails_over_an_output_counts(user, end):
    user.write("reader", f'$| = 1; print scalar <STDIN>; sleep 2; {end};')
    assert_stopped(submit_in(user, "bash", 'seq 3 > >(perl reader >"$CLUSTRIX_OUT/x")'), "perl")


def test_a_program_that_asks_for_a_requeue_has_not_failed(user):
    user.write("again.py", 'import os\nexit(85 if os.environ["CLUSTRIX_ATTEMPT"] == "0" else 0)')
    job = submit_work(user, 'echo 55 >"$CLUSTRIX_RESULT"\npython3 again.py')
    assert_right(job, restarts=1)


@pytest.mark.parametrize("script", [
    "while read -r line; do :; done < <(python3 train.py)",
    "seq 3 > >(cat >copy; sleep 1; python3 train.py)",
    "(python3 train.py &)\nuntil grep -q ValueError slurm-*.out; do sleep 0.2; done",
    "seq 3 > >(srun false)\nuntil grep -q 'exit code 1' slurm-*.out; do sleep 0.2; done"])
def test_a_failure_that_no_shell_waits_for_counts(user, script):
    assert_stopped(submit_in(user, "bash", script))
