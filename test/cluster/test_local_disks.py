"""Ranks that write to the disk of their own node, which the next attempt does not have."""

import pytest
from harness.rows import ONE_NODE, rows_of, run
from harness.work import MPIRUN, TWO_NODES, assert_right, assert_stopped

# Each attempt has a new directory of that name on each node, as on other nodes.
FRESH = """export S=/tmp/$SLURM_JOB_ID
srun perl -MFile::Path -e 'rmtree $ENV{S} if !$ENV{SLURM_LOCALID}'; srun mkdir -p $S
"""
GATHER = "\nsrun --ntasks-per-node=1 sh -c 'find $S -type f | xargs cat >table.$SLURM_NODEID'"
BOTH = rows_of("rank0", "rank1")


@pytest.fixture(autouse=True)
def nodes_have_their_own_tmp(user):
    user.cluster.require("namespaces")


JOINED = {
    "printed": "srun bash -c './rows WORDS >$S/out.$SLURM_PROCID; true'",
    "as_the_last_command": "srun bash -c 'exec ./rows WORDS >$S/out.$SLURM_PROCID'",
    "appended": "srun bash -c './rows WORDS >>$S/out.$SLURM_PROCID'",
    "with_errors": "srun bash -c './rows WORDS >$S/$SLURM_PROCID.log 2>&1'",
    "held_open": "srun bash -c './rows WORDS prefix=$S/out open; true'",
    "stage": "clustrix stage a -- srun bash -c './rows WORDS >$S/out.$SLURM_PROCID'",
}


@pytest.mark.parametrize("name", JOINED)
def test_a_rank_below_a_shell_gets_its_rows_on_its_own_node(user, name):
    line = JOINED[name].replace("WORDS", "stops=2")
    assert_right(run(user, FRESH + line + GATHER, *TWO_NODES, stops=2), BOTH, restarts=2)


STOPPED = {
    "one_name": ("srun bash -c './rows >$S/out; true'", "a name of its own"),
    "one_name_with_errors": ("srun bash -c './rows >$S/run.log 2>&1'", "a name of its own"),
    "mpirun_with_errors": (f"{MPIRUN} bash -c './rows >$S/out.$OMPI_COMM_WORLD_RANK 2>&1'",
                           "out.1"),
    "log_of_its_own": ("srun ./rows prefix=$S/run.log open", "run.log.1"),
    "log_closed_each_time": ("srun ./rows prefix=$S/run.log", "run.log"),
    "no_shell": ("srun ./rows prefix=$S/out open", "out.1"),
    "mpirun": (f"{MPIRUN} ./rows prefix=$S/out open", "out.1"),
    "closed_each_time": ("srun ./rows prefix=$S/out", "without"),
    "closed_below_a_shell": ("srun bash -c './rows prefix=$S/out; true'", "without"),
    "in_its_directory": ("srun bash -c 'cd $S; $OLDPWD/rows prefix=out; true'", "without"),
}


@pytest.mark.parametrize("name", STOPPED)
def test_rows_that_cannot_get_to_their_rank_stop_the_job(user, name):
    line, named = STOPPED[name]
    assert_stopped(run(user, FRESH + line + GATHER, *TWO_NODES), named, restarts=1)


@pytest.mark.parametrize("line", ["srun ./rows prefix=$S/out", f"{MPIRUN} ./rows prefix=$S/out",
                                  "srun bash -c './rows prefix=$S/out; true'"])
def test_so_they_do_where_only_the_first_node_is_the_same(user, line):
    fresh = FRESH.replace("!$ENV{SLURM_LOCALID}", "$ENV{SLURM_PROCID}")
    job = run(user, fresh + line + GATHER, *TWO_NODES, "--nodelist=n1,n2")
    assert_stopped(job, "out.1", restarts=1)


def test_a_rank_that_finds_its_files_goes_on(user):
    line = "export S=/tmp/$SLURM_JOB_ID; srun bash -c 'mkdir -p $S; ./rows prefix=$S/out; true'"
    assert_right(run(user, line + GATHER, *TWO_NODES, "--nodelist=n1,n2"), BOTH, restarts=1)


@pytest.mark.parametrize("line, options", [
    ("./rows large >$S/out", ["--ntasks=1"]),
    ("./rows large prefix=$S/out open", ["--ntasks=1"]),
    ("srun bash -c './rows large >$S/out.$SLURM_PROCID'", TWO_NODES)])
def test_a_file_that_is_too_large_to_take_along_stops_the_job(user, line, options):
    names = [f"rank{rank}" for rank in range(len(options))]
    job = run(user, f"{FRESH}{line}\necho >table", *options, names=names)
    assert_stopped(job, f"/tmp/{job}/out", restarts=1)


def test_logs_that_the_script_does_not_name_stop_no_job(user):
    user.script('#!/bin/sh\nexec ./rows "prefix=$S/debug.log" open', "wrapped")
    job = run(user, FRESH + "srun ./wrapped\necho done >table", *TWO_NODES)
    assert_right(job, "done\n", restarts=1)


def test_on_one_node_ranks_need_no_shell(user):
    job = run(user, FRESH + "srun ./rows stops=2 prefix=$S/out open\ncat $S/* >table", *ONE_NODE,
              stops=2)
    assert_right(job, BOTH, restarts=2)


def test_nor_does_the_first_rank(user):
    job = run(user, FRESH + "srun -N1 -n1 ./rows prefix=$S/out open" + GATHER, *TWO_NODES,
              names=["rank0"])
    assert_right(job, rows_of("rank0"), restarts=1)


@pytest.mark.parametrize("line", ["srun ./rows prefix=$S/out open", "srun ./rows prefix=$S/out"])
def test_files_that_are_named_after_a_word_are_missed_in_a_new_directory(user, line):
    job = run(user, f"S=$(mktemp -d -p .)\n{line}\ncat $S/* >table", *ONE_NODE)
    assert_stopped(job, "would go on", restarts=1)


# Saves after its fourth row, and then waits for the death of a node.
PERIODIC = """
    #!/usr/bin/python3
    import os, pathlib, sys, time

    rank, resumes = os.environ["SLURM_PROCID"], os.environ.get("CLUSTRIX_RESUME")
    output = open(f"{sys.argv[1]}.{rank}", "a") if sys.argv[1:] else sys.stdout
    for row in range(5, 10) if resumes else range(1, 5):
        print(f"rank{rank} {row}", file=output, flush=True)
    if not resumes:
        pathlib.Path(os.environ["CLUSTRIX_CHECKPOINT"] + ".1").write_text("4")
        time.sleep(900)
"""


def test_rows_that_have_died_with_a_node_stop_the_job(private_cluster):
    cluster = private_cluster(conf=["SlurmdTimeout=600"])
    user = cluster.user()
    user.script(PERIODIC, "periodic")
    jobs = [user.submit(FRESH + line, *TWO_NODES, "--nodelist=n1,n2")
            for line in ("srun ./periodic $S/out",
                         "srun bash -c './periodic >$S/out.$SLURM_PROCID'",
                         "srun bash -c 'cd $S; $OLDPWD/periodic out'")]
    for job in jobs:
        job.wait_until(lambda: job.has_dir and len(list(job.dir.glob("carried/local.*"))) == 2)
    cluster.lose("n2")
    cluster.revive("n2")
    for job in jobs:
        assert_stopped(job, f"/tmp/{job}", "would go on", restarts=1)
