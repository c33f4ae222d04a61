"""A program whose output has another name in each attempt."""

import pytest
from harness.rows import ONE_NODE, rows_of, run
from harness.work import MPIRUN, TWO_NODES, assert_right, assert_stopped

BOTH = rows_of("rank0", "rank1")
NEW = "new=$(mktemp -d -p .)\n"

JOINED = {
    "rank": "srun bash -c 'o=$(mktemp); ./rows WORDS >$o; cp $o table.$SLURM_PROCID'",
    "rank_with_errors": "srun bash -c 'H=$PWD; cd $(mktemp -d); $H/rows WORDS >out 2>&1;"
                        " cp out $H/table.$SLURM_PROCID'",
    "with_errors": "o=$(mktemp); srun ./rows WORDS >$o 2>&1; cp $o table",
    "log": "mkdir $$; srun ./rows WORDS >$$/run.log; cp $$/run.log table",
    "log_of_tee": NEW + "srun ./rows WORDS 2>&1 | tee $new/run.log; cp $new/run.log table",
    "dated_logs": "srun ./rows WORDS >run-$(date +%s).log 2>&1; cat run-*.log >table",
    "read_by_pattern": "srun bash -c './rows WORDS >o.$$; true'; cat o.* >table",
    "appended": "srun ./rows WORDS >>o.$$; cat o.* >table",
    "two_parts": "if [ $CLUSTRIX_RESUME ]; then srun ./rows WORDS >>later;"
                 " else srun ./rows WORDS >first; fi; cat first later >table",
    "same_name_by_chdir": "mkdir -p d; srun -D d -o o.%t $PWD/rows WORDS; cat d/o.* >table",
}


@pytest.mark.parametrize("name", JOINED)
def test_the_new_file_gets_the_earlier_rows(user, name):
    options = TWO_NODES if name == "rank_with_errors" else ONE_NODE
    job = run(user, JOINED[name].replace("WORDS", "stops=2"), *options, stops=2)
    assert_right(job, BOTH, restarts=2)


STOPPED = {
    "output": (NEW + "srun -o $new/out.%t ./rows; cat $new/* >table", "another file"),
    "output_in_directory": (NEW + "cd $new; srun -o out.%t ../rows; cd ..; cat $new/* >table",
                            "another file"),
    "mpirun": (f"{MPIRUN} bash -c './rows >>o.$$; cp o.$$ table.$$'", "another file"),
    "mpirun_with_errors": (f"{MPIRUN} bash -c 'o=$(mktemp); ./rows >$o 2>&1; cp $o table.$$'",
                           "another file"),
    "held_open": ("srun ./rows prefix=w$$ open; cat w$$.* >table", "no longer given"),
    "closed_each_time": ("srun ./rows prefix=w$$; cat w$$.* >table", "no longer given"),
    "log_of_its_own": (NEW + "cd $new; srun ../rows prefix=run.log; cd ..; cat $new/* >table",
                       "run.log"),
}


@pytest.mark.parametrize("name", STOPPED)
def test_rows_that_stay_in_the_old_file_stop_the_job(user, name):
    line, named = STOPPED[name]
    assert_stopped(run(user, line, *ONE_NODE), named, restarts=1)


def test_a_file_with_rows_from_before_the_job_stays(user):
    user.write("first", "old\n")
    job = run(user, "o=first; [ -z $CLUSTRIX_RESUME ] || o=later; srun ./rows >>$o; cp $o table",
              *ONE_NODE)
    assert_right(job, "old\n" + BOTH, restarts=1)
    assert user.read("first").startswith("old\n")
