"""The calls of a chunk, which share a process and nothing else."""

import sys

import pytest
from harness import SOURCE, program

sys.path.insert(0, str(SOURCE / "python"))
from clustrix_slurm import _chunk  # noqa: E402

# Each way adds up K, 2K, ... 10K. The second call is warned half-way.
WAYS = """
        def warn():
            subprocess.run(["scancel", "-b", "-s", "USR1", os.environ["SLURM_JOB_ID"]], check=True)

        def note(text):
            with open("calls", "a") as file:
                print(text, file=file)

        def add_up(k, saved, pause):
            start, total = map(int, Path(saved).read_text().split()) if saved else (1, 0)
            for term in range(start, 11):
                if term == 6 and not saved and pause(f"{term} {total}", k == 100):
                    return None
                total += term * k
            return total

        def package(k):
            def pause(state, is_warned):
                stop_requested()
                with checkpoint() as path:
                    path.write_text(state)
                if is_warned:
                    warn()
                while is_warned and not stop_requested():
                    time.sleep(0.05)
                return is_warned
            return add_up(k, resume_path(), pause)

        def handler(k):
            def pause(state, is_warned):
                path = Path(os.environ["CLUSTRIX_CHECKPOINT"])
                signal.signal(signal.SIGUSR1, lambda *_: path.write_text(state))
                if is_warned:
                    warn()
                    wait_for(path)
                return is_warned
            return add_up(k, os.environ.get("CLUSTRIX_RESUME"), pause)

        def child(k):
            if k == 1:
                stop_requested()  # which must not make the next call's child miss the signal
            log = Path(os.readlink("/proc/self/fd/2"))
            earlier = log.read_text().count("is ready")
            work = subprocess.Popen([os.environ["WORK"], str(k), *["--seconds=0"] * (k != 100)],
                                    stdout=subprocess.PIPE)
            if k == 100 and not resume_path():
                while log.read_text().count("is ready") == earlier:
                    time.sleep(0.05)
                warn()
            return int(work.communicate()[0] or 0)
"""


@pytest.mark.parametrize("way", ["package", "handler", "child"])
def test_each_call_resumes_its_own_save_and_finishes_once(python, way):
    python.run(WAYS + """
        def work(way, k):
            note(f"{k} {'resumes' if os.environ.get('CLUSTRIX_RESUME') else 'starts'}")
            return way(k)

        way = globals()[sys.argv[1]]
        bare = ["unset PYTHONPATH LD_LIBRARY_PATH"] if way is handler else None
        values = list(Executor(setup=bare).map(work, [way] * 3, [1, 100, 10000], chunksize=3))
        assert values == [55, 5500, 550000], values
        calls = Path("calls").read_text().splitlines()
        assert calls == ["1 starts", "100 starts", "100 resumes", "10000 starts"], calls
    """, way, env={"WORK": str(program("work"))})


def test_finished_calls_are_progress_and_do_not_keep_the_directory(python):
    python.run("""
        def work(n):
            if n > int(os.environ["CLUSTRIX_ATTEMPT"]):
                sys.exit(85)
            return int(os.environ["CLUSTRIX_ATTEMPT"])

        pool = Executor(clustrix_max_idle=1, clustrix_dir="jobs")
        assert list(pool.map(work, range(3), chunksize=3)) == [0, 1, 2]
        assert os.listdir("jobs") == []
    """)


def test_a_chunk_of_an_earlier_release_is_handed_no_shared_save(python):
    python.run("""
        from clustrix_slurm._call import Call

        def work():
            if os.environ["CLUSTRIX_ATTEMPT"] == "0":
                with checkpoint() as path:
                    path.write_text("some call's")
                sys.exit(85)
            return resume_path(), len(os.listdir(Path(os.environ["CLUSTRIX_DIR"], "checkpoints")))

        call = Call(work, {})
        as_then = call._pack("values", [call._pickle_call((), {}, "")], is_map=True)
        assert Executor()._submit(as_then, False)[0].result() == (None, 1)
    """)


def test_a_call_that_handles_slurms_own_term_has_not_finished(linuxproc_cluster, python_of):
    python_of(linuxproc_cluster.user()).run("""
        def work(n):
            if n == 1 or os.environ["CLUSTRIX_ATTEMPT"] != "0":
                return "final"
            taken = []
            signal.signal(signal.SIGTERM, lambda *_: taken.append(True))
            subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]])
            while not taken:
                time.sleep(0.001)
            return "early"

        assert list(Executor().map(work, [0, 1], chunksize=2)) == ["final", "final"]
    """)


@pytest.mark.parametrize("names, newest", [
    ("checkpoints/ckpt.9.r0.1", {}),
    ("checkpoints/a.ckpt.9.r0.9 checkpoints/a.ckpt.9.r0.10 checkpoints/b.ckpt.9.r0.1",
     {"a": "a.ckpt.9.r0.10", "b": "b.ckpt.9.r0.1"}),
    ("checkpoints/a.ckpt.9.r0.1 checkpoints/a.ckpt.9.r0", {"a": "a.ckpt.9.r0.1"}),
    ("checkpoints/a.ckpt.9.r0.1 checkpoints/a.ckpt.9.r0 attempts/0/orderly", {"a": "a.ckpt.9.r0"}),
    ("checkpoints/a.ckpt.9.r0.1 checkpoints/a.ckpt.9.r1.1/empty/", {"a": "a.ckpt.9.r0.1"}),
    ("checkpoints/a.ckpt.9.r0.1.tmp checkpoints/a.ckpt.9.r0.", {}),
    ("checkpoints/a.ckpt.70.r3 retried/1.70/attempts/3/orderly", {"a": "a.ckpt.70.r3"}),
    ("checkpoints/a.ckpt.70.r3.1 checkpoints/a.ckpt.9.r0.1 retried/1.70/", {"a": "a.ckpt.9.r0.1"}),
])
def test_which_checkpoint_a_call_is_handed(tmp_path, names, newest):
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).mkdir() if name.endswith("/") else (tmp_path / name).write_text("x")
    assert _chunk.newest_checkpoints(str(tmp_path), 9) == {
        owner: f"{tmp_path}/checkpoints/{name}" for owner, name in newest.items()}


def test_a_torn_journal_gives_the_values_before_the_tear(tmp_path):
    journal = _chunk.Journal(str(tmp_path))
    for index in range(2):
        journal.add(index, _chunk.runner.pack(f"value\n{index}")[1])
    [path] = tmp_path.iterdir()
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        assert journal.read() == {n: f"value\n{n}" for n in range(2 * size // len(whole))}
