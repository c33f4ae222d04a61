"""`clustrix nodes`. The GPU's line is written by the script, since the cluster has no GPU."""

import json

import pytest

ECC = "echo 'CUDA error: uncorrectable ECC error encountered'; exit 1"


def run_on(user, nodes, *options):
    for job in [user.sbatch(*options, "-w", node) for node in nodes]:
        job.wait()


def suspects(user, *options):
    return json.loads(user.clustrix("nodes", "--json", *options).stdout)


@pytest.mark.parametrize("flags", [["--clustrix"], []], ids=["clustrix", "plain"])
def test_the_node_where_failures_gather_is_listed_until_it_works_again(private_cluster, flags):
    user = private_cluster().user()
    train = [*flags, "-Jtrain", f'--wrap=if [ -e "broken.$SLURMD_NODENAME" ]; then {ECC}; fi']
    user.write("broken.n2", "")
    run_on(user, ["n1", "n2"], *train)
    run_on(user, ["n3", "n3"], *flags, "-Jtrain", "--wrap=python3 -c 1/0")
    run_on(user, ["n3", "n3"], *flags, "-Jnever-works", f"--wrap={ECC}")
    assert "No node stands out among the 6 jobs" in user.clustrix("nodes").stdout

    run_on(user, ["n2"], *train)
    found = suspects(user)
    assert [node["node"] for node in found["nodes"]] == ["n2"]
    failures = found["nodes"][0]["failures"]
    assert {failure["job"] for failure in failures} == {user.jobs[1].id, user.jobs[6].id}
    assert {failure["cause"] for failure in failures} == {"gpu_hardware"}
    lines = user.clustrix("nodes").stdout.splitlines()
    assert "ECC error" in lines[1] and lines[-1] == found["exclude"] == "--exclude=n2"

    (user.dir / "broken.n2").unlink()
    run_on(user, ["n2"], *flags, "-Jtrain", "--wrap=sleep 1")
    assert suspects(user)["nodes"] == []
    assert suspects(user, "--since=0")["jobs"] <= 1
