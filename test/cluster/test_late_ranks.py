"""Ranks that do not take the signal when the others do: they are starting, or never will."""

import pytest
from harness.counter import assert_resumed_once, request_save, submit_counter
from harness.work import (MPIRUN, SHORT_LEAD, SUM, TWO_NODES, assert_resumed, assert_right,
                          mpi_over_tcp, submit_work)

RANK = "${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}"
LAUNCHES = {"srun": ("srun", TWO_NODES), "mpirun": (MPIRUN, ["--nodes=1", "--ntasks=2"]),
            "mpirun_on_two_nodes": (MPIRUN, TWO_NODES)}


@pytest.mark.parametrize("late", [0, 1])
def test_a_task_that_starts_after_the_others_have_saved_is_warned_too(user, late):
    job = submit_counter(user, f"""
        srun sh -c 'until [ $SLURM_PROCID != {late} ] || grep -q "saved after" slurm-*
                    do sleep 3; done; exec $COUNTER'
    """, *TWO_NODES)
    request_save(job)
    assert_resumed_once(job, ranks=2)


@pytest.mark.parametrize("late", [0, 1])
@pytest.mark.parametrize("name", LAUNCHES)
def test_a_save_without_a_rank_that_was_still_starting_is_passed_over(user, name, late):
    user.script(f"""
        [ {RANK}.$CLUSTRIX_ATTEMPT != {late}.0 ] || {{ echo is ready >&2; sleep 600; }}
        SLURM_PROCID={RANK} exec $WORK 1 --apart
    """, "rank")
    launch, options = LAUNCHES[name]
    job = submit_work(user, f'{mpi_over_tcp(user)}\n{launch} ./rank >"$CLUSTRIX_RESULT"',
                      *options, *SHORT_LEAD)
    request_save(job, ranks=2)
    assert_right(job, SUM * 2, restarts=1, resumed=0)
    assert "it lacks a rank" in job.log


def test_a_rank_that_is_told_by_another_has_time_to_add_its_part(user):
    user.script("""
        [ $SLURM_PROCID = 0 ] && exec $WORK 1 --apart
        [ "$CLUSTRIX_RESUME" ] && exec cat "$CLUSTRIX_RESUME/part"
        until [ -e "$CLUSTRIX_CHECKPOINT" ]; do sleep 0.2; done
        sleep 3
        echo 55 >"$CLUSTRIX_CHECKPOINT/part"
    """, "rank")
    job = submit_work(user, 'srun ./rank >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job)
    assert_resumed(job, SUM * 2)


def test_so_is_a_single_file_that_may_have_a_slot_for_each_rank(user):
    user.script("""
        [ $SLURM_PROCID.$CLUSTRIX_ATTEMPT != 1.0 ] || { echo is ready >&2; sleep 600; }
        exec $WORK 1
    """, "rank")
    job = submit_work(user, 'srun ./rank >"$CLUSTRIX_RESULT"', *TWO_NODES, *SHORT_LEAD)
    request_save(job, ranks=2)
    assert_right(job, SUM * 2, restarts=1, resumed=0)


def test_rank_0_alone_may_take_the_signal_and_loses_one_short_attempt(user):
    job = submit_counter(user, """
        srun sh -c '[ $SLURM_PROCID = 0 ] && exec $COUNTER; [ "$CLUSTRIX_RESUME" ] || sleep 600'
    """, *TWO_NODES, "--time=1", "--clustrix-warn=45s")
    assert job.wait() == "COMPLETED"
    assert (job.restarts, job.log.count("rank 0 resumed")) == (2, 1)


def test_a_rank_that_finishes_does_not_take_the_warning_from_a_late_one(user):
    user.script("""
        [ $SLURM_PROCID.$CLUSTRIX_ATTEMPT = 0.0 ] && exec $WORK 1 --done=0 --out=sum
        [ $SLURM_PROCID = 0 ] && exit
        until [ -e "$CLUSTRIX_DONE" ] || [ "$CLUSTRIX_RESUME" ]; do sleep 2; done
        exec $WORK 1 --apart
    """, "rank")
    job = submit_work(user, 'srun ./rank >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job)
    assert_resumed(job)


def test_a_rank_that_srun_kills_in_its_save_is_not_waited_for(user):
    job = submit_work(user, """
        srun --wait=1 sh -c 'exec $WORK 1 --apart --slow=$((SLURM_PROCID * 600))' >sums
        cp sums "$CLUSTRIX_RESULT"
    """, *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, SUM * 2, restarts=1, resumed=0)
