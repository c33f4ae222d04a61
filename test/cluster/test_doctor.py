"""`clustrix doctor` on sites that are sound, and on sites with one thing wrong."""

import json
import shutil

import pytest

from harness import PLUGIN, PREFIX


def doctor(user, *options, status=0, **run_options):
    report = json.loads(user.clustrix("doctor", "--json", *options, status=status,
                                      **run_options).stdout)
    assert report["ok"] == (status == 0)
    assert all("mend" in finding for finding in report["findings"]
               if finding["status"] in ("warning", "failure"))
    return {finding["check"]: finding for finding in report["findings"]}


def having(findings, status):
    return {check for check, finding in findings.items() if finding["status"] == status}


@pytest.mark.main_path
def test_the_drill_proves_a_sound_site_and_leaves_nothing(user):
    findings = doctor(user, "--drill", f"--clustrix-dir={user.dir}/jobs", timeout=400)
    proved = {"plugin", "version", "trusted_keys", "site_key", "job", "drill"}
    assert proved <= having(findings, "ok")
    assert having(findings, "warning") == {"KillWait", "GraceTime", "send_user_signal"}
    assert findings["GraceTime"]["text"].endswith("in partition abrupt.")
    assert list((user.dir / "jobs").iterdir()) == []


def test_mending_as_told_ends_the_warnings(private_cluster, cluster):
    signal = ("SlurmctldParameters=preempt_send_user_signal" if cluster.version < (23, 2)
              else "PreemptParameters=send_user_signal")
    user = private_cluster(conf=[signal, "KillWait=30", "JobRequeue=0",
                                 "PartitionName=abrupt Nodes=ALL GraceTime=120"]).user()
    findings = doctor(user, "--no-job")
    assert having(findings, "warning") == set() and "job" not in findings
    assert "JobRequeue" in having(findings, "note")
    assert user.clustrix("doctor", "--no-job").stdout.startswith("ok       controller")


def test_a_qos_whose_preempted_jobs_are_cancelled(private_cluster):
    cluster = private_cluster(accounting=True, conf=["PreemptType=preempt/qos"])
    cluster.admin("sacctmgr", "-i", "add", "qos", "spare", "PreemptMode=cancel", "GraceTime=60")
    cluster.admin("sacctmgr", "-i", "add", "qos", "low")
    cluster.admin("sacctmgr", "-i", "add", "qos", "high", "Preempt=spare,low")
    findings = doctor(cluster.user(), "--no-job")
    assert findings["PreemptMode"]["text"].endswith("cancelled in QOS spare.")
    assert findings["GraceTime"]["text"].endswith("no grace in QOS low.")


def test_a_plugin_that_is_not_loaded(private_cluster):
    findings = doctor(private_cluster(plugstack=[]).user(), "--drill", status=1)
    assert having(findings, "failure") == {"plugin", "drill"}
    assert f"optional {PREFIX}/lib/slurm/spank_clustrix.so" in findings["plugin"]["mend"]


@pytest.mark.needs_root
def test_a_key_that_others_can_read(private_cluster, cluster):
    root = cluster.user("root")
    key = root.dir / "site.key"
    shutil.copy(PREFIX / "etc/clustrix/site.key", key)
    key.chmod(0o644)
    root.write("stack.d/clustrix.conf", f"required {PLUGIN} key={key}\n")
    stack = root.write("stack.conf", "include stack.d/*.conf\n")
    findings = doctor(private_cluster(plugstack=[f"include {stack}"]).user(), "--no-job", status=1)
    assert having(findings, "failure") == {"site_key"}
    assert "mode 644" in findings["site_key"]["text"]


@pytest.mark.needs_root
def test_a_key_that_nobody_trusts(private_cluster, cluster):
    root = cluster.user("root")
    root.clustrix("keygen", "--directory", root.dir / "keys")
    site = private_cluster(plugin_args=f"key={root.dir}/keys/site.key")
    assert having(doctor(site.user("root"), "--no-job", status=1), "failure") == {"site_key"}
    assert "key" in doctor(site.user(), status=1, timeout=400)["job"]["text"]


@pytest.mark.needs_root
def test_a_work_directory_that_compute_nodes_do_not_see(user):
    findings = doctor(user, f"--clustrix-dir=/tmp/{user.dir.name}", status=1, timeout=400)
    assert "root" in having(findings, "warning")
    assert "share with this machine" in findings["job"]["mend"]


def test_a_job_that_does_not_start_proves_nothing_and_is_cancelled(user):
    findings = doctor(user, "--begin=now+1hour", "--timeout=2s")
    assert findings["job"]["status"] == "warning" and "Not proved" in findings["job"]["text"]
    assert [entry.state for entry in user.cluster.own_jobs()] == ["CANCELLED"]


def test_a_controller_that_is_down(private_cluster):
    cluster = private_cluster(conf=["MessageTimeout=3"])
    cluster.stop_controller()
    assert having(doctor(cluster.user(), status=1), "failure") == {"controller"}
