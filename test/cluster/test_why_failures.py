"""`why` on scripts that really fail. Only the lines of GPUs, NCCL, Lmod and conda are written by
the tests, since the cluster has none of those."""

import json

import pytest

from harness import program
from harness.why import why

BOTH_WAYS = pytest.mark.parametrize("flags", [["--clustrix"], []], ids=["clustrix", "plain"])


def run(user, text, *options):
    job = user.sbatch(*options, user.script(text, f"job{len(user.jobs)}.sh"))
    job.wait()
    return job


@pytest.mark.main_path
@BOTH_WAYS
def test_an_exception_is_given_with_its_traceback(user, flags):
    user.write("train.py", "def step():\n    raise ValueError('loss is nan')\nstep()\n")
    job = run(user, "echo starting; python3 train.py", *flags)
    answer = why(user, job, cause="app_error")
    assert answer.summary == f"The program failed on {job.node}: ValueError: loss is nan."
    assert "line 2, in step" in answer.evidence("log")
    assert ("Verified" in answer.evidence("record")) == bool(flags)
    text = user.clustrix("why", job).stdout
    assert text.startswith(f"Job {job}: app_error\n{answer.summary}\n")
    assert "line 2, in step" in text


FAILURES = {
    "status": ("echo last words; exit 3", "app_error", "exited with status 3"),
    "segfault": ("kill -SEGV $$", "app_error", "SIGSEGV"),
    "command": ("simulate --fast", "command_not_found", "simulate: command not found"),
    "command_by_path": ("./simulate", "command_not_found", "./simulate"),
    "command_under_srun": ("srun simulate", "command_not_found", "simulate"),
    "not_executable": ("touch tool; ./tool", "command_not_found", "Permission denied"),
    "interpreter": ("#!/opt/gone/python\nprint()", "command_not_found", "/opt/gone/python"),
    "module_command": ("module load gcc\nsimulate", "module_missing", "module: command not found"),
    "lmod": ("""echo 'Lmod has detected the following error: The following module(s) are' \\
                     'unknown: "gromacs/2031"' >&2; gmx mdrun""", "module_missing", "gromacs/2031"),
    "import": ("python3 -c 'import torchh'", "python_environment", "torchh"),
    "conda": ("""echo "CondaError: Run 'conda init' before 'conda activate'" >&2
                 python3 -c 'import torchh'""", "python_environment", "conda init"),
    "file": ("python3 -c 'open(\"data/in.csv\")'", "path_missing", "data/in.csv"),
    "cd": ("cd /scratch/run7\n./simulate", "path_missing", "/scratch/run7"),
    "kill": ("bash -c 'kill -9 $$'; exit $?", "killed", "SIGKILL"),
    "script_killed": ("kill -9 $$", "killed", "SIGKILL"),
    "illegal_instruction": ("bash -c 'kill -ILL $$'; exit $?", "wrong_architecture", "newer CPU"),
    "oom_gpu": ("""python3 -c 'raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")'
                """, "oom_gpu", "Tried to allocate 2 GiB"),
    "gpu_hardware": ("echo 'CUDA error: uncorrectable ECC error encountered' >&2; exit 1",
                     "gpu_hardware", "ECC"),
    "nccl": ("echo '[Rank 0] Watchdog caught collective operation timeout: WorkNCCL' >&2; exit 134",
             "peer_failure", "Watchdog"),
    "survived_command": ("fortune; echo working; exit 3", "app_error", "status 3"),
    "survived_module": ("module load gcc; python3 -c '1/0'", "app_error", "ZeroDivisionError"),
}


@BOTH_WAYS
def test_each_failure_of_a_script_has_its_cause(user, flags):
    jobs = {name: user.sbatch(*flags, user.script(text, f"{name}.sh"))
            for name, (text, _, _) in FAILURES.items()}
    for name, (_, cause, words) in FAILURES.items():
        assert jobs[name].wait() == "FAILED", name
        assert words in why(user, jobs[name], cause=cause).summary


@BOTH_WAYS
def test_a_missing_library_is_named(user, flags):
    user.sh("""
        echo 'int f(void) { return 0; }' | cc -xc -shared -fPIC -o libsolver.so -
        echo 'int f(void); int main(void) { return f(); }' | cc -xc - -o solve -L. -lsolver
    """)
    answer = why(user, run(user, "./solve", *flags), cause="missing_library")
    assert "libsolver.so" in answer.summary
    assert "libsolver.so => not found" in user.sh(answer.next[0], cwd="/").stdout


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_a_binary_for_another_machine(user, launcher):
    binary = bytearray(program("allocate").read_bytes())
    binary[18:20] = (0x7777).to_bytes(2, "little")
    user.write("solve", bytes(binary), 0o755)
    why(user, run(user, f"{launcher} ./solve", "--clustrix"), cause="wrong_architecture")


@pytest.mark.parametrize("call", ["./helper.sh", "bash ./helper.sh"])
def test_the_command_offered_for_windows_line_endings_mends_them(user, call):
    user.write("helper.sh", "#!/bin/bash\r\necho fine\r\n\r\n", 0o755)
    job = run(user, call, "--clustrix")
    mend, retry = why(user, job, cause="line_endings").next
    user.sh(mend, cwd="/")
    assert user.job(user.sh(retry).stdout).wait() == "COMPLETED"


def test_a_script_that_srun_does_not_name_is_sought(user):
    helper = user.write("helper.sh", "#!/bin/bash\r\necho fine\r\n", 0o755)
    answer = why(user, run(user, "srun ./helper.sh"), cause="line_endings")
    assert user.sh(answer.next[0], cwd="/").stdout == f"{helper}\n"


@pytest.mark.oom
@BOTH_WAYS
@pytest.mark.parametrize("launcher", ["", "srun"])
def test_out_of_memory_offers_a_real_number(user, flags, launcher):
    job = run(user, f"{launcher} {program('allocate')} 220", "--mem=200M", *flags)
    answer = why(user, job, cause="oom_cpu")
    assert "it had 200M" in answer.summary
    assert "--mem=300M" in answer.next[0]
    again = user.job(user.sh(answer.next[0]).stdout.split()[-1])
    assert again.wait() == "COMPLETED"


@pytest.mark.oom
def test_memory_per_cpu_is_raised_in_kind(user):
    job = run(user, f"#SBATCH --mem-per-cpu=100M -c2\n{program('allocate')} 220", "--clustrix")
    answer = why(user, job, cause="oom_cpu")
    assert answer.next == [f"clustrix retry {job} --mem-per-cpu=150M"]
    assert user.job(user.sh(answer.next[0]).stdout).wait() == "COMPLETED"


def test_no_more_memory_is_offered_than_a_node_has(private_cluster):
    user = private_cluster().user()
    job = run(user, "python3 -c 'raise MemoryError'", "--clustrix", "--mem=100G")
    assert why(user, job, cause="oom_cpu").next == [f"clustrix retry {job} --mem=125G"]


@pytest.mark.oom
def test_wait_gives_the_summary_and_retry_points_out_an_unchanged_request(user):
    job = user.submit(f"{program('allocate')} 300", "--mem=100M")
    done = user.clustrix("wait", job, status=1)
    assert why(user, job).summary in done.stderr
    assert f"next: clustrix retry {job} --mem=150M" in done.stderr
    described = json.loads(user.clustrix("wait", "--json", job, status=1).stdout)
    assert described["why"]["cause"] == "oom_cpu"
    job.wait()

    unchanged = user.clustrix("retry", job)
    assert "with --mem unchanged, this will fail again" in unchanged.stderr
    second = user.job(unchanged.stdout)
    second.wait()
    changed = user.clustrix("retry", second, "--mem", "500M")
    assert "fail again" not in changed.stderr
    assert user.job(changed.stdout).wait() == "COMPLETED"


@BOTH_WAYS
def test_a_success_that_talks_of_errors_is_a_success(user, flags):
    job = run(user, """
        echo 'CUDA out of memory; slurmstepd: error: Detected 1 oom-kill event(s)'
        echo 'No space left on device'; fortune; true
    """, *flags)
    assert why(user, job, cause="succeeded").next == []


def test_a_success_that_hides_a_crash_gets_advice(user):
    job = run(user, "python3 -c '1/0'; echo done", "--clustrix")
    answer = why(user, job, cause="succeeded")
    assert "set -e" in answer.advice and "ZeroDivisionError" in answer.evidence("log")


@BOTH_WAYS
def test_a_full_disk(user, flags):
    disk = user.small_disk()
    job = run(user, f"dd if=/dev/zero of={disk}/big bs=1M count=2", *flags)
    assert why(user, job, cause="disk_full").next[0] == f"df -h {disk}"


def test_a_log_that_just_stops_because_its_disk_is_full(user):
    disk = user.small_disk()
    job = run(user, "yes", "--clustrix", f"--output={disk}/log")
    assert f"{disk}/log is full" in why(user, job, cause="disk_full").evidence("files")


@pytest.mark.needs_root
def test_a_full_dev_shm(private_cluster):
    cluster = private_cluster()
    cluster.admin("mount", "-o", "remount,size=1m", "/dev/shm", node="n1")
    user = cluster.user()
    user.write("fill.py", "import mmap\nf = open('/dev/shm/x', 'w+b'); f.truncate(1 << 22)\n"
                          "mmap.mmap(f.fileno(), 0).write(bytes(1 << 22))\n")
    job = run(user, "python3 fill.py", "--clustrix", "-w", "n1")
    assert "/dev/shm was 100% full" in why(user, job, cause="shm_full").evidence("record")
    why(user, run(user, "cp /bin/bash /dev/shm/y", "-w", "n1"), cause="shm_full")


@BOTH_WAYS
def test_the_first_rank_to_fail_is_the_cause_and_the_others_are_symptoms(user, flags):
    user.script("""
        if [ "$SLURM_PROCID" = 1 ]; then exec python3 -c 'raise KeyError("shard 7")'; fi
        until grep -q 'task 1: Exited' "slurm-$SLURM_JOB_ID.out"; do sleep 0.2; done
        echo 'Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE)' >&2
        exit 134
    """, "rank.sh")
    job = run(user, "srun --label ./rank.sh", "-N2", "-w", "n1,n2", *flags)
    answer = why(user, job, cause="app_error")
    assert answer.place == ("n2", 1)
    assert answer.summary == "The program failed in rank 1 on n2: KeyError: 'shard 7'."
    assert "Watchdog" in answer.evidence("log")
    if flags:
        assert "First to fail: task 1 of step 0" in answer.evidence("record")


def test_standard_output_and_error_are_both_read(user):
    job = run(user, "echo 'HIP out of memory'; echo oops >&2; exit 1", "-o", "o-%3j-%N", "-e", "e")
    answer = why(user, job, cause="oom_gpu")
    assert answer.json["evidence"][0]["path"] == f"{user.dir}/o-{int(job.id):03}-{job.node}"


def test_only_the_deciding_attempt_is_read(user):
    job = run(user, """
        if [ "$CLUSTRIX_ATTEMPT" = 0 ]; then echo 'CUDA out of memory' >&2; exit 85; fi
        exit 3
    """, "--clustrix")
    assert "CUDA" not in why(user, job, cause="app_error").evidence()
    why(user, "--log", job.log_path, cause="unknown")


def test_a_log_that_is_shared_removed_or_rewritten_misleads_nobody(user):
    first = run(user, "python3 -c '1/0'", "--clustrix", "-o", "shared.log")
    second = run(user, "echo 'CUDA out of memory'; exit 1", "--clustrix", "-o", "shared.log")
    assert "ZeroDivisionError" in why(user, first, cause="app_error").evidence("log")
    why(user, second, cause="oom_gpu")
    user.write("shared.log", "No space left on device\n")
    assert "ZeroDivisionError" in why(user, first, cause="app_error").evidence("record")
    (user.dir / "shared.log").unlink()
    why(user, second, cause="oom_gpu")


def test_an_error_that_the_program_reports_is_used(user):
    job = run(user, """
        echo '{"type": "Diverged", "message": "step 9", "traceback": "in solve"}' >"$CLUSTRIX_ERROR"
        exit 1
    """, "--clustrix")
    answer = why(user, job, cause="app_error")
    assert "Diverged: step 9" in answer.summary and "in solve" in answer.evidence("record")


@BOTH_WAYS
def test_of_an_array_the_failed_task_is_explained(user, flags):
    job = run(user, '[ "$SLURM_ARRAY_TASK_ID" != 2 ] || simulate', "--array=1-3", *flags)
    answer = why(user, job, cause="command_not_found")
    assert answer.json["job"] == f"{job}_2"
    assert "Of 3 tasks, 2 succeeded, 1 did not" in answer.evidence()
    assert (f"clustrix retry {job}" in answer.next) == bool(flags)
    why(user, job.task(3), cause="succeeded")


def test_names_and_logs_cannot_act_on_the_terminal_or_the_shell(user):
    job = run(user, r"""
        printf '\033]0;title\007 \302\233 \377\n'
        cat "a \$(touch owned); b"
    """, "-J", "x\x1b[2J JobState=RUNNING\n   JobState=PENDING", "-o", "log \x1b$(touch owned)")
    answer = why(user, job, cause="path_missing")
    text = user.clustrix("why", "--report", job).stdout
    assert all(line.isprintable() for line in text.splitlines())
    looked = user.sh(answer.next[0], status=2)
    assert "a $(touch owned); b" in looked.stderr and not (user.dir / "owned").exists()


def test_a_report_has_versions_and_no_values_of_variables(user):
    user.env.update(SBATCH_COMMENT="hunter1", API_TOKEN="hunter2")
    job = run(user, "exit 1", "--clustrix", "--export=ALL,A=hunter3", "--export", "ALL,B=hunter4")
    answer = why(user, "--report", job)
    report = answer.json["report"]
    assert report["slurm"]["SLURM_VERSION"] in user.run("sinfo", "--version").stdout
    assert "SBATCH_COMMENT" in report["variables"]
    assert report["record"]["outcome"] == "failed"
    assert any(name.startswith("error.json ") for name in report["files"])
    assert "hunter" not in repr(answer) + user.clustrix("why", "--report", job).stdout


def test_advice_on_cpus_and_memory_that_went_unused(user):
    wasteful = user.submit("compute 4", "-c20", "--mem=16G")
    modest = user.submit("compute 4", "--mem=100M")
    under_srun = user.submit("srun -c20 compute 4", "-c20")
    for job in (wasteful, modest, under_srun):
        job.wait()
    advice = why(user, wasteful, cause="succeeded").advice
    assert "was given 20 CPUs and used 0." in advice and "was given 16G of memory" in advice
    assert "was given 20 CPUs" in why(user, under_srun).advice
    answer = why(user, modest, cause="succeeded")
    assert answer.advice == "" and "the job had 100M" in answer.evidence("record")
