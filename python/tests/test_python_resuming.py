"""Functions that are warned."""

import pytest

WARN = """
        def warn():
            subprocess.run(["scancel", "-b", "-s", "USR1", os.environ["SLURM_JOB_ID"]], check=True)

        def attempt():
            return int(os.environ["CLUSTRIX_ATTEMPT"])
"""


@pytest.mark.main_path
def test_a_function_survives_its_time_limit(python):
    python.run("""
        def count():
            resumed = resume_path()
            attempts = int((resumed / "n").read_text()) + 1 if resumed else 1
            while attempts < 3:
                if stop_requested():
                    with checkpoint() as path:
                        path.mkdir()
                        (path / "n").write_text(str(attempts))
                    return "early"
                time.sleep(0.05)
            return attempts

        future = Executor(time=1, clustrix_warn="55s").submit(count)
        assert future.result() == 3
        assert len(list(future.directory.glob("checkpoints/ckpt.*"))) == 2
    """)


def test_a_checkpoint_counts_only_if_its_block_ends_well(python):
    python.run("""
        def save(text):
            with checkpoint() as path:
                if text is not None:
                    path.write_text(text)
                    int(text)

        def work():
            if resume_path():
                return resume_path().read_text(), os.listdir(resume_path().parent)
            save("1")
            raised(ValueError, save, "half")
            assert raised(Error, save, None).reason == "no_checkpoint"
            sys.exit(85)

        text, names = cluster(work)()
        assert text == "1" and len(names) == 1, names
    """)


def test_a_function_that_finishes_as_the_warning_comes_has_finished(python):
    python.run(WARN + """
        def work():
            assert not stop_requested()
            warn()
            wait_for(os.environ["CLUSTRIX_STOP"])
            return attempt()

        assert cluster(work)() == 0
    """)


def test_a_function_that_never_asks_is_left_to_finish(python):
    python.run(WARN + """
        def work():
            with checkpoint() as path:
                path.touch()
            warn()
            log = Path(f"slurm-{os.environ['SLURM_JOB_ID']}.out")
            while "nobody is warned" not in log.read_text():
                time.sleep(0.1)
            return attempt()

        assert cluster(work)() == 0
    """)


@pytest.mark.parametrize("way", ["exits", "raises", "worker", "handler"])
def test_no_way_of_stopping_early_is_taken_as_finished(python, way):
    python.run(WARN + """
        def until_stopped():
            while not stop_requested():
                time.sleep(0.05)

        def work(way):
            if attempt() > 0:
                return "final"
            if way == "handler":
                signal.signal(signal.SIGUSR1, lambda *_: Path("signalled").touch())
            assert not stop_requested()
            warn()
            if way == "handler":
                wait_for("signalled")
            elif way == "worker":
                if os.fork() == 0:
                    until_stopped()
                    os._exit(0)
                os.wait()
            else:
                until_stopped()
                raise SystemExit(0) if way == "exits" else InterruptedError()
            return "early"

        assert cluster(work)(sys.argv[1]) == "final"
    """, way)


def test_a_handler_counts_although_it_is_gone_when_the_function_returns(python):
    python.run(WARN + """
        def work():
            if attempt() > 0:
                return "final"
            assert not stop_requested()
            before = signal.signal(signal.SIGUSR1, lambda *_: Path("signalled").touch())
            assert not stop_requested()
            warn()
            wait_for("signalled")
            signal.signal(signal.SIGUSR1, before)
            return "early"

        assert cluster(work)() == "final"
    """)


def test_a_saved_function_that_cannot_be_requeued_is_an_error_and_can_be_retried(python):
    python.run(WARN + """
        def work():
            if resume_path():
                return resume_path().read_text()
            stop_requested()
            warn()
            while not stop_requested():
                time.sleep(0.05)
            with checkpoint() as path:
                path.write_text("saved")
            return "early"

        future = Executor(requeue=False).submit(work)
        error = raised(JobError, future.result)
        assert error.cause == "unfinished" and "clustrix retry" in error.next[0], error
        subprocess.run(error.next[0], shell=True, check=True)
        assert attach(future.token).result() == "saved"
    """)


def test_outside_a_job_the_same_function_runs_straight_through(python):
    python.run("""
        assert not stop_requested() and resume_path() is None
        with checkpoint() as path:
            path.write_text("x")
        assert not path.exists()
    """, env={"LD_LIBRARY_PATH": ""})
