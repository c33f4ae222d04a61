"""Waiting, sweeps, cancelling, attaching and cleaning up."""

import os
import re
import signal

import pytest
from harness import wait_until


def test_a_map_is_one_array(python):
    done = python.run("""
        import logging
        logging.basicConfig(level=logging.DEBUG, format="%(name)s %(levelname)s %(message)s")

        def power(base, exponent):
            return base ** exponent, os.environ["SLURM_ARRAY_JOB_ID"], os.environ["CLUSTRIX_DIR"]

        with Executor() as pool:
            values, arrays, places = zip(*pool.map(power, range(6), [2] * 9))
            assert list(pool.map(power, [])) == []
        assert values == (0, 1, 4, 9, 16, 25)
        assert len(set(arrays)) == 1 and len(set(places)) == 6
        assert not Path(places[0]).parent.exists()
    """)
    assert done.stderr.count("clustrix_slurm INFO submitted job") == 1
    assert re.search("^clustrix_slurm DEBUG .*sbatch", done.stderr, re.M)


def test_chunks_share_a_task_and_max_running_limits_them(python):
    python.run("""
        def alone(n):
            os.mkdir("busy")
            shown = subprocess.check_output(["scontrol", "show", "job", os.environ["SLURM_JOB_ID"]])
            os.rmdir("busy")
            assert b"ArrayTaskThrottle=1" in shown
            return [n], os.environ["CLUSTRIX_DIR"]

        pool = Executor(max_running=1, cleanup_on_success=False)
        results = list(pool.map(alone, range(5), chunksize=2))
        assert [value for value, _ in results] == [[0], [1], [2], [3], [4]]
        assert [Path(place).name for _, place in results] == list("00112")
        assert attach(Path(results[0][1]).parent).result() == results
    """)


def test_one_failure_in_a_map_loses_no_other_value(python):
    python.run("""
        def invert(n):
            return 1 / (n + os.path.exists("mended"))

        with Executor(clustrix_dir="jobs") as pool:
            values = pool.map(invert, [1, 0, 4])
            assert next(values) == 1
            raised(ZeroDivisionError, next, values)
        top, = Path("jobs").iterdir()
        assert attach(f"{top.name}:2").result() == 0.25
        raised(ZeroDivisionError, attach(top.name).result)
        Path("mended").touch()
        subprocess.run(["clustrix", "retry", top.name], check=True)
        assert attach(top.name).result() == [1, 1, 0.25]
    """)


def test_a_map_that_fits_the_queue_only_in_part_can_be_completed(private_cluster, python_of):
    cluster = private_cluster(accounting=True)
    cluster.admin("sacctmgr", "-i", "modify", "user", "alice", "set", "MaxSubmitJobs=3")
    wait_until(lambda: "MaxSubmitJobs=3" in cluster.admin("scontrol", "show", "assoc_mgr"))
    python = python_of(cluster.user())
    token = python.run("""
        def square(n):
            wait_for("go")
            os.mkdir(f"ran{n}")
            return n * n

        with Executor() as pool:
            error = raised(SubmitError, pool.map, square, range(5))
        assert error.reason == "queue_full" and Path(error.directory).name == error.token
        assert "2 of 5 tasks were not submitted (3-4)" in str(error), error
        assert f"clustrix retry {error.token}" in str(error), error
        Path("go").touch()
        assert attach(f"{error.token}:2").result() == 4
        missing = raised(JobError, attach(error.token).result)
        assert (missing.reason, missing.token) == ("not_submitted", f"{error.token}:3"), missing
        assert "clustrix retry" in str(missing), missing
        print(error.token)
    """).stdout.strip()
    wait_until(lambda: {entry.state for entry in cluster.queue()} == {"COMPLETED"})
    python.user.clustrix("retry", token)
    python.run("assert attach(sys.argv[1]).result() == [0, 1, 4, 9, 16]", token)


def test_the_waiting_of_concurrent_futures_works_with_one_thread(python):
    python.run("""
        import asyncio, threading
        from concurrent.futures import FIRST_EXCEPTION, TimeoutError, as_completed, wait

        def gate(name):
            wait_for(name)
            return int(name)

        pool = Executor()
        assert isinstance(pool, concurrent.futures.Executor)
        futures = [*pool.sweep(gate, ["1", "2"]), Executor().submit(gate, "3")]
        assert futures[1].token.endswith(":1") and futures[1].job_id.endswith("_1")
        bad = pool.submit(gate, "x")
        raised(TimeoutError, futures[0].result, 0.1)
        raised(TimeoutError, next, pool.map(gate, ["1"], timeout=0.1))
        assert not wait(futures, timeout=0.1).done
        while not futures[0].running() or threading.active_count() > 2:
            time.sleep(0.1)
        Path("x").touch()
        assert wait([*futures, bad], return_when=FIRST_EXCEPTION).done == {bad}

        chained = concurrent.futures.Future()
        futures[2].add_done_callback(lambda _: sys.exit())
        futures[1].add_done_callback(
            lambda done: chained.set_result(pool.submit(abs, -done.result())))
        order = as_completed(futures)
        for name in "321":
            Path(name).touch()
            assert next(order).result() == int(name)
        assert not futures[0].running() and chained.result().result() == 2

        async def main():
            return await asyncio.get_running_loop().run_in_executor(pool, abs, -4)

        assert asyncio.run(main()) == 4
        pool.shutdown()
    """)


def test_threads_and_forked_children_can_submit(python):
    python.run("""
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        def remote(n):
            return Executor().submit(abs, -n).result()

        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            assert list(threads.map(remote, range(4))) == [0, 1, 2, 3]
        with multiprocessing.get_context("fork").Pool(2) as children:
            assert children.map(remote, range(2)) == [0, 1]
    """)


def test_cancel_ends_pending_and_running_jobs(python):
    done = python.run("""
        def stay(name):
            Path(name).touch()
            wait_for("go")
            return name

        pool = Executor()
        running, held = pool.submit(stay, "a"), Executor(hold=True).submit(int)
        task, other = pool.sweep(stay, "bc")
        for name in "abc":
            wait_for(name)
        assert running.cancel() and held.cancel() and task.cancel() and task.cancel()
        assert len(concurrent.futures.wait([running, held, task]).done) == 3
        raised(concurrent.futures.CancelledError, running.result)
        Path("go").touch()
        assert other.result() == "c" and not other.cancel() and not other.cancelled()
        rest = pool.sweep(wait_for, ["never"] * 3)
        pool.shutdown(cancel_futures=True)
        assert all(future.cancelled() for future in rest)
        print(*(future.job_id for future in [running, held, task]), rest[0].job_id.split("_")[0])
    """)
    assert [python.user.job(each).wait() for each in done.stdout.split()] == ["CANCELLED"] * 4


def test_ctrl_c_during_a_cancel_leaves_no_future_waiting_for_ever(python):
    python.run("""
        import logging, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt_scancel(record):
            if "scancel" in record.getMessage():
                log.removeFilter(interrupt_scancel)
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        log = logging.getLogger("clustrix_slurm")
        log.setLevel(logging.DEBUG)
        future = Executor(hold=True).submit(int)
        log.addFilter(interrupt_scancel)
        raised(KeyboardInterrupt, future.cancel)
        assert future.cancelled()
    """)


@pytest.mark.parametrize("waiting", [
    "cluster(work)()",
    "with Executor() as pool: pool.submit(work)",
    "with Executor() as pool: pool.submit(work).result()",
    "concurrent.futures.wait([Executor().submit(work)])",
])
def test_ctrl_c_leaves_the_job_running_and_says_how_to_attach(python, waiting):
    caller = python.start(f"""
        import logging
        logging.basicConfig(filename="log", level=logging.INFO)
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def work():
            Path("started").touch()
            wait_for("go")
            return 42

        {waiting}
    """)
    wait_until(lambda: (python.user.dir / "started").exists()
               and "submitted" in python.user.read("log"))
    os.killpg(caller.pid, signal.SIGINT)
    stderr = caller.communicate()[1]
    assert "KeyboardInterrupt" in stderr
    advice, = re.findall(r"clustrix_slurm\.attach\(.*", stderr)
    python.user.write("go", "")
    assert python.run(f"import clustrix_slurm; print({advice})").stdout == "42\n"


def test_a_new_interpreter_attaches_by_token_id_or_directory(python):
    done = python.run("""
        class Model:
            def predict(self):
                return 7

        def fail():
            raise KeyError("k")

        pool = Executor()
        good, bad = pool.submit(Model), pool.submit(fail)
        concurrent.futures.wait([good])
        print(good.token, good.job_id, good.directory, bad.token)
    """)
    python.run("""
        token, job_id, directory, bad = sys.argv[1:]
        for name in token, job_id, int(job_id), Path(directory):
            future = attach(name)
            assert future.result().predict() == 7
            assert (future.token, future.job_id) == (token, job_id)
        assert "in fail" in str(raised(KeyError, attach(bad).result).__cause__)
        attach(token, cleanup_on_success=True).result()
        assert not os.path.exists(directory)
        assert raised(Error, attach, token).reason == "no_such_job"
    """, *done.stdout.split())


def test_a_token_is_refused_for_other_exports_or_another_directory(python):
    python.run("""
        def submit(seed):
            os.environ["SEED"] = seed
            return Executor(clustrix_dir=root, clustrix_token="s18", export="ALL,SEED",
                            hold=True).submit(int)

        root = Path.cwd() / "jobs"
        first = submit("1")
        assert raised(SubmitError, submit, "2").reason == "exists"
        os.environ["SSH_TTY"] = "/dev/pts/9"
        assert submit("1").job_id == first.job_id
        os.chdir(root)
        assert "another directory" in str(raised(SubmitError, submit, "1"))
        first.cancel()
    """)


def test_cleanup_spares_outputs_checkpoints_and_failures(python):
    python.run("""
        def write_output():
            Path(os.environ["CLUSTRIX_OUT"], "model").write_text("m")

        def save():
            with checkpoint() as path:
                path.write_text("c")

        def write_model():
            Path(os.environ["CLUSTRIX_DIR"], "model.bin").write_text("m")

        with Executor() as pool:
            empty, output, saved, model, failed = [
                pool.submit(each) for each in (int, write_output, save, write_model, lambda: 1 / 0)]
            kept = Executor(cleanup_on_success=False).submit(int)
            tasks = pool.sweep(abs, [1, 2])
        for future in empty, output, saved, model, kept, tasks[0]:
            future.result()
        raised(ZeroDivisionError, failed.result)
        assert not empty.directory.exists() and empty.result() == 0
        assert all(each.directory.exists() for each in (output, saved, failed, kept, *tasks))
        assert (model.directory / "model.bin").exists() and attach(model.token).result() is None
        tasks[1].result()
        assert not tasks[0].directory.parent.exists()
    """)
