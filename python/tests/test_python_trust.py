"""Nothing is unpickled before it is verified."""

import shutil
from pathlib import Path

import pytest

# Unpickling what `trap` returns or raises makes the directory "unpickled".
SUBMIT = """
    class Trap(Exception):
        def __reduce__(self):
            return spring, (os.getpid(),)

    def spring(maker):
        if os.getpid() != maker or "SLURM_JOB_ID" not in os.environ:
            os.makedirs("unpickled", exist_ok=True)
        return Trap()

    def trap(how):
        wait_for("go")
        if how == "raise":
            raise Trap()
        return Trap()

    print(*(Executor().submit(trap, how).job_id for how in sys.argv[1:]))
"""

REFUSED = """
    error = raised(UntrustedError, lambda: attach(sys.argv[1]).result())
    assert not os.path.exists("unpickled")
    print(error.reason, error)
"""


def ended_jobs(python, *hows):
    jobs = [python.user.job(each) for each in python.run(SUBMIT, *hows).stdout.split()]
    python.user.write("go", "")
    for job in jobs:
        job.wait()
    return jobs


def append(path, text):
    with open(path, "ab") as file:
        file.write(text)


def test_the_trap_springs_on_what_is_intact(python):
    for job in ended_jobs(python, "return", "raise"):
        python.run("attach(sys.argv[1]).exception(); os.rmdir('unpickled')", job)


def test_a_changed_value_is_refused(python):
    job, = ended_jobs(python, "return")
    append(job.dir / "attempts/0/value", b".")
    said = python.run(REFUSED, job).stdout
    assert said.startswith("changed_output") and "value" in said


@pytest.mark.parametrize("how", ["return", "raise"])
def test_a_changed_or_unsigned_record_is_refused(python, how):
    changed, unsigned = ended_jobs(python, how, how)
    append(changed.dir / "attempts/0/record.json", b" ")
    for signature in unsigned.dir.rglob("*.minisig"):
        signature.unlink()
    callers = [python.start(REFUSED, job) for job in (changed, unsigned)]
    said = [caller.communicate() for caller in callers]
    assert [stdout.split()[:1] for stdout, _ in said] == [["bad_signature"], ["unsigned"]], said


def test_another_job_s_record_is_refused(python):
    job, other = ended_jobs(python, "return", "return")
    for name in "record.json", "record.json.minisig", "value":
        shutil.copyfile(other.dir / "attempts/0" / name, job.dir / "attempts/0" / name)
    assert python.run(REFUSED, job).stdout.startswith("foreign")


@pytest.mark.needs_root
def test_another_user_s_pickle_is_refused_although_it_verifies(python, python_of, cluster):
    bob = python_of(cluster.user("bob"))
    for job in ended_jobs(bob, "return", "raise"):
        copy = shutil.copytree(job.dir, python.user.dir / job.dir.name)
        for path in [copy, *copy.rglob("*")]:
            shutil.chown(path, python.user.uid)
        assert python.user.clustrix("verify", copy, status=None).returncode in (0, 1)
        said = python.run(REFUSED, copy).stdout
        assert said.startswith("foreign") and f"uid {bob.user.uid}" in said


def test_the_value_of_a_shell_job_is_not_taken_for_a_pickle(python):
    job = python.user.submit(r"""printf "cos\nmkdir\n(Vunpickled\ntR." >"$CLUSTRIX_RESULT" """)
    job.wait()
    python.run("""
        assert raised(Error, attach(sys.argv[1]).result).reason == "no_value"
        assert not os.path.exists("unpickled")
    """, job)


def test_the_node_refuses_a_call_that_has_changed(python):
    python.run("""
        future = Executor(hold=True).submit(os.mkdir, "first")
        call = future.directory / "files/call"
        call.write_bytes(call.read_bytes().replace(b"first", b"other"))
        subprocess.run(["scontrol", "release", future.job_id], check=True)
        assert "has changed since it was submitted" in str(raised(JobError, future.result))
        assert not os.path.exists("other")
    """)


def test_a_job_verifies_although_its_outputs_hold_its_log_and_work_directory(python):
    job = python.user.job(python.run("""
        os.mkdir("results")
        pool = Executor(clustrix_output="results", clustrix_dir="results", output="results/log",
                        cleanup_on_success=False)
        future = pool.submit(Path("results/model").write_text, "m")
        assert future.result() == 1
        print(future.job_id)
    """).stdout)
    assert job.wait() == "COMPLETED"
    assert [Path(each["path"]).name for each in job.result["outputs"]] == ["model"]
    python.user.clustrix("verify", job)
