"""Ranks that have no part in a save, and so start over while the others resume."""

import re

import pytest
from harness.rows import ONE_NODE, rows_of, run
from harness.work import MPIRUN, TWO_NODES, assert_right, assert_stopped

FINISHED = {
    "reopened": ("srun ./rows quick=0 file=table", TWO_NODES),
    "held_open": ("srun ./rows quick=0 file=table open", TWO_NODES),
    "own_file": ("srun ./rows quick=1 file=table.{} open", TWO_NODES),
    "wrapper": ("srun sh -c './rows quick=1 >>table.$SLURM_PROCID'", TWO_NODES),
    "stage": ("clustrix stage a -- srun ./rows quick=1 file=table", ONE_NODE),
    "mpirun": (f"{MPIRUN} ./rows quick=1 file=table", ONE_NODE),
    "mpirun_wrapper": (f"{MPIRUN} sh -c './rows quick=1 >>table.$OMPI_COMM_WORLD_RANK'", ONE_NODE),
    "mpirun_printed": (f"{MPIRUN} ./rows quick=1 >table", ONE_NODE),
    "mpirun_on_two_nodes": (f"{MPIRUN} ./rows quick=0 file=table", TWO_NODES),
}


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_rank_appends_its_rows_once(user, name):
    line, options = FINISHED[name]
    assert_right(run(user, line, *options), rows_of("rank0", "rank1"), restarts=1)


@pytest.mark.parametrize("name", FINISHED)
def test_and_so_do_all_where_no_save_counts(user, name):
    line, options = FINISHED[name]
    job = run(user, re.sub(r"quick=(.)", r"late=\1.0", line), *options)
    assert_right(job, rows_of("rank0", "rank1"), restarts=1)


def test_also_after_two_interruptions(user):
    job = run(user, "srun ./rows quick=1 stops=2 file=table.{}", *TWO_NODES, stops=2)
    assert_right(job, rows_of("rank0", "rank1"), restarts=2)


@pytest.mark.parametrize("line", ["srun ./rows file=table", "srun ./rows file=table open",
                                  "srun ./rows >table",
                                  "clustrix stage table -- srun ./rows >table"])
def test_rows_that_come_again_with_a_new_time_stop_the_job(user, line):
    job = run(user, line.replace("rows", "rows quick=0 timed"), *TWO_NODES)
    assert_stopped(job, "table", restarts=1)


LATE = {
    "own_file": "srun ./rows late=1.1 stops=2 file=table.{} open",
    "file_of_slurm": "srun -o table.%t ./rows late=0.1 stops=2",
    "exits_while_loading": "srun ./rows late=1.1 early stops=2 >table",
    "multi_prog": "echo '0-1 ./rows late=1.1 stops=2 file=table.{} open' >conf\n"
                  "srun --multi-prog conf",
}


@pytest.mark.parametrize("name", LATE)
def test_a_rank_that_is_loading_keeps_its_part_of_the_save_before(user, name):
    job = run(user, LATE[name], *TWO_NODES, stops=2)
    assert_right(job, rows_of("rank0", "rank1"), restarts=2)
    assert "it lacks a rank" in job.log


# How both runs are launched, and whether the interrupted one appends to the same file.
EARLIER = {
    "plain": ("", True, ["--ntasks=1"]),
    "wrapper": ("./wrap", True, ["--ntasks=1"]),
    "one_task": ("srun", False, ["--ntasks=1"]),
    "step": ("srun", True, TWO_NODES),
    "step_with_its_own_file": ("srun", False, TWO_NODES),
    "step_of_an_inner_script": ("./wrap srun", True, TWO_NODES),
    "step_of_a_driver": ("./drive srun", False, TWO_NODES),
    "mpirun": (MPIRUN, True, ONE_NODE),
    "mpirun_on_two_nodes": (MPIRUN, False, TWO_NODES),
}


@pytest.mark.parametrize("name", EARLIER)
def test_an_earlier_run_of_the_same_program_appends_its_rows_once(user, name):
    launch, shares, options = EARLIER[name]
    ranks = range(2 if "--ntasks=2" in options else 1)
    user.script('#!/bin/bash\n"$@"', "wrap")
    user.script("#!/usr/bin/python3\nimport subprocess, sys\nsubprocess.run(sys.argv[1:])", "drive")
    job = run(user, f"{launch} ./rows name=a stops=0 file=table\n"
                    f"{launch} ./rows file=table{'' if shares else '.b'}",
              *options, names=[f"rank{rank}" for rank in ranks])
    assert_right(job, rows_of(*(f"{who}{rank}" for who in ("a", "rank") for rank in ranks)),
                 restarts=1)


def test_an_earlier_step_that_appends_other_rows_stops_the_job(user):
    job = run(user, "srun ./rows name=a stops=0 timed file=table\nsrun ./rows file=table",
              *TWO_NODES)
    assert_stopped(job, "table", "for the second time", restarts=1)


@pytest.mark.parametrize("file, row", [("slurm-0.out", "row"), ("elsewhere", "row"),
                                       ("other.out", "clustrix: attempt 0 of job 1")])
def test_ranks_that_start_over_cut_no_file_of_another_job(user, file, row):
    def other_job():
        user.write("slurm-00.out", "")
        user.sh(f"echo {row} >>{file}")

    job = run(user, "srun ./rows quick=1 stops=2 file=table", *TWO_NODES, stops=2,
              meanwhile=other_job)
    if file == "elsewhere":
        assert_stopped(job, file, restarts=2)
    else:
        assert_right(job, rows_of("rank0", "rank1"), restarts=2)
    assert user.read(file) == f"{row}\n{row}\n"
