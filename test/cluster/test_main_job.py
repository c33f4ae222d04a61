"""sbatch --clustrix job.sh: warned, saved, requeued, resumed, and signed."""

import json
import re
import stat

import pytest
from harness import PREFIX, program, warned_after
from harness.counter import NEXT_LINE, assert_resumed_once, causes, request_save, submit_counter


@pytest.mark.main_path
@pytest.mark.nfs
def test_a_job_outlives_its_time_limit(user):
    job = submit_counter(user, "$COUNTER", "--time=1", "--clustrix-warn=50s")
    job.wait_for_log("is ready")
    end = user.run("squeue", "-hj", job, "-o%e", env={"SLURM_TIME_FORMAT": "%s"}).stdout
    dependent = user.sbatch(f"--dependency=afterok:{job}", f"--nodelist={job.node}",
                            f"--wrap=cat {job.dir}/result.json >seen")

    assert_resumed_once(job)
    # That it is no later than it should be is for the benchmark to show.
    assert (job.dir / "attempts/0/warned").stat().st_mtime > int(end) - 50 - 0.1
    assert f"resuming from {job.dir}/checkpoints/ckpt.{job}.r0\n" in job.log
    assert re.search(r"\d+s before the time limit: warned counter \(pid \d+\) with USR1", job.log)
    assert "requeued because of its time limit" in job.log
    assert causes(job) == ["time_limit"]
    assert dependent.wait() == "COMPLETED"
    assert json.loads(user.read("seen")) == job.result
    user.clustrix("verify", job)


@pytest.mark.main_path
@pytest.mark.nfs
def test_tasks_of_srun_outlive_the_time_limit(user):
    job = submit_counter(user, "srun $COUNTER", "--nodes=2", "--ntasks=4", *warned_after(8))
    assert_resumed_once(job, ranks=4)
    first = json.loads((job.dir / "attempts/0/record.json").read_text())
    assert first["outcome"] == "requeued"
    assert first["reported"]["warning"]["confirmed"]
    assert len(first["reported"]["warning"]["processes"]) == 4


def test_flags_work_in_sbatch_lines(user):
    script = user.script(f"""
        #SBATCH --time=1 --clustrix-warn=55s
        {program("counter")}
        echo {NEXT_LINE}
    """)
    assert_resumed_once(user.sbatch(script))


def test_wrap_works(user):
    wrapped = f"--wrap={program('counter')}; echo {NEXT_LINE}"
    assert_resumed_once(user.sbatch(*warned_after(5), wrapped))


@pytest.mark.main_path
@pytest.mark.parametrize("export",
                         ["--export=NONE", "--export=PATH", "--export=ALL --export-file=variables"])
def test_a_job_works_whatever_it_exports(user, export):
    if "ALL" not in export and not user.cluster.has("namespaces"):
        pytest.skip("Slurm needs root to make a login environment")
    user.write("variables", "PATH=/usr/bin:/bin\0")
    job = submit_counter(user, f"srun {program('counter')}", *export.split())
    request_save(job)
    assert_resumed_once(job)


def test_each_task_of_an_array_resumes_on_its_own(user):
    array = submit_counter(user, "$COUNTER", "--array=3,5", *warned_after(5))
    for index in (3, 5):
        task = array.task(index)
        assert_resumed_once(task)
        assert task.result["job"]["task"] == task.result["job"]["array_task"] == index
        assert (task.dir / "job.sh").read_text() == user.read("job.sh")
    user.clustrix("verify", array)


def test_what_the_job_sees(user):
    user.mkdir("elsewhere")
    show = 'umask; pwd; printf "<%s>" "$@"; echo; grep -E "^Sig(Blk|Ign)" /proc/self/status; env -0'
    script = user.script(f"{{ {show}; }} >seen.$SLURM_JOB_ID")
    seen = []
    for flags in (["--clustrix"], []):
        job = user.sbatch(*flags, "--chdir=elsewhere", "--nodelist=n1", script, "a b", "", "$x")
        assert job.wait() == "COMPLETED"
        *lines, variables = user.read(f"elsewhere/seen.{job}").split("\n", 5)
        seen.append((job, lines, dict(v.split("=", 1) for v in variables.split("\0") if v)))
    (job, lines, ours), (plain, plain_lines, theirs) = seen

    assert lines == plain_lines
    assert not [name for name in theirs if "CLUSTRIX" in name.upper()]
    assert not plain.has_dir
    assert set(theirs) <= set(ours)
    assert {name for name in theirs if ours[name] != theirs[name]} <= {
        "SLURM_JOB_ID", "SLURM_JOBID", "SLURM_TASK_PID", "SLURM_JOB_START_TIME",
        "SLURM_JOB_END_TIME", "SLURM_JOB_SLUID"}
    assert {name: ours[name] for name in ours if name.startswith("CLUSTRIX")} == {
        "CLUSTRIX_DIR": f"{job.dir}",
        "CLUSTRIX_ATTEMPT": "0",
        "CLUSTRIX_CHECKPOINT": f"{job.dir}/checkpoints/ckpt.{job}.r0",
        "CLUSTRIX_OUT": f"{job.dir}/out",
        "CLUSTRIX_RESULT": f"{job.dir}/attempts/0/value",
        "CLUSTRIX_ERROR": f"{job.dir}/attempts/0/error",
        "CLUSTRIX_DONE": f"{job.dir}/attempts/0/done",
        "CLUSTRIX_STOP": f"{job.dir}/attempts/0/stop",
        "CLUSTRIX_KEEP": "3",
    }
    assert re.fullmatch(r"job_\d+_[0-9a-f]{16}", job.dir.name)
    assert job.dir.parent == user.home / ".clustrix/jobs"
    assert stat.S_IMODE(job.dir.stat().st_mode) == 0o700
    assert (job.dir / "job.sh").read_bytes() == script.read_bytes()


def test_a_job_without_the_flag_has_no_process_of_ours(user):
    # A task may start before its parent has become the shepherd.
    user.script("""
        while [ "$CLUSTRIX_DIR" ] && grep -qx slurmstepd /proc/$PPID/comm; do sleep 0.1; done
        cat /proc/$PPID/comm
    """, "task.sh")
    script = user.script("cat /proc/$PPID/comm; srun ./task.sh")
    plain, ours = user.sbatch(script), user.sbatch("--clustrix", script)
    assert plain.wait() == ours.wait() == "COMPLETED"
    assert plain.log == "slurmstepd\n" * 2
    assert ours.log.count("clustrix-shephe") == 2


def test_a_job_submitted_from_a_job_inherits_nothing(user):
    user.script("compgen -e | grep -i clustrix || echo none", "in.sh")
    job = submit_counter(user, """
        $COUNTER
        sbatch --parsable in.sh >plain
        sbatch --parsable --clustrix --wrap='echo attempt=$CLUSTRIX_ATTEMPT.$CLUSTRIX_RESUME.' >ours
    """, "--clustrix-keep=7")
    request_save(job)
    assert job.wait() == "COMPLETED"
    plain, ours = user.job(user.read("plain")), user.job(user.read("ours"))
    assert plain.wait() == ours.wait() == "COMPLETED"
    assert plain.log == "none\n"
    assert not plain.has_dir
    assert "attempt=0..\n" in ours.log
    assert ours.result["attempt"] == 0
    assert ours.dir != job.dir
    assert "keep" not in (ours.dir / "submission").read_text().replace(str(user.dir), "")


def test_the_log_is_kept_and_marked_across_attempts(user):
    job = user.submit("""
        echo "output of $CLUSTRIX_ATTEMPT"
        touch "$CLUSTRIX_CHECKPOINT"
        [ "$CLUSTRIX_ATTEMPT" = 2 ] || exit 85
    """)
    assert job.wait() == "COMPLETED"
    assert re.findall(r"(?:attempt|output of) \d", job.log) == [
        f"{what} {attempt}" for attempt in range(3) for what in ("attempt", "output of")]
    offset = job.result["reported"]["log"]["stdout_offset"]
    assert job.log[offset:].startswith(f"clustrix: attempt 2 of job {job} starts on ")


def test_the_users_own_choices_stand(user):
    job = user.submit("""
        echo "output of $CLUSTRIX_ATTEMPT"
        touch "$CLUSTRIX_CHECKPOINT"
        [ "$CLUSTRIX_ATTEMPT" = 1 ] || exit 85
    """, "--open-mode=truncate", "--comment=mine")
    assert job.wait() == "COMPLETED"
    assert re.findall(r"output of \d", job.log) == ["output of 1"]
    assert job.show()["Comment"] == "mine"


@pytest.mark.main_path
def test_minisign_and_b2sum_agree_with_the_record(user):
    job = user.submit("""
        mkdir "$CLUSTRIX_OUT/sub" more
        head -c 300000 /dev/urandom >"$CLUSTRIX_OUT/sub/model.bin"
        echo 42 >"$CLUSTRIX_RESULT"
        echo extra >"more/$SLURM_JOB_ID.txt"
        : >"$USER.empty"
    """, "--clustrix-output=more/%j.txt", "--clustrix-output=%u.empty")
    assert job.wait() == "COMPLETED"
    result = job.result
    key, = (PREFIX / "etc/clustrix/trusted").glob("*.pub")
    said = user.run("minisign", "-VH", "-p", key, "-m", job.dir / "result.json").stdout
    assert f" job={job} array_id=- array_task=- attempt=0 uid={user.uid} " in said

    assert [entry["path"] for entry in result["outputs"]] == [
        "out/sub/model.bin", f"{user.dir}/more/{job}.txt", f"{user.dir}/{user.name}.empty"]
    digests = [(entry["blake2b"], entry["path"]) for entry in result["outputs"]]
    digests += [(result["value"]["blake2b"], "attempts/0/value"),
                (result["observed"]["script_blake2b"], "job.sh")]
    for digest, path in digests:
        assert user.run("b2sum", path, cwd=job.dir).stdout.split()[0] == digest
    assert result["outputs"][0]["size"] == 300000
    assert f"job={job} " in user.cluster.log(job.node).split("clustrix: signed ", 1)[1]
