"""Values, exceptions and the environment."""

import pytest


@pytest.mark.main_path
def test_a_decorated_function_runs_on_the_cluster_and_says_nothing(python):
    done = python.run("""
        import gc
        SCALE = 10

        @cluster(time=30, mem="80M", cpus_per_task=2)
        def train(rate, *, fn=0):
            "Trains."
            return rate * SCALE + fn, dict(os.environ, GC=gc.isenabled())

        value, seen = train(0.5, fn=1)
        assert value == 6 and seen["GC"]
        assert (seen["SLURM_MEM_PER_NODE"], seen["SLURM_CPUS_PER_TASK"]) == ("80", "2")
        assert seen["SLURM_JOB_NAME"] == "train" == train.__name__ and train.__doc__ == "Trains."
        assert not os.path.exists(seen["CLUSTRIX_DIR"])
        assert "SLURM_JOB_ID" not in train.local(1)[1]
        print(seen["SLURM_JOB_ID"])
    """)
    assert done.stderr == ""
    job = python.user.job(done.stdout)
    assert job.wait() == "COMPLETED"
    assert job.show()["TimeLimit"] == "00:30:00"


def test_an_executor_runs_a_decorated_function_in_one_job(python):
    python.user.write("model.py", """
import os, threading
from clustrix_slurm import cluster
LOCK = threading.RLock()

@cluster(mem="70M", job_name="own")
def where(x=0):
    with LOCK:
        return [os.environ[f"SLURM_{name}"] for name in ("JOB_ID", "MEM_PER_NODE", "JOB_NAME")]

class Model:
    size = "small"

    @cluster(mem="70M", job_name="own")
    def where(self):
        with LOCK:
            return where.local() if self.size == "large" else None
""")
    python.user.mkdir("elsewhere")
    python.run("""
        import functools, model
        here = cluster(mem="70M")(lambda: model.where.local())
        large = model.Model()
        large.size = "large"
        with Executor(job_name="pool") as pool:
            futures = [pool.submit(each) for each in
                       (model.where, here, functools.partial(model.where, 1), large.where)]
        for future in futures:
            assert future.result() == [future.job_id, "70", "pool"], future.result()
        assert large.where()[1:] == ["70", "own"]
    """, cwd="elsewhere")


def test_values_of_every_sort_come_back(python):
    python.run("""
        import dataclasses

        @dataclasses.dataclass
        class Point:
            x: int

        blob = os.urandom(20_000_000)
        with Executor() as pool:
            point, closure, nothing, large, text = [pool.submit(*call) for call in [
                (Point, 3), (lambda n: lambda m: n + m, 1), (lambda: None,),
                (bytes.swapcase, blob), (str, "$(touch pwned) '\\udcff\\0\\n")]]
        assert point.result() == Point(3)
        assert closure.result()(2) == 3
        assert nothing.result() is None
        assert large.result() == blob.swapcase()
        assert text.result() == "$(touch pwned) '\\udcff\\0\\n"
    """)


def test_a_function_raises_its_own_exception(python):
    done = python.run("""
        class Diverged(ValueError):
            pass

        def inner():
            raise Diverged("loss is \\x1b[2J", 7)

        future = Executor().submit(lambda: inner())
        error = raised(Diverged, future.result)
        assert error.args == ("loss is \\x1b[2J", 7) and future.exception() is error
        assert isinstance(error.__cause__, RemoteTraceback)
        text = str(error.__cause__)
        assert "in inner" in text and "raise Diverged" in text and "runner.py" not in text, text
        assert str(future.directory) in text
        print(future.job_id)
    """)
    job = python.user.job(done.stdout)
    assert job.wait() == "FAILED"
    assert job.error["error"]["type"] == "Diverged"
    assert "in inner" in job.log


def test_exceptions_that_pickle_badly_keep_their_type(python):
    python.run("""
        import dataclasses, threading

        class TwoPart(Exception):
            def __init__(self, name, code):
                super().__init__(f"{name} gave {code}")
                self.code, self.lock = code, threading.Lock()

        class Prefixed(Exception):
            def __init__(self, name):
                super().__init__(f"bad {name}")

        class Empty(Exception):
            def __len__(self):
                return 0

        @dataclasses.dataclass(frozen=True)
        class Frozen(Exception):
            code: int

        def fail(case):
            raise {
                "two": lambda: TwoPart("x", 4),
                "prefixed": lambda: Prefixed("x"),
                "empty": Empty,
                "frozen": lambda: Frozen(5),
                "file": lambda: open("/no/such"),
                "command": lambda: subprocess.CalledProcessError(3, "cc", os.urandom(1_000_000)),
                "long": lambda: ValueError("start" + os.urandom(1_000_000).hex() + "\\0\\udcff"),
                "lock": lambda: KeyError(threading.Lock()),
                "exit": lambda: SystemExit(0),
                "escape": lambda: OSError("\\x1b[2J"),
            }[case]()

        cases = "two prefixed empty frozen file command long lock exit escape".split()
        futures = dict(zip(cases, Executor().sweep(fail, cases)))
        error = raised(TwoPart, futures["two"].result)
        assert (str(error), error.code) == ("x gave 4", 4)
        assert str(raised(Prefixed, futures["prefixed"].result)) == "bad x"
        raised(Empty, futures["empty"].result)
        assert raised(Frozen, futures["frozen"].result).code == 5
        assert raised(FileNotFoundError, futures["file"].result).filename == "/no/such"
        error = raised(subprocess.CalledProcessError, futures["command"].result)
        assert (error.returncode, error.cmd, error.output) == (3, "cc", None)
        assert str(raised(ValueError, futures["long"].result)).startswith("start")
        assert "lock object" in str(raised(KeyError, futures["lock"].result))
        assert raised(SystemExit, futures["exit"].result).code == 0
        assert "OSError: \\\\x1b[2J" in str(raised(OSError, futures["escape"].result).__cause__)
    """)


def test_what_only_the_node_can_unpickle_is_described_and_kept(python):
    python.user.write("node/rare.py", "class Odd(Exception): pass\nclass Thing: pass\n")
    done = python.run("""
        def fail():
            import rare
            raise rare.Odd("very")

        with Executor(setup=["export PYTHONPATH=$PWD/node"]) as pool:
            failed, made = pool.submit(fail), pool.submit(lambda: __import__("rare").Thing())
        error = raised(RemoteError, failed.result)
        assert (error.type, error.message, str(error)) == ("rare.Odd", "very", "rare.Odd: very")
        assert "in fail" in error.traceback and "in fail" in str(error.__cause__)
        error = raised(Error, made.result)
        assert error.reason == "unreadable_value" and "'rare'" in str(error), error
        print(made.token)
    """)
    python.run("""
        sys.path.append("node")
        assert type(attach(sys.argv[1]).result()).__name__ == "Thing"
    """, done.stdout.strip())


def test_a_value_that_cannot_be_pickled_fails_the_job(python):
    python.run("""
        import threading
        future = Executor().submit(lambda: threading.Lock())
        assert "cannot pickle the value of lambda" in str(raised(TypeError, future.result))
        assert (future.directory / "error.json").exists()
    """)


def test_mistakes_are_errors_at_submission(python):
    python.run("""
        import threading
        lock = threading.Lock()

        def refusal(kind, *call, **keywords):
            def submit():
                return Executor(clustrix_dir="jobs", **keywords).submit(*call)
            return str(raised(kind, submit))

        async def later():
            pass

        assert "'memory'" in refusal(TypeError, int, memory="8G")
        assert "'cpus'" in refusal(TypeError, int, cpus=2)
        assert "max_running" in refusal(TypeError, int, max_workers=2)
        assert "sweep" in refusal(TypeError, int, array="1-3")
        assert "mem=" in refusal(TypeError, int, mem={})
        assert "setup=" in refusal(TypeError, int, setup=[3])
        assert "time=" in refusal(ValueError, int, time=0)
        assert "null" in refusal(ValueError, int, comment="a\\0b")
        assert "partition" in refusal(SubmitError, int, partition="nowhere")
        assert "--wait" in refusal(SubmitError, int, wait=True)
        assert "argument 2 of max" in refusal(TypeError, max, 1, lock)
        assert "lambda, or something" in refusal(TypeError, lambda: lock)
        assert "not callable" in refusal(TypeError, 3)
        assert "coroutine" in refusal(TypeError, later)
        pool = Executor(clustrix_dir="jobs")
        assert "for input 1" in str(raised(TypeError, pool.map, id, [1, lock]))
        assert "'memory'" in str(raised(TypeError, cluster(memory=1)(int)))
        pool.shutdown()
        raised(RuntimeError, pool.submit, int)
        assert not list(Path().glob("jobs/*"))
    """)


def test_setup_and_python_choose_the_environment(python):
    python.user.script('export VIA=wrapper; exec /usr/bin/python3 "$@"', "my env/python")
    python.user.write("activate", 'false\nexport SOURCED="$# arguments"\n')
    python.run("""
        def look(*names):
            return [os.environ.get(name) for name in names]

        setup = ["source activate", "export A='it is'  # a remark", 'PATH="$PWD/my env:$PATH"']
        futures = [Executor(**keywords).submit(look, "SOURCED", "A", "VIA") for keywords in [
            dict(setup=setup), dict(setup=setup, python="python"),
            dict(python=Path("my env/python").absolute()), dict(python=["env", "A=b", "python3"])]]
        assert [future.result() for future in futures] == [
            ["0 arguments", "it is", None], ["0 arguments", "it is", "wrapper"],
            [None, None, "wrapper"], [None, "b", None]]
    """)


def test_a_node_that_cannot_load_the_call_says_what_it_lacks(python):
    # Debian has one Python at a time, so the other one only claims to be another.
    python.user.write("old/sitecustomize.py", "import sys\nsys.version_info = (3, 6, 15)\n")
    python.run("""
        import tempfile
        with tempfile.TemporaryDirectory(dir="/tmp") as private:
            Path(private, "only_here.py").write_text("def work(): pass")
            sys.path.append(private)
            import only_here
        missing = Executor().submit(only_here.work)
        old = Executor(python=["env", "PYTHONPATH=old", "python3"]).submit(lambda: 1)
        bare = Executor(python=["python3", "-S"]).submit(lambda: 1)
        for future, words in [(missing, ["'only_here' is missing"]),
                              (old, ["cpython 3.6", "cpython %d.%d" % sys.version_info[:2]]),
                              (bare, ["'cloudpickle' is missing"])]:
            error = raised(JobError, future.result)
            assert error.cause == "python_environment" and error.next, error
            assert all(word in str(error) for word in [*words, "on node n", "python="]), error
    """)


def test_a_job_that_dies_outside_python_says_why(python):
    python.run("""
        import pickle
        absent = Executor(python="python9").submit(int)
        setup = Executor(setup=["modul load x", "touch went-on"]).submit(int)
        crashed = Executor().submit(os.abort)
        left = Executor().submit(os._exit, 0)
        for future, word in [(absent, "python9"), (setup, "modul")]:
            error = raised(JobError, future.result)
            assert error.cause == "command_not_found" and word in str(error), error
            assert error.next and error.next[0] in str(error)
            assert (error.token, error.job_id) == (future.token, future.job_id)
            assert str(pickle.loads(pickle.dumps(error))) == str(error)
        assert not os.path.exists("went-on")
        assert "ABRT" in str(raised(JobError, crashed.result)), crashed.exception()
        assert "before the function had returned" in str(raised(JobError, left.result))
        assert (left.directory / "error.json").exists()
    """)


@pytest.mark.oom
def test_running_out_of_memory_names_the_next_step(python):
    python.run("""
        error = raised(JobError, cluster(mem="100M")(lambda: len(b"x" * 900_000_000)))
        assert error.cause == "oom_cpu" and "--mem" in error.next[0], error
    """)


def test_a_timeout_and_somebody_s_scancel_say_so(python):
    python.run("""
        def stay(name):
            Path(name).touch()
            time.sleep(600)

        pool = Executor(time=10)
        late, running = pool.submit(stay, "late"), pool.submit(stay, "running")
        held = Executor(hold=True).submit(int)
        wait_for("late"), wait_for("running")
        subprocess.run(["scancel", running.job_id, held.job_id], check=True)
        subprocess.run(["scontrol", "update", f"job={late.job_id}", "timelimit=1"], check=True)
        for future, cause in [(running, "cancelled"), (held, "cancelled"), (late, "time_limit")]:
            assert raised(JobError, future.result).cause == cause, future.exception()
    """)


def test_without_the_library_the_error_says_what_to_do(python):
    python.user.write("lib/libclustrix.so.0", "")
    python.run("""
        error = raised(Error, Executor().submit, int)
        assert error.reason == "no_library" and "LD_LIBRARY_PATH" in str(error)
    """, env={"LD_LIBRARY_PATH": str(python.user.dir / "lib")})
