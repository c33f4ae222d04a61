"""Variables that carry clustrix's settings, set by hand so that sbatch's checks never see them."""

import pytest

from harness.harm import assert_harmless

SPEC = "SLURM_SPANK_CLUSTRIX_SPEC"
OPTION = "_SLURM_SPANK_OPTION_clustrix_clustrix"
GOOD = "format=1\ttoken=mine\tdir={dir}/jobs\t"

BAD_SPECS = {
    "junk": ("\x1b[2J%s%n", "not lines of KEY=VALUE"),
    "later_format": ("format=9\t", "needs a newer clustrix"),
    "no_directory": ("format=1\ttoken=mine\t", "no absolute directory"),
    "relative_directory": (GOOD + "dir=jobs\t", "no absolute directory"),
    "token_with_a_path": (GOOD + "token=../../up\t", "--clustrix-token"),
    "kill_as_the_warning": (GOOD + "signal=KILL\t", "--clustrix-signal"),
    "negative_number": (GOOD + "keep=-1\t", "--clustrix-keep"),
    "overflow": (GOOD + "warn=99999999999999999999s\t", "--clustrix-warn"),
    "too_long": (GOOD + "target=" + "x" * 100_000 + "\t", "too long"),
}


def sbatch_with(user, variables, *options, text="echo the script ran"):
    """--export-file hands variables to the job, and not to sbatch. Without --export, Slurm 26.05
    ignores it."""
    lines = {"PATH": "/usr/bin:/bin", "HOME": user.home, **variables}
    user.write("variables", "".join(f"{name}={value}\0" for name, value in lines.items()))
    return user.sbatch("--export=ALL", "--export-file=variables", *options, user.script(text))


@pytest.mark.parametrize("kind", BAD_SPECS)
def test_bad_settings_fail_the_job_and_not_the_node(user, kind):
    spec, why = BAD_SPECS[kind]
    job = sbatch_with(user, {SPEC: spec.format(dir=user.dir)})
    assert assert_harmless(job) is None
    assert job.state == "FAILED"
    assert why in job.log
    assert "the script ran" not in job.log and "\x1b" not in job.log


@pytest.mark.parametrize("suffix", ["", "_warn", "_dir"])
def test_an_option_that_bypassed_sbatch_fails_the_job_and_not_the_node(user, suffix):
    job = sbatch_with(user, {OPTION + suffix: "%n../bad"})
    assert assert_harmless(job) is None
    assert job.state == "FAILED"
    assert "Submit the job with sbatch --clustrix" in job.log


def test_a_record_takes_no_fact_from_the_jobs_environment(user):
    claims = "job=1\tuid=0\tgid=0\tcluster=other\tnode=other\tattempt=7\tstatus=0\tkey=/dev/null\t"
    job = sbatch_with(user, {
        SPEC: GOOD.format(dir=user.dir) + claims, "SLURM_CLUSTRIX_LAUNCH": claims,
        "SLURM_JOB_ID": "1", "SLURM_JOB_UID": "0", "SLURM_CLUSTER_NAME": "other",
        "SLURMD_NODENAME": "other", "SLURM_RESTART_COUNT": "7", "SLURM_ARRAY_JOB_ID": "1",
        "SLURM_ARRAY_TASK_ID": "1", "CLUSTRIX_DIR": "/", "CLUSTRIX_ATTEMPT": "7",
    }, text="exit 3")
    record = assert_harmless(job)
    assert (record["outcome"], record["attempt"]) == ("failed", 0)
    assert "array_id" not in record["job"]


def test_a_step_with_forged_settings_ends_and_leaves_the_job_its_record(user):
    job = user.submit(r"""
        for value in junk "job=$SLURM_JOB_ID"$'\t' \
            "job=$SLURM_JOB_ID"$'\tdir=/root\tattempt=-1\tsignal=999\tvariable==\t'; do
            SLURM_CLUSTRIX_STEP=$value srun true || true
            echo "step ended"
        done
    """, f"--clustrix-dir={user.dir}/jobs")
    assert assert_harmless(job)["outcome"] == "success"
    assert job.log.count("step ended") == 3


def test_a_job_with_another_home_is_still_found(user):
    user.env["HOME"] = str(user.mkdir("home"))
    job = user.submit("true", f"--clustrix-dir={user.dir}/jobs")
    assert assert_harmless(job)["outcome"] == "success"
    user.clustrix("verify", job)
