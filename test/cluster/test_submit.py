"""clustrix submit: what reaches sbatch, what comes back, and that nothing runs twice."""

import json
import os
import re
import shlex
import signal

import pytest

from harness import wait_until
from harness.client import directory, new_token, status, submit, wrap_command

COUNT = "echo ran >>runs"
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
# sbatch is also asked where the job will live, which submits nothing.
ONLY_SUBMISSIONS = '[[ $* != *--clustrix-show* ]] || exec "$real" "$@"\n'


@pytest.mark.main_path
def test_submit_wait_verify_and_read_the_value(user):
    user.script('printf "%s|" "$@" >"$CLUSTRIX_RESULT"; echo 1 >"$CLUSTRIX_OUT/one"', "train.sh")
    done = user.clustrix("submit", "-t", "5", "--mem", "50M", "train.sh", "--json", "a b", "$(c)")
    job = user.job(done.stdout)
    assert user.clustrix("wait", job).stdout == f"{job} succeeded\n"
    assert user.clustrix("result", job).stdout == "--json|a b|$(c)|"
    token = job.result["job"]["token"]
    for name in job, token, job.dir:
        user.clustrix("verify", name)
        assert directory(user, name) == job.dir
    shown = job.show()
    assert (shown["JobName"], shown["TimeLimit"]) == ("train.sh", "00:05:00")
    assert shown["Command"].startswith(str(user.dir / "train.sh"))


@pytest.mark.parametrize("words, name", [
    (["--wrap", 'echo "a  b" >$CLUSTRIX_RESULT'], "wrap"),
    (["--", "sh", "-c", 'echo "$0" >$CLUSTRIX_RESULT', "a  b"], "sh"),
    (["-Jmine", "-Q", "-"], "mine"),
])
def test_other_things_to_run(user, words, name):
    script = '#!/bin/sh\necho "a  b" >$CLUSTRIX_RESULT\n'
    job = user.job(user.clustrix("submit", *words, input=script).stdout)
    user.clustrix("wait", job)
    assert user.clustrix("result", job).stdout == "a  b\n"
    assert job.show()["JobName"] == name


def test_sbatch_lines_choose_the_directory(user):
    job = submit(user, f"#SBATCH --clustrix-dir={user.dir}/100%%_%u\n#SBATCH -J named\ntrue")
    user.clustrix("wait", job)
    assert job.dir.parent == user.dir / "100%_alice"
    assert directory(user, job.dir.name) == job.dir
    assert status(user, job)["name"] == "named"


def test_a_dry_run_shows_a_command_that_works_and_submits_nothing(user):
    user.script('echo "$1" >"$CLUSTRIX_RESULT"')
    line = user.sh("""clustrix submit --dry-run --clustrix-dir=root -t5 job.sh "a'b" """).stdout
    assert not (user.dir / "root").exists() and not user.cluster.own_jobs()
    assert "--time=5" in shlex.split(line)
    job = user.job(user.sh(line).stdout)
    user.clustrix("wait", job)
    assert user.clustrix("result", job).stdout == "a'b\n"


@pytest.mark.parametrize("words, code, says", [
    (["-p", "nowhere", "job.sh"], 5, "Invalid partition name specified"),
    (["--no-such-option", "job.sh"], 5, "unrecognized option '--no-such-option'"),
    (["--clustrix-warn=5", "job.sh"], 5, "such as 90s"),
    (["--array=5-1", "job.sh"], 2, "--array=5-1 is not valid"),
    (["--wait", "job.sh"], 2, "use clustrix wait"),
    (["--clustrix-token=9lives", "job.sh"], 2, "cannot be a token"),
    (["--time"], 2, "lacks its value"),
    (["absent.sh"], 2, "absent.sh: No such file"),
    (["/bin/true"], 2, "not a script"),
    (["plain.txt"], 5, "does not look like a batch script"),
    ([], 2, "name a script"),
])
def test_a_refusal_names_its_cause_and_leaves_nothing(user, words, code, says):
    user.script("true")
    user.write("plain.txt", "true\n")
    done = user.clustrix("submit", "--clustrix-dir=root", *words, status=code)
    assert says in done.stderr and not done.stdout
    assert not list(user.dir.glob("root/*"))


def test_a_site_without_the_plugin_is_named(private_cluster):
    user = private_cluster(plugstack=[]).user()
    assert "plugin is not installed" in user.clustrix("submit", "--wrap=true", status=5).stderr


def test_a_warning_of_sbatch_is_passed_on_once(user):
    done = user.clustrix("submit", "--hold", f"--clustrix-dir=/tmp/{new_token()}", "--wrap=true")
    assert done.stderr.count("looks node-local") == 1


def test_verbosity(user):
    assert user.clustrix("submit", "-H", "--wrap=true").stderr == ""
    once = user.clustrix("submit", "-v", "-H", "--wrap=true")
    assert f"submitted job {once.stdout.strip()}: {user.home}" in once.stderr
    assert "sbatch" not in once.stderr
    assert "running sbatch --parsable" in user.clustrix("-vv", "submit", "-H", "--wrap=true").stderr


def test_a_token_runs_once_however_many_submit_it(user):
    token = new_token()
    user.script(COUNT)
    command = ["clustrix", "submit", f"--clustrix-token={token}", "job.sh"]
    ids = {process.communicate()[0] for process in [user.start(*command) for _ in range(4)]}
    user.clustrix("wait", token)
    assert ids == {user.run(*command).stdout}
    assert user.read("runs") == "ran\n" and len(user.cluster.own_jobs()) == 1
    assert "other arguments" in user.run(*command, "more", status=2).stderr
    user.script("true")
    assert "another script" in user.run(*command, status=2).stderr


@pytest.mark.parametrize("options", [[], ["--hold"], ["--comment=mine"]])
def test_an_sbatch_that_submits_and_then_times_out_runs_the_job_once(user, options):
    env = wrap_command(user, "sbatch", ONLY_SUBMISSIONS + f"""\
[ ! -e first ] || exec "$real" "$@"
"$real" "$@" >first
[[ $* == *--hold* ]] || until [ -e runs ]; do sleep 0.2; done
echo "{TIMED_OUT}" >&2; exit 1""")
    job = submit(user, COUNT, *options, env=env)
    assert job.id == user.read("first").strip()
    user.run("scontrol", "release", job, status=None)
    user.clustrix("wait", job)
    assert user.read("runs") == "ran\n" and len(user.cluster.own_jobs()) == 1


def test_an_sbatch_that_times_out_without_submitting_is_tried_again(user):
    env = wrap_command(user, "sbatch", ONLY_SUBMISSIONS + f"""\
[ ! -e first ] || exec "$real" "$@"
touch first; echo "{TIMED_OUT}" >&2; exit 1""")
    user.clustrix("wait", submit(user, COUNT, env=env))
    assert user.read("runs") == "ran\n"


def test_a_job_that_cannot_be_traced_still_runs_once(user):
    """With a comment of the user's, a queued job does not show whose it is."""
    env = wrap_command(user, "sbatch", ONLY_SUBMISSIONS + f"""\
[ ! -e first ] || exec "$real" "$@"
"$real" "$@" >first; echo "{TIMED_OUT}" >&2; exit 1""")
    second = submit(user, COUNT + "; until [ -e go ]; do sleep 0.2; done", "--hold",
                    "--comment=mine", env=env)
    first = user.job(user.read("first"))
    user.run("scontrol", "release", first)
    wait_until(lambda: user.read("runs"))
    user.run("scontrol", "release", second)
    assert second.wait() == "FAILED"
    assert status(user, second)["state"] == "running"
    user.write("go", "")
    user.clustrix("wait", second)
    assert user.read("runs") == "ran\n"


@pytest.mark.parametrize("submitted", [True, False])
def test_after_a_crash_in_mid_submission_the_same_token_goes_on(user, submitted):
    token = new_token()
    env = wrap_command(user, "sbatch", ONLY_SUBMISSIONS + ('"$real" "$@"\n' if submitted else "")
                       + "touch reached; sleep 600")
    user.script(COUNT)
    command = ["clustrix", "submit", "--hold", f"--clustrix-token={token}", "job.sh"]
    process = user.start(*command, env=env)
    wait_until((user.dir / "reached").exists)
    assert status(user, token)["state"] == "pending"
    os.killpg(process.pid, 9)
    process.communicate()
    wait_until(lambda: status(user, token)["state"] == ("pending" if submitted else "lost"))
    user.run("scontrol", "release", user.run(*command).stdout.strip())
    user.clustrix("wait", token)
    assert user.read("runs") == "ran\n" and len(user.cluster.own_jobs()) == 1


@pytest.mark.parametrize("submitted", [True, False])
def test_ctrl_c_ends_sbatch_too_and_ls_shows_what_became_of_the_job(private_cluster, submitted):
    user = private_cluster().user()
    env = wrap_command(user, "sbatch", ONLY_SUBMISSIONS + ('"$real" "$@"\n' if submitted else "")
                       + "exec flock alive sh -c 'touch reached; sleep 600'")
    process = user.start("env", "--default-signal=INT", "clustrix", "submit", "--hold",
                         "--wrap=true", env=env)
    wait_until((user.dir / "reached").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate()[0] == "" and process.returncode != 0
    user.run("flock", "alive", "true")
    state = "pending" if submitted else "lost"
    wait_until(lambda: json.loads(user.clustrix("ls", "--json").stdout)["state"] == state)
    user.clustrix("retry", json.loads(user.clustrix("ls", "--json").stdout)["token"])
    assert len(user.cluster.own_jobs()) == 1


def test_a_job_submitted_from_a_job_gets_neither_its_binding_nor_its_restart_count(user):
    user.script("env >inner.env", "inner.sh")
    job = submit(user, """
        [ "$CLUSTRIX_ATTEMPT" = 1 ] || exit 85
        export SLURM_CPU_BIND=quiet,mask_cpu:0x8000 SLURM_CPU_BIND_LIST=0x8000 KEPT=yes
        clustrix wait "$(clustrix submit inner.sh)"
    """, "--mem=77M")
    user.clustrix("wait", job)
    inner = dict(line.partition("=")[::2] for line in user.read("inner.env").splitlines())
    assert inner["KEPT"] == "yes" and inner["CLUSTRIX_ATTEMPT"] == "0"
    assert inner["CLUSTRIX_DIR"] != str(job.dir)
    assert not {"SLURM_CPU_BIND", "SLURM_RESTART_COUNT", "SLURM_MEM_PER_NODE"} & set(inner)


def test_a_job_on_another_cluster_goes_by_its_token_and_stays_there(accounting_cluster):
    """Under another name in its slurm.conf, the head takes the test's cluster for a remote one."""
    user = accounting_cluster.user()
    user.sh("sed 's/^ClusterName=.*/ClusterName=login/' $SLURM_CONF >login.conf")
    login = {"SLURM_CONF": str(user.dir / "login.conf")}
    user.script('[ -e mended ] && echo 42 >"$CLUSTRIX_RESULT"')
    token = new_token()

    def clustrix(*words, **options):
        return user.clustrix(*words, env=login, **options)

    done = user.clustrix("submit", "--hold", f"--clustrix-token={token}", "job.sh",
                         env={**login, "SBATCH_CLUSTERS": "test"})
    assert done.stdout == token + "\n"
    shown = status(user, token, env=login)
    assert (shown["cluster"], shown["slurm_state"]) == ("test", "PENDING")
    assert "scancel --quiet --clusters=test" in clustrix("cancel", "-vv", token).stderr
    clustrix("wait", token, status=6)
    user.write("mended", "")
    done = clustrix("retry", "-vv", token)
    assert done.stdout == token + "\n"
    assert re.search("running sbatch --parsable .*--clusters=test", done.stderr)
    clustrix("wait", token)
    assert clustrix("result", token).stdout == "42\n"
    assert user.clustrix("submit", "--clusters=test", "-H", "job.sh").stdout.strip().isdigit()


def test_json_of_a_submission(user):
    shown = json.loads(user.clustrix("submit", "--json", "-H", "-a", "2-6:2", "--wrap=true").stdout)
    assert shown["state"] == "pending" and shown["tasks"]["total"] == 3
    assert shown["directory"].endswith(shown["token"]) and shown["id"].isdigit()
