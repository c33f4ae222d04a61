"""Which checkpoint an attempt is handed, which are kept, and when requeueing stops."""

import re

import pytest
from harness import warned_after
from harness.counter import NEXT_LINE, assert_resumed_once, causes, request_save, submit_counter

SHOW_RESUME = 'if [ "$CLUSTRIX_ATTEMPT" = %d ]; then echo "from=${CLUSTRIX_RESUME##*/}."; exit; fi'


def checkpoints(job):
    paths = (job.dir / "checkpoints").iterdir()
    return sorted(path.name.replace(f".{job}.", ".") for path in paths)


@pytest.mark.parametrize("make", ['touch "$1"', 'mkdir "$1"; touch "$1/a"'])
def test_newest_is_by_attempt_and_number_never_by_clock(user, make):
    job = user.submit(f"""
        {SHOW_RESUME % 2}
        [ "$CLUSTRIX_ATTEMPT" = 0 ] && names=".500" || names=".10 .9 .11.tmp .x"
        make() {{ {make}; }}
        for name in $names; do make "$CLUSTRIX_CHECKPOINT$name"; done
        touch -d tomorrow "$CLUSTRIX_DIR"/checkpoints/*.r0.500
        exit 85
    """)
    assert job.wait() == "COMPLETED"
    assert f"from=ckpt.{job}.r1.10." in job.log


@pytest.mark.main_path
@pytest.mark.parametrize("launch", ["", "srun"])
def test_a_torn_checkpoint_is_passed_over_and_named(user, launch):
    job = submit_counter(user, f"""
        echo "attempt $CLUSTRIX_ATTEMPT from=${{CLUSTRIX_RESUME##*/}}."
        [ "$CLUSTRIX_ATTEMPT" = 1 ] && gate="--saves=2 --gate=never"
        {launch} sh -c 'echo "pid $$."; exec $COUNTER '"$gate"
    """, "--nodelist=n1")
    request_save(job)
    request_save(job, attempts=2)
    job.wait_for_log("is saving", 2)
    user.run("kill", "-KILL", re.findall(r"pid (\d+)\.", job.log)[-1], node="n1")
    assert job.wait() == "COMPLETED"
    assert f"attempt 2 from=ckpt.{job}.r0." in job.log
    assert "the save is not confirmed: a warned process failed" in job.log
    advice = re.search(rf"passing over ckpt.{job}.r1: .* To use it anyway: (.*)", job.log)[1]
    user.sh(advice)
    assert checkpoints(job) == ["ckpt.r0", "ckpt.r1.1"]


@pytest.mark.parametrize("keep, kept", [
    ([], ["ckpt.r1", "ckpt.r1.2", "ckpt.r1.3"]),
    (["--clustrix-keep=1"], ["ckpt.r1"]),
    (["--clustrix-keep=all"], [f"ckpt.r{a}{n}" for a in "01" for n in ("", ".1", ".2", ".3")]),
])
def test_old_checkpoints_are_pruned_and_nothing_else(user, keep, kept):
    job = user.submit(f"""
        {SHOW_RESUME % 2}
        echo kept | tee "$CLUSTRIX_DIR/checkpoints/notes" >precious
        mkdir -p "$CLUSTRIX_CHECKPOINT"{{.1,.2,}}/deep
        touch "$CLUSTRIX_CHECKPOINT"{{.1,.2,}}/deep/state
        ln -s "$PWD/precious" "$CLUSTRIX_CHECKPOINT.3"
        exit 85
    """, *keep)
    assert job.wait() == "COMPLETED"
    assert checkpoints(job) == [*kept, "notes"]
    assert (user.dir / "precious").exists()


def test_checkpoints_are_pruned_while_the_job_runs(user):
    job = user.submit('touch "$CLUSTRIX_CHECKPOINT".{1..5}; echo is ready; sleep 600')
    job.wait_for_log("is ready")
    job.wait_until(lambda: checkpoints(job) == ["ckpt.r0.3", "ckpt.r0.4", "ckpt.r0.5"])


@pytest.mark.parametrize("flags, attempts", [([], 3), (["--clustrix-max-idle=1"], 1)])
def test_a_job_that_never_saves_is_stopped(user, flags, attempts):
    job = user.submit("exit 85", *flags)
    assert job.wait() == "FAILED"
    assert (job.error["outcome"], job.restarts) == ("no_progress", attempts - 1)
    assert f"clustrix retry {job}" in job.error["message"]


def test_progress_starts_the_idle_count_anew(user):
    job = user.submit("""
        [ "$CLUSTRIX_ATTEMPT" = 1 ] && touch "$CLUSTRIX_CHECKPOINT.1"
        exit 85
    """, "--clustrix-max-idle=2")
    job.wait()
    assert (job.error["outcome"], job.restarts) == ("no_progress", 3)


def test_checkpoints_that_the_program_names_count_as_progress(user):
    user.mkdir("odd [dir]")
    job = user.submit("""
        mkdir -p "run$SLURM_JOB_ID/step-1"
        [ "$CLUSTRIX_ATTEMPT" -lt 2 ] && echo more >>"run$SLURM_JOB_ID/step-1/weights"
        exit 85
    """, "--clustrix-max-idle=1", "--chdir=odd [dir]", "--clustrix-checkpoint=none",
                      "--clustrix-checkpoint=run%j/step-*")
    job.wait()
    assert (job.error["outcome"], job.restarts) == ("no_progress", 2)


@pytest.mark.parametrize("most", [0, 2])
def test_restarts_are_capped(user, most):
    job = user.submit('touch "$CLUSTRIX_CHECKPOINT"; exit 85', f"--clustrix-max-restarts={most}")
    assert job.wait() == "FAILED"
    assert (job.error["outcome"], job.restarts) == ("restart_limit", most)


def test_without_requeue_it_saves_and_says_how_to_go_on(user):
    job = submit_counter(user, "$COUNTER", "--no-requeue")
    dependent = user.sbatch(f"--dependency=afterok:{job}", "--kill-on-invalid-dep=yes", "--wrap=:")
    request_save(job)
    assert job.wait() == "FAILED"
    assert dependent.wait() == "CANCELLED"
    assert job.error["outcome"] == "unfinished"
    assert f"--no-requeue. To go on: clustrix retry {job}" in job.error["message"]
    assert NEXT_LINE not in job.log
    assert (job.dir / "attempts/0/orderly").exists()


def test_a_refused_requeue_is_given_in_slurms_words(user):
    job = submit_counter(user, "$COUNTER")
    job.wait_for_log("is ready")
    user.run("scontrol", "update", f"job={job}", "requeue=0")
    request_save(job)
    job.wait()
    assert job.error["outcome"] == "unfinished"
    assert "Slurm refused (Requested operation is presently disabled)" in job.error["message"]


def test_a_site_that_does_not_requeue_by_default_is_no_obstacle(private_cluster):
    job = submit_counter(private_cluster(conf=["JobRequeue=0"]).user(), "$COUNTER")
    request_save(job)
    assert_resumed_once(job)


def test_with_nobody_to_warn_periodic_checkpoints_earn_a_requeue(user):
    job = user.submit(f"""
        {SHOW_RESUME % 1}
        touch "$CLUSTRIX_CHECKPOINT"{{.1,}}
        srun sleep 600
        echo {NEXT_LINE}
    """, *warned_after(5))
    assert job.wait() == "COMPLETED"
    assert f"from=ckpt.{job}.r0.1." in job.log
    assert NEXT_LINE not in job.log
    assert causes(job) == ["time_limit"]


def test_a_stage_runs_once_and_a_warned_one_has_not_finished(user):
    job = submit_counter(user, """
        clustrix stage prepare -- sh -c 'echo prepared >>runs'
        clustrix stage count -- srun $COUNTER
    """)
    request_save(job)
    assert_resumed_once(job)
    assert user.read("runs") == "prepared\n"
    assert sorted(path.name for path in (job.dir / "stages").iterdir()) == ["count", "prepare"]
