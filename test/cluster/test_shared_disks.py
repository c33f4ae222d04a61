"""What a job asks of its file server, and what it makes of one whose clients cache."""

import ctypes
import os
import struct
import time

import pytest
from harness import program, wait_until
from harness.counter import assert_resumed_once, causes, request_save, submit_counter
from harness.work import SUM, TWO_NODES, assert_resumed, assert_right, submit_work

IN_OPEN = 0x20
IN_CLOSE = 0x18


def count_openings(directories, seconds):
    """Of these directories and of the files in them. With the closings between them, the kernel
    does not merge two."""
    libc = ctypes.CDLL(None)
    events = libc.inotify_init1(os.O_NONBLOCK)
    for directory in directories:
        assert libc.inotify_add_watch(events, bytes(directory), IN_OPEN | IN_CLOSE) > 0
    time.sleep(seconds)
    data = os.read(events, 1 << 20)
    os.close(events)
    count = 0
    while data:
        _, mask, _, size = struct.unpack("iIII", data[:16])
        is_echo = size > 0 and mask & 0x40000000  # a parent hears of its directories too
        count += bool(mask & IN_OPEN and not is_echo)
        data = data[16 + size:]
    return count


@pytest.mark.needs_root
@pytest.mark.parametrize("node", ["n1", "n2"], ids=["beside the script", "on another node"])
def test_idle_steps_and_tasks_add_no_listings_to_their_nodes(user, node):
    job = user.submit(f"""
        for step in 1 2 3; do
            srun --overlap -N1 -n4 -w {node} {program("asking", "-lclustrix")} &
        done
        wait
    """, "--nodelist=n1,n2", "--ntasks-per-node=4", "--time=30")
    job.wait_for_log("is ready", 12)
    directories = [job.dir, *(path for path in job.dir.rglob("*") if path.is_dir())]
    wait_until(lambda: 0 < count_openings(directories, 20) <= 6 * (1 if node == "n1" else 2),
               "20 s with two listings on each node every 7 s", timeout=60)


@pytest.mark.nfs
def test_ranks_on_two_nodes_save_and_resume(user):
    sums = submit_work(user, 'srun $WORK 1 --apart >"$CLUSTRIX_RESULT"', *TWO_NODES)
    ranks = submit_counter(user, "srun $COUNTER", *TWO_NODES)
    polling = submit_counter(user, "srun $COUNTER --signal=0", "--clustrix-signal=file", *TWO_NODES)
    for job in sums, ranks, polling:
        request_save(job, ranks=2)
    assert_resumed(sums, SUM * 2, copies=2)
    assert_resumed_once(ranks, ranks=2)
    assert_resumed_once(polling, ranks=2, signals=0)


@pytest.mark.nfs
def test_the_record_has_what_another_node_has_just_written(user):
    """The script's node has looked for those files before, and remembers that they were missing."""
    job = user.submit("""
        ls "$CLUSTRIX_RESULT" "$CLUSTRIX_OUT/file" "$CLUSTRIX_OUT/grows" 2>/dev/null || true
        echo 1 >"$CLUSTRIX_OUT/grows"
        srun -N1 -n1 -r1 sh -c \\
            'echo 55 >"$CLUSTRIX_RESULT"; cd "$CLUSTRIX_OUT"; echo 1 >file; echo 2 >>grows'
    """, *TWO_NODES)
    user.clustrix("wait", job)
    assert_right(job)
    assert [output["size"] for output in job.result["outputs"]] == [2, 4]


@pytest.mark.nfs
def test_an_attempt_returns_to_a_node_that_has_seen_an_older_directory(user):
    job = submit_counter(user, "$COUNTER --saves=2", "--nodelist=n1")
    for attempt, node in enumerate(["n2", "n1"], 1):
        job.wait_for_log("is ready", attempt)
        user.run("scontrol", "requeuehold", job)
        job.wait_for_state("PENDING", "REQUEUE_HOLD")
        user.run("scontrol", "update", f"JobId={job}", f"ReqNodeList={node}")
        user.run("scontrol", "release", job)
    user.clustrix("wait", job)
    assert [entry["node"] for entry in job.result["history"]] == ["n1", "n2"]
    assert job.result["reported"]["resumed_from"] == f"ckpt.{job}.r1"


@pytest.mark.nfs
@pytest.mark.needs_root
def test_the_fence_has_ended_the_old_programs_when_the_new_ones_start(private_cluster):
    cluster = private_cluster()
    user = cluster.user()
    user.script("""
        echo is ready >&2
        until [ $CLUSTRIX_ATTEMPT = 1 ]; do date +%s.%N >>old.log; sleep 0.2; done
        date +%s.%N >new.log
    """, "program")
    jobs = [user.submit(text, f"--chdir={user.mkdir(name)}", "--exclude=n2,n3",
                        f"--output={user.dir}/slurm-%j.out")
            for name, text in (("plain", "../program"), ("step", "srun ../program"))]
    for job in jobs:
        job.wait_for_log("is ready")
    cluster.cut("n1")
    for job in jobs:
        job.wait_for_state("PENDING")
        user.run("scontrol", "update", f"JobId={job}", "ExcNodeList=n1")
    for job, name in zip(jobs, ["plain", "step"]):
        assert job.wait() == "COMPLETED"
        assert causes(job) == ["node_failure"]
        wait_until(lambda: not user.run("pgrep", "program", node="n1", status=None).stdout)
        last = user.read(f"{name}/old.log").split()[-1]
        assert float(last) < float(user.read(f"{name}/new.log"))
