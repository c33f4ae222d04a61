"""Choosing the signal, who gets it, and how a warned program says that it did finish."""

import json
import re
import signal

import pytest
from harness import PREFIX, warned_after
from harness.counter import NEXT_LINE, assert_resumed_once, causes, request_save, submit_counter

TWO_NODES = ["--nodes=2", "--ntasks=2"]


@pytest.mark.parametrize("launch", ["", "srun", "srun bash wrapper.sh"])
@pytest.mark.parametrize("name", ["TERM", "USR2", "INT", "file"])
def test_another_signal(user, name, launch):
    user.script('"$@"\necho the wrapper went on', "wrapper.sh")
    number = 0 if name == "file" else int(signal.Signals[f"SIG{name}"])
    ranks = 2 if launch else 1
    job = submit_counter(user, f"{launch} $COUNTER --signal={number} | tee copy",
                         f"--clustrix-signal={name}", *TWO_NODES)
    request_save(job, ranks)
    assert_resumed_once(job, ranks, signals=0 if name == "file" else 1)
    assert "the wrapper went on" not in job.log.split("clustrix: attempt 1")[0]


def test_a_script_may_poll_the_stop_file_itself(user):
    job = user.submit("""
        echo is ready
        [ "$CLUSTRIX_RESUME" ] && exit 0
        until [ -e "$CLUSTRIX_STOP" ]; do sleep 0.2; done
        touch "$CLUSTRIX_CHECKPOINT"
    """, "--clustrix-signal=file")
    request_save(job)
    assert job.wait() == "COMPLETED"
    assert job.result["reported"]["resumed_from"] == f"ckpt.{job}.r0"


@pytest.mark.parametrize("launch", ["", "srun"])
def test_a_target_is_warned_in_place_of_what_is_above_it(user, launch):
    user.script("""
        #!/usr/bin/python3
        import signal, subprocess, sys
        signal.signal(signal.SIGUSR1, lambda *_: print("the driver was signalled", flush=True))
        subprocess.run(sys.argv[1:])
    """, "driver.py")
    job = submit_counter(user, f"{launch} ./driver.py $COUNTER", "--clustrix-target=counter")
    request_save(job)
    assert_resumed_once(job)
    assert "the driver was signalled" not in job.log


def test_a_target_may_be_a_scripts_name(user):
    user.script("""
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        if "CLUSTRIX_RESUME" not in os.environ:
            print("train.py is ready", flush=True)
            signal.sigwait([signal.SIGUSR1])
            open(os.environ["CLUSTRIX_CHECKPOINT"], "w").close()
    """, "train.py")
    job = submit_counter(user, "$COUNTER --saves=$((1 - CLUSTRIX_ATTEMPT)) &\npython3 -u train.py",
                         "--clustrix-target=train.py")
    request_save(job, ranks=2)
    assert job.wait() == "COMPLETED"
    assert re.search(r"warned train.py \(pid \d+\) with USR1", job.log)
    assert "is saving" not in job.log


def test_the_target_may_be_the_batch_script(user):
    job = user.submit("""
        trap 'touch "$CLUSTRIX_CHECKPOINT"; exit 85' USR1
        python3 -c 'if True:
            import os, signal, time
            if os.environ["CLUSTRIX_ATTEMPT"] != "0": raise SystemExit
            signal.signal(signal.SIGUSR1, lambda *_: print("python was signalled", flush=True))
            print("is ready", flush=True)
            while not os.path.exists(os.environ["CLUSTRIX_STOP"]): time.sleep(0.1)'
    """, "--clustrix-target=script")
    request_save(job)
    assert job.wait() == "COMPLETED"
    assert job.restarts == 1
    assert "python was signalled" not in job.log


@pytest.mark.parametrize("launch", ["", "srun"])
@pytest.mark.parametrize("prefix", ["", "B:"])
def test_the_users_own_signal_is_the_warning(user, prefix, launch):
    job = submit_counter(user, f"""
        #SBATCH --time=1 --signal={prefix}USR2@52
        {launch} $COUNTER --signal={int(signal.SIGUSR2)}
    """)
    assert_resumed_once(job)
    assert causes(job) == ["time_limit"]


def test_a_program_that_requeues_itself_is_requeued_once(user):
    user.script('mv "$CLUSTRIX_CHECKPOINT"{,.1}; scontrol requeue $SLURM_JOB_ID', "requeue.sh")
    job = submit_counter(user, f"srun $COUNTER --signal={int(signal.SIGUSR2)} --then=./requeue.sh",
                         "--time=1", "--signal=USR2@52")
    assert_resumed_once(job)
    assert causes(job) == ["time_limit"]


@pytest.mark.parametrize("pause", ["", "sleep 3;"])
def test_requeueing_oneself_and_exiting_0_is_not_success(user, pause):
    user.script(f'{pause} touch "$CLUSTRIX_CHECKPOINT.1"; scontrol requeue $SLURM_JOB_ID', "own.sh")
    call = "./own.sh" if pause else "scontrol requeue $SLURM_JOB_ID"
    job = user.submit(f'[ "$CLUSTRIX_ATTEMPT" = 1 ] && exec echo really finished; {call}')
    assert job.wait() == "COMPLETED"
    assert "really finished" in job.log
    assert causes(job) == ["requeued"]


@pytest.mark.parametrize("tracker", ["cluster", "linuxproc_cluster"])
def test_a_signal_to_the_tasks_alone_makes_the_attempt_unfinished(request, tracker):
    user = request.getfixturevalue(tracker).user()
    job = submit_counter(user, "srun $COUNTER", *TWO_NODES)
    job.wait_for_log("is ready", 2).cancel("--signal=USR1")
    assert_resumed_once(job, ranks=2)


@pytest.mark.parametrize("launch", ["", "srun", "srun bash wrapper.sh"])
def test_a_warned_program_that_is_done_lets_the_script_go_on(user, launch):
    user.script('"$@"\necho the wrapper went on', "wrapper.sh")
    job = submit_counter(user, f"{launch} $COUNTER --done\nsrun true", *TWO_NODES)
    request_save(job, ranks=2 if launch else 1)
    assert job.wait() == "COMPLETED"
    assert job.log.count(NEXT_LINE) == 1
    assert job.log.count("the wrapper went on") == (2 if "wrapper" in launch else 0)
    assert job.result["attempt"] == 0


def test_a_done_file_from_before_the_warning_does_not_count(user):
    job = submit_counter(user, 'touch "$CLUSTRIX_DONE"\n$COUNTER')
    request_save(job)
    assert_resumed_once(job)


def test_exit_0_without_the_done_file_means_run_me_again(user):
    job = user.submit("""
        echo "$CLUSTRIX_ATTEMPT" >state
        [ "$CLUSTRIX_DONE" = "$PWD/done.$SLURM_JOB_ID" ] || exit 1
        if [ "$CLUSTRIX_ATTEMPT" = 2 ]; then touch "$CLUSTRIX_DONE"; fi
    """, "--clustrix-done=done.%j", "--clustrix-checkpoint=state")
    assert job.wait() == "COMPLETED"
    assert causes(job) == ["requested", "requested"]


def test_a_done_file_of_an_earlier_job_is_refused(user):
    user.write("done", "")
    job = user.submit("touch ran", "--clustrix-done=done")
    assert job.wait() == "FAILED"
    assert job.error["outcome"] == "setup_failed"
    assert "exists already" in job.error["message"]
    assert not (user.dir / "ran").exists()


def test_a_save_that_never_ends_is_given_up_before_the_limit(user):
    job = submit_counter(user, """
        if [ "$CLUSTRIX_ATTEMPT" = 0 ]; then
            mkdir older; echo 0 >older/0; mv older "$CLUSTRIX_CHECKPOINT.4"
            $COUNTER --gate=never
        else
            $COUNTER --saves=0
        fi
        echo "resumed with $(cat "$CLUSTRIX_RESUME/0")"
    """, *warned_after(5))
    assert job.wait() == "COMPLETED"
    assert "the save is not confirmed" in job.log
    assert "resumed with 0\n" in job.log
    assert job.result["reported"]["resumed_from"] == f"ckpt.{job}.r0.4"
    first = json.loads((job.dir / "attempts/0/record.json").read_text())
    assert (first["cause"], first["reported"]["warning"]["confirmed"]) == ("time_limit", False)


def test_a_slow_save_gets_a_hint(user):
    job = submit_counter(user, "$COUNTER --gate=go", *warned_after(5))
    job.wait_for_log("is saving")
    warned = (job.dir / "attempts/0/warned").stat().st_mtime
    job.wait_until(lambda: float(user.run("date", "+%s.%N").stdout) > warned + 33)
    user.write("go", "")
    assert_resumed_once(job)
    assert re.search(r"the save took \d\d\.\d s. That is close .* raise --clustrix-warn", job.log)


def test_the_site_sets_defaults_and_a_ceiling(private_cluster):
    user = private_cluster(plugin_args="warn=25s max_restarts=1 root=~/%u-jobs").user()
    timed = submit_counter(user, "$COUNTER", "--time=1")
    capped = user.submit('touch "$CLUSTRIX_CHECKPOINT"; exit 85', "--clustrix-max-restarts=5")
    assert "at most 1 restarts" in capped.sbatch_stderr
    capped.wait()
    assert (capped.error["outcome"], capped.restarts) == ("restart_limit", 1)
    assert_resumed_once(timed)
    assert int(re.search(r"(\d+)s before the time limit", timed.log)[1]) <= 25
    assert timed.dir.parent == user.home / f"{user.name}-jobs"


@pytest.mark.needs_root
def test_a_term_that_the_controller_does_not_explain_is_taken_for_a_warning(private_cluster):
    cluster = private_cluster()
    # Only root can run this copy, so the shepherd's own queries fail.
    helper = PREFIX / "libexec/clustrix/clustrix-rpc"
    cluster.admin("install", "-m700", helper, "/tmp/rpc", node="n1")
    cluster.admin("mount", "--bind", "/tmp/rpc", helper, node="n1")
    job = submit_counter(cluster.user(), "srun $COUNTER", "--nodelist=n1")
    job.wait_for_log("is ready").cancel("--signal=TERM")
    assert_resumed_once(job)
