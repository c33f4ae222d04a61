"""A program whose output has another name in each attempt."""

import pytest
from harness.faulty import FaultyDisk
from harness.rows import ONE_NODE, rows_of, run
from harness.work import MPIRUN, TWO_NODES, assert_right, assert_stopped

BOTH = rows_of("rank0", "rank1")
NEW = "new=$(mktemp -d -p .)\n"

JOINED = {
    "rank": "srun bash -c 'o=$(mktemp); ./rows WORDS >$o; cp $o table.$SLURM_PROCID'",
    "rank_with_errors": "srun bash -c 'H=$PWD; cd $(mktemp -d); $H/rows WORDS >out 2>&1;"
                        " cp out $H/table.$SLURM_PROCID'",
    "log": "srun ./rows WORDS >run-$$.log 2>&1; mv run-$$.log table",
    "log_of_its_own": "srun ./rows WORDS prefix=$$.log open; cat *.log.? >table",
    "output": "srun -o o.$$.%t ./rows WORDS; cat o.* >table",
    "output_in_directory": NEW + "cd $new; srun -o out.%t ../rows WORDS; cd ..; cat $new/* >table",
    "stages": "clustrix stage a -- seq -f 'rank0 %g' 9 >o.a.$$\n"
              "clustrix stage b -- srun bash -c './rows WORDS | grep -v rank0; true' >o.b.$$\n"
              "cat o.* >table",
    "same_name_below_a_trap": "S=/tmp/$SLURM_JOB_ID; H=$PWD; mkdir -p $S\n"
                              "trap 'rm -r $S' EXIT; cd $S\n"
                              "srun $H/rows WORDS prefix=out open; cat out.* >$H/table; cd $H",
    "log_of_tee": NEW + "srun ./rows WORDS 2>&1 | tee $new/run.log; cp $new/run.log table",
    "dated_logs": "srun ./rows WORDS >run-$(date +%s).log 2>&1; cat run-*.log >table",
    "read_by_pattern": "srun bash -c './rows WORDS >o.$$; true'; cat o.* >table",
    "appended": "srun ./rows WORDS >>o.$$; cat o.* >table",
    "two_parts": "if [ $CLUSTRIX_RESUME ]; then srun ./rows WORDS >>later;"
                 " else srun ./rows WORDS >first; fi; cat first later >table",
    "log_in_a_variable": "export FILE=run.$$.log; srun ./rows WORDS open; cp $FILE table",
    "same_name_by_chdir": "mkdir -p d; srun -D d -o o.%t $PWD/rows WORDS; cat d/o.* >table",
}


@pytest.mark.parametrize("name", JOINED)
def test_the_new_file_gets_the_earlier_rows(user, name):
    options = TWO_NODES if name == "rank_with_errors" else ONE_NODE
    job = run(user, JOINED[name].replace("WORDS", "stops=2"), *options, stops=2)
    assert_right(job, BOTH, restarts=2)


STOPPED = {
    "output": ("srun -o %t.$$ -e /dev/null ./rows; cat ?.$$ >table", "another file"),
    "mpirun": (f"{MPIRUN} bash -c './rows >>o.$$; cp o.$$ table.$$'", "another file"),
    "mpirun_with_errors": (f"{MPIRUN} bash -c 'o=$(mktemp); ./rows >$o 2>&1; cp $o table.$$'",
                           "another file"),
    "held_open": ("srun ./rows prefix=w$$ open; cat w$$.* >table", "is now given"),
    "closed_each_time": ("srun ./rows prefix=w$$; cat w$$.* >table", "is now given"),
    "log_of_its_own": (NEW + "cd $new; srun ../rows prefix=run.log; cd ..; cat $new/* >table",
                       "run.log"),
    "empty_until_the_save": (NEW + "H=$PWD; trap 'cp $H/$new/* $H' EXIT; cd $new\n"
                             "srun $H/rows prefix=table open buffered", "new directory"),
    "used_after_a_trap_has_copied": (NEW + "H=$PWD; trap 'cp $H/$new/* $H' EXIT; cd $new\n"
                                     "srun $H/rows prefix=out\ncat out.* >$H/table; cd $H",
                                     "new directory"),
    "in_a_variable": ("export FILE=o.$$.{}; srun ./rows open; cat o.$$.* >table", "another file"),
    "temporary_in_a_variable": ("export FILE=$(mktemp); srun ./rows open; cp $FILE table",
                                "another file"),
    "closed_in_a_variable": ("export FILE=o.$$.{}; srun ./rows; cat o.$$.* >table", "another file"),
    "log_in_a_variable": ("export FILE=o.$$.{}.log; srun ./rows open; cat o.$$.* >table",
                          "another file"),
    "log_below_mpirun": (f"{MPIRUN} bash -c './rows >o.$$.log 2>&1; cp o.$$.log table.$$'",
                         "another file"),
    "used_on_the_line_of_a_copy": (NEW + "H=$PWD; trap 'cp $H/$new/* $H' EXIT; cd $new\n"
                                   "srun $H/rows prefix=out\n"
                                   "cp out.0 first; cat out.* >$H/table; cd $H", "new directory"),
    "input_with_other_rows": ("date +%N >in.$$; srun ./rows >table.0; cat in.* >table.1",
                              "The pattern in line"),
    "input_that_a_program_lists": ("date +%N >in.$$; srun ./rows >table\n"
                                   "python3 -c 'import glob; glob.glob(\"in.*\")'",
                                   "lists its directory"),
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


def test_the_old_name_goes_where_files_have_no_birth_time(user):
    with FaultyDisk(user):
        assert user.run("sh", "-c", "touch disk/new; stat -c %W disk/new").stdout == "0\n"
        job = run(user, "srun ./rows >>disk/o.$$; cat disk/o.* >table", *ONE_NODE)
        assert_right(job, BOTH, restarts=1)
        assert "is now in" in job.log


def test_a_log_that_only_a_pattern_reads_may_be_in_parts(user):
    line = f"{MPIRUN} bash -c './rows >o.$$.log 2>&1'; cat o.*.log >table"
    assert_right(run(user, line, *ONE_NODE), BOTH, restarts=1)


INPUTS = {
    "pid": "seq 2 >in.$$; WORK; cat in.* >table.1",
    "mktemp_and_find": "seq 2 >$(mktemp in.XXXXXX); WORK; find -name 'in.*' | xargs cat >table.1",
    "directory": "id=$$; mkdir in$id; seq 2 >in$id/a; WORK; cat in*/a >table.1",
    "beside_one_that_stays": "[ -e in.a ] || echo 1 >in.a; echo 2 >in.$$; WORK; cat in.* >table.1",
    "above_the_work": "seq 2 >in.$$; all=$(cat in.*); WORK; echo \"$all\" >table.1",
    "whole_directory": "mkdir -p in; seq 2 >in/set.$$; WORK; grep -rh . in >table.1",
    "named_by_a_program": "python3 -c 'import os; os.system(f\"seq 2 >in_{os.getpid()}\")'\n"
                          "WORK; cat in_* >table.1",
    "given_to_the_work": "seq 2 >in.$$; srun ./rows stops=2 >table.0 in.$$; cp in.$$ table.1",
    "notes_that_are_copied": "date +%N >note.$$; WORK; cp note.* $CLUSTRIX_OUT; seq 2 >table.1",
    "between_stages": "clustrix stage a -- seq 2 >a; cp a in.$$\n"
                      "clustrix stage b -- WORK; cat in.* >table.1",
}


@pytest.mark.parametrize("name", INPUTS)
def test_only_the_last_name_of_an_input_is_found(user, name):
    line = INPUTS[name].replace("WORK", "srun ./rows stops=2 >table.0")
    assert_right(run(user, line, *ONE_NODE, stops=2), "1\n2\n" + BOTH, restarts=2)


def test_no_input_is_moved_where_it_may_be_another_tasks(user):
    line = "seq 2 >in.$$; ./rows >table"
    job = run(user, line, "--array=0", names=["rank0"])
    assert_right(job.task(0), rows_of("rank0"), restarts=1)
    assert len(list(user.dir.glob("in.*"))) == 2
