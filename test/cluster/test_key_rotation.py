"""An admin replaces the site key, gives a node its own, and revokes one."""

import hashlib
from pathlib import Path

import pytest

from harness import PREFIX

pytestmark = pytest.mark.needs_root

KEYS = PREFIX / "etc/clustrix"


@pytest.fixture
def site(private_cluster):
    """A cluster with no key yet: its hosts see an empty directory where other tests have theirs."""
    cluster = private_cluster()
    cluster.admin("mount", "-t", "tmpfs", "-o", "mode=755", "keys", KEYS)
    return cluster


def keygen(site, *options, node="head"):
    """The path of the new public key."""
    return Path(site.admin(PREFIX / "bin/clustrix", "keygen", *options, node=node).strip())


def finished_job(user, *options):
    job = user.submit("true", *options)
    assert job.wait() == "COMPLETED"
    return job


def is_signed_with(job, key):
    checked = job.user.run("minisign", "-VH", "-p", key, "-m", job.dir / "result.json", status=None)
    return checked.returncode == 0


def test_old_records_verify_after_rotation_and_not_after_revocation(site):
    alice = site.user()
    old_key = keygen(site)
    old = finished_job(alice)
    running = alice.submit("echo running; until [ -e go ]; do sleep 0.2; done")
    running.wait_for_log("running")

    new_key = keygen(site, "--rotate")
    alice.write("go", "")
    assert running.wait() == "COMPLETED"
    assert is_signed_with(old, old_key) and not is_signed_with(old, new_key)
    assert is_signed_with(running, new_key)
    alice.clustrix("verify", old, running)

    alice.run("cp", old_key, "kept.pub")
    site.admin("rm", old_key)
    for command in ("verify", "result", "wait"):
        refusal = alice.clustrix(command, old, status=3)
        assert old_key.stem in refusal.stdout + refusal.stderr
    alice.clustrix("verify", running)
    alice.clustrix("verify", old, "--key", "kept.pub")


def test_one_nodes_key_can_be_revoked_alone(site):
    alice = site.user()
    keygen(site)
    own = keygen(site, "--directory", site.dir / "n2-keys")
    site.admin("cp", own, KEYS / "trusted")
    site.admin("mount", "--bind", site.dir / "n2-keys/site.key", KEYS / "site.key", node="n2")
    on_n1, on_n2 = finished_job(alice, "-wn1"), finished_job(alice, "-wn2")
    alice.clustrix("verify", on_n1, on_n2)
    site.admin("rm", KEYS / "trusted" / own.name)
    alice.clustrix("verify", on_n1)
    alice.clustrix("verify", on_n2, status=3)


def test_each_signature_is_one_line_in_the_nodes_log(site):
    key = keygen(site)
    job = finished_job(site.user())
    digest = hashlib.blake2b((job.dir / "result.json").read_bytes()).hexdigest()
    [line] = [line for line in site.log(job.node).splitlines() if "signed record=" in line]
    assert f"record={digest} key={key.stem}" in line and f" job={job} " in line


@pytest.mark.parametrize("damage, why", [
    ("rm site.key", "cannot find the site key"),
    ("chmod 644 site.key", "is not private"),
    ("chown alice site.key", "is not private"),
    ("chmod 777 .", "others could replace"),
    ("truncate -s 100 site.key", "is damaged"),
    ("dd if=/dev/zero of=site.key bs=1 seek=100 count=1 conv=notrunc", "is damaged"),
], ids=["missing", "readable", "a_users", "replaceable", "cut_short", "overwritten"])
def test_an_unfit_key_stops_clustrix_jobs_at_once_and_no_others(site, damage, why):
    alice = site.user()
    keygen(site)
    node = finished_job(alice).node  # which has now noted that the key passed
    site.admin("env", "-C", KEYS, *damage.split())
    job = alice.submit("echo the script ran", f"--nodelist={node}")
    assert alice.sbatch("--wrap=true").wait() == "COMPLETED"
    assert job.wait() == "FAILED"
    assert why in job.log and "the script ran" not in job.log
    assert why in site.log(job.node)


def test_a_key_that_goes_during_a_job_leaves_it_unsigned_and_says_so(site):
    alice = site.user()
    keygen(site)
    job = alice.submit("echo running; until [ -e go ]; do sleep 0.2; done")
    job.wait_for_log("running")
    site.admin("rm", KEYS / "site.key")
    alice.write("go", "")
    job.wait()
    assert "no record" in job.log and "site key" in job.log
    alice.clustrix("verify", job, status=6)
