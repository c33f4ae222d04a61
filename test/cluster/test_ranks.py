"""When one rank's $CLUSTRIX_DONE speaks for the other ranks of its program."""

from uuid import uuid4

import pytest
from harness import program
from harness.counter import request_save
from harness.faulty import FaultyDisk
from harness.work import (MPIRUN, SUM, TWO_NODES, assert_right, assert_stopped, mpi_over_tcp,
                          submit_work)

# Each rank counts to ten by itself, and keeps its count in the file that the pattern gives.
SHARDS = """
    #!/usr/bin/python3
    import os, pathlib, signal, sys

    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", os.environ["SLURM_PROCID"]))
    finisher, file = int(sys.argv[1]), pathlib.Path(sys.argv[2].format(rank, "ab"[rank]))
    count = int(file.read_text()) if file.exists() else 5
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    if os.environ["CLUSTRIX_ATTEMPT"] == "0":
        print("is ready", file=sys.stderr, flush=True)
        signal.sigwait([signal.SIGUSR1])
    if rank == finisher or os.environ["CLUSTRIX_ATTEMPT"] != "0":
        count = 10
        os.write(1, b"10\\n")
        open(os.environ["CLUSTRIX_DONE"], "w").close()
    if count < 10 or "--always" in sys.argv:
        file.write_text(str(count))
"""


@pytest.mark.parametrize("launch, arguments", [
    ("srun", "0 part{0}.json --always"), (MPIRUN, "0 part{0}.json --always"),
    ("srun", "0 $CLUSTRIX_OUT/sum.{0} --always"), ("srun", "0 {1}.json"),
    ("srun", "0 .hidden/{1}"), ("srun", "1 part{0}.json")])
def test_a_rank_with_a_file_of_its_own_has_saved(user, launch, arguments):
    user.script(SHARDS, "shards")
    user.mkdir(".hidden")
    job = submit_work(user, f'{launch} ./shards {arguments} >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, "10\n10\n", restarts=1)


# Rank 0 prints its four rows and ends. Rank 1 waits for the warning after two, and saves.
UNEVEN = """
    #!/usr/bin/python3
    import os, signal, sys

    rank, is_first = int(os.environ["SLURM_PROCID"]), os.environ["CLUSTRIX_ATTEMPT"] == "0"
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    for row in range(2 if rank == 1 and not is_first else 0, 4):
        if rank == 1 and row == 2 and is_first:
            print("is ready", file=sys.stderr, flush=True)
            signal.sigwait([signal.SIGUSR1])
            open(os.environ["CLUSTRIX_CHECKPOINT"], "w").write("2")
            sys.exit(85)
        os.write(1, (sys.argv[1].format(rank=rank, row=row) + "\\n").encode())
    open(f"ended.{rank}", "w").write("yes")
"""


def submit_uneven(user, line):
    user.script(UNEVEN, "uneven")
    job = submit_work(user, f'{line}; sort rows >"$CLUSTRIX_RESULT"', "--ntasks=2", "--nodes=1")
    job.wait_until(lambda: user.read("ended.0"))
    request_save(job)
    return job


@pytest.mark.parametrize("line", ["{} >rows", "{} >>rows", "clustrix stage a -- {} >rows",
                                  "clustrix stage a -- {} >>rows",
                                  "clustrix stage a -- {} | cat >rows"])
def test_the_rows_of_a_rank_that_had_finished_are_there_once(user, line):
    job = submit_uneven(user, line.format("srun ./uneven '{rank} {row}'"))
    assert_right(job, "".join(f"{rank} {row}\n" for rank in (0, 1) for row in range(4)), restarts=1)


@pytest.mark.parametrize("stage", ["", "clustrix stage a --"])
def test_rows_that_do_not_tell_their_rank_stop_the_job(user, stage):
    job = submit_uneven(user, stage + " srun ./uneven '{row}' >rows")
    assert_stopped(job, "srun -o out.%t", restarts=1)


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_rank_that_stops_without_a_word_has_not_finished(user, ranks):
    """The last rank has an item left, and writes nothing. Of three, rank 1 ends unwarned."""
    user.script("""
        trap warned=1 USR1
        case $CLUSTRIX_ATTEMPT.$SLURM_PROCID.$SLURM_NTASKS in
            0.1.3) echo yes >early; exit ;;
            0.*) echo is ready ;;
            *) warned=1 ;;
        esac
        until [ "$warned" ]; do sleep 1 & wait; done
        for item in $(seq $((SLURM_PROCID == SLURM_NTASKS - 1))); do
            [ $CLUSTRIX_ATTEMPT != 0 ] || exit 0
            echo item $item
        done
        touch "$CLUSTRIX_DONE"
    """, "rank")
    job = submit_work(user, """
        srun ./rank >log
        grep item log >"$CLUSTRIX_RESULT"
    """, f"--nodes={ranks}")
    job.wait_until(lambda: user.read("log").count("is ready") == 2)
    job.wait_until(lambda: ranks == 2 or user.read("early"))
    job.cancel("--batch", "--signal=USR1")
    assert_right(job, "item 1\n", restarts=1)


def test_ranks_with_unequal_shares_may_save_equal_counts(user):
    user.script(SHARDS.replace("str(count)", '"5"'), "shards")
    job = submit_work(user, 'srun ./shards 0 position.{0} --always >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, "10\n10\n", restarts=1)


@pytest.fixture
def loner(private_cluster):
    """On nodes of her own, where no other test's new file in /tmp can pass for a save."""
    return private_cluster().user()


def assert_a_save_is_seen(user, pattern, directory, launch="srun", shards=SHARDS):
    """No argument and no line of the program has the path."""
    settings = user.write("settings", str(pattern))
    user.script(shards.replace("sys.argv[2]", f'open("{settings}").read()'), directory / "shards")
    job = submit_work(user, f"""
        cd {directory}; unset OLDPWD
        {launch} ./shards 0 >"$CLUSTRIX_RESULT"
    """, *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, "10\n10\n", restarts=1)


def test_a_save_is_seen_where_the_kernel_counts_no_writes(loner):
    for launch, place in ("srun", "/tmp"), (MPIRUN, "/dev/shm"), ("srun", loner.small_disk()):
        pattern = f"{place}/{uuid4().int}-{{1}}.out"
        assert_a_save_is_seen(loner, pattern, loner.mkdir("elsewhere"), launch)


def test_no_name_hides_a_save_in_memory(loner):
    disk = loner.small_disk()
    for pattern in ("7-{1}.out", "last_segment.{1}", "deepmix-{1}", ".hidden/{1}", "attempts/{1}",
                    "1/2/3/4/5/6/7/8/9/{1}"):
        loner.run("mkdir", "-p", (disk / pattern).parent)
        assert_a_save_is_seen(loner, pattern, disk)


@pytest.mark.needs_root
def test_a_shared_disk_that_counts_no_writes_may_hold_a_save(loner):
    """Newer kernels count the data that goes through FUSE, so this save is a link."""
    shards = SHARDS.replace("file.write_text(str(count))", "file.symlink_to(str(count))")
    with FaultyDisk(loner) as disk:
        assert_a_save_is_seen(loner, disk.path / "{1}", loner.mkdir("elsewhere"), shards=shards)


def test_a_checkpoint_of_rank_0_alone_does_not_speak_for_the_saves_of_the_others(user):
    user.script(SHARDS.replace("        open(os", "    if rank == 0:\n        open(os") + """\
    if rank == 0 and count < 10:
        open(os.environ["CLUSTRIX_CHECKPOINT"], "w").close()
    "comm.Barrier()"
    """, "shards")
    job = submit_work(user, 'srun ./shards 0 {1}.json >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, "10\n10\n", restarts=1)


@pytest.mark.parametrize("launch", ["srun", MPIRUN])
def test_rank_0_speaks_for_ranks_of_which_none_saved(user, launch):
    job = submit_work(user, f'{launch} $WORK 1 --done=0 >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, SUM * 2)


@pytest.mark.parametrize("directory", [".", "$CLUSTRIX_OUT"])
def test_ranks_that_finish_may_each_write_a_file(user, directory):
    job = submit_work(user, f"""
        srun sh -c 'exec $WORK 1 --done=0 --out={directory}/sum.$SLURM_PROCID'
        cat {directory}/sum.* >"$CLUSTRIX_RESULT"
    """, *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, SUM * 2)


def test_ranks_of_which_only_the_first_can_say_so_have_finished(user):
    user.script("""
        trap warned=1 USR1
        echo is ready
        until [ "$warned" ]; do sleep 1 & wait; done
        echo $SLURM_PROCID >>"$CLUSTRIX_OUT/all"
        if [ $SLURM_PROCID = 0 ]; then
            touch "$CLUSTRIX_DONE"
        fi
    """, "rank")
    job = submit_work(user, 'srun ./rank\nsort "$CLUSTRIX_OUT/all" >"$CLUSTRIX_RESULT"', *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, "0\n1\n")


@pytest.mark.parametrize("launch, files", [
    (MPIRUN, "each"), (MPIRUN, "shared"),
    pytest.param("srun --mpi=pmix", "each", marks=pytest.mark.pmix)])
def test_an_mpi_program_may_write_its_results(user, launch, files):
    flags = user.run("mpicc", "--showme").stdout.split()[1:]
    job = submit_work(user, f"""
        {mpi_over_tcp(user)}
        {launch} {program("finale", *flags)} {files}
        cat part* >"$CLUSTRIX_RESULT"
    """, *TWO_NODES)
    request_save(job, ranks=2)
    assert_right(job, "0\n1\n")
