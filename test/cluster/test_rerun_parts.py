"""Scripts that put their program's output aside when they resume, and join the parts."""

import pytest
from harness.rows import rows_of, run
from harness.work import assert_right, assert_stopped

SCRIPTS = {
    "moved": "[ ! -s now ] || mv now part.$$\nWORK\nmv now part.z; cat part.* >table",
    "collected": "if [ -s now ]; then cat now >>all; rm now; fi\nWORK\ncat all now >table || true",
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
