"""Scripts that put their program's output aside when they resume, and join the parts."""

import pytest
from harness.rows import rows_of, run
from harness.work import assert_right, assert_stopped

SCRIPTS = {
    "moved": "[ ! -s now ] || mv now part.$$\nWORK\nmv now part.z; cat part.* >table",
    "collected": "if [ -s now ]; then cat now >>all; rm now; fi\nWORK\ncat all now >table || true",
    "packed": "[ ! -s now ] || tar czf seg_$(date +%s%N).tgz now; rm -f now\nWORK\n"
              "for t in seg_*.tgz; do [ ! -e $t ] || tar xzOf $t; done | cat - now >table",
    "filtered": "keep() { [ ! -e now ] || grep rank now | tr -d : >>table; }\n"
                "keep; rm -f now\nWORK\nkeep",
    "copied": "mkdir -p parts; [ ! -s now ] || cp now parts/$$; : >now\nWORK\n"
              "cp now parts/z; for part in parts/*; do cat $part; done >table",
}
WAYS = {"printed": ">now", "closed": "file=now", "started_anew": "file=now anew open"}


def run_twice_interrupted(user, script, way):
    return run(user, script.replace("WORK", f"./rows stops=2 {way}"), stops=2, names=["rank0"])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", SCRIPTS)
def test_each_row_is_there_once(user, name, way):
    job = run_twice_interrupted(user, SCRIPTS[name], WAYS[way])
    assert_right(job, rows_of("rank0"), restarts=2)


def test_a_part_that_would_replace_another_stops_the_job(user):
    script = "touch first; [ ! -s now ] || mv now first\nWORK\ncat first now >table"
    job = run_twice_interrupted(user, script, "file=now anew")
    assert_stopped(job, "in place of an earlier one", restarts=2)
    assert user.read("first") == "rank0 1\nrank0 2\nrank0 3\n"


def test_rows_that_are_both_put_aside_and_left_in_place_stop_the_job(user):
    line = "[ ! -e now ] || cat now >>table\n./rows file=now\ncat now >>table"
    assert_stopped(run(user, line, names=["rank0"]), "would be there twice", restarts=1)


PRINTED = {
    "by_a_program": "[ ! -e now ] || ./collect now\nWORK\n./collect now",
    "unseen": "[ ! -e now ] || mv now seg_$$\nWORK\n./gather",
    "stages": "clustrix stage a -- true\n[ ! -e now ] || mv now part.$$\n"
              "clustrix stage b -- WORK\ncat part.* now >table || true",
}


@pytest.mark.parametrize("name", PRINTED)
def test_printed_rows_are_there_once_whoever_joins_them(user, name):
    user.script("cat $1 >>table", "collect")
    user.script("cat seg_* now >table || true", "gather")
    assert_right(run_twice_interrupted(user, PRINTED[name], ">now"), rows_of("rank0"), restarts=2)


def test_a_part_that_the_program_is_given_is_made(user):
    script = "[ ! -e now ] || tail -n 1 now >last.$$\nWORK last.$$\ncp now table"
    assert_right(run_twice_interrupted(user, script, ">now"), rows_of("rank0"), restarts=2)
    assert {path.read_text() for path in user.dir.glob("last.*")} == {"rank0 3\n", "rank0 6\n"}


def test_a_tee_that_writes_the_file_puts_nothing_aside(user):
    script = "clustrix stage a -- WORK | tee copy >draft1$((1 + 1))\ncp draft1? table"
    assert_right(run_twice_interrupted(user, script, ""), rows_of("rank0"), restarts=2)


def test_equal_lines_in_different_parts_all_stay(user):
    keep = "[ ! -e now ] || sed 's/ /\\n/' now >>table\n"
    job = run_twice_interrupted(user, f"{keep}WORK\n{keep}", "file=now anew open")
    assert_right(job, "".join(f"{row}\n" for row in range(1, 10)) + "rank0\n" * 9, restarts=2)


def test_a_loss_that_is_found_as_the_job_is_requeued_stops_it(user):
    """The shell reaps its program, and has its file checked, only when it goes on to its trap."""
    job = run(user, "trap 'echo leaving' EXIT\n./rows stops=2 file=table anew open", stops=2,
              names=["rank0"])
    assert job.wait() == "FAILED"
    assert "table has lost the part" in job.error["message"]
    assert job.log.count("resuming from") == 1, job.log
