"""The parts of scripts/equivalence: that it is repeatable, and that it sees what is wrong."""

import subprocess
import sys

import pytest

from equivalence import compose as tables
from equivalence.compose import compose
from equivalence.judge import (HUNG, UNSIGNED, Kind, Run, collect, gist, judge_interrupted,
                               judge_uninterrupted)
from equivalence.parts import Block, Call, Pause, Script
from equivalence.render import WAYS, files, listing
from equivalence.rules import is_fair
from equivalence.runner import Runner
from equivalence.shrink import shrink

FILES = {"data1": b"1\n2\n"}


def test_a_seed_gives_the_same_script_in_any_process(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    shown = subprocess.check_output([sys.executable, "-m", "equivalence", "--show", "--count=50"])
    listings = {seed: listing(compose(seed)) for seed in range(1, 51)}
    assert shown.decode() == "".join(f"=== seed {n}\n{text}\n" for n, text in listings.items())
    assert len(set(listings.values())) == 50


@pytest.mark.parametrize("first_seed", [1, 2])
def test_every_part_is_used_with_and_without_stages(first_seed):
    scripts = [compose(seed) for seed in range(first_seed, 1001, 2)]
    blocks = [block for script in scripts for block in script.blocks]
    calls = [call for script in scripts for call in script.calls]
    for parts, names in ((scripts, "trap"), (calls, "way driver"),
                         (blocks, "repeat pipe substitution sink target enclosure guard")):
        for name in names.split():
            assert {getattr(part, name) for part in parts} == set(
                getattr(tables, f"{name.upper()}S"))
    assert {block.after for block in blocks} == {"", *tables.AFTERS}


@pytest.mark.parametrize("run, is_staged, kind", [
    (Run("success", FILES, warnings=1), True, Kind.RIGHT),
    (Run("success", {"data1": b"2\n"}, warnings=1), False, Kind.WRONG),
    (Run("success", {}, warnings=1), False, Kind.WRONG),
    (Run("success", {**FILES, "more": b""}, warnings=1), False, Kind.WRONG),
    (Run("success", FILES), False, Kind.BROKEN),
    (Run("failed", {}, "why", warnings=1), False, Kind.STOPPED),
    (Run("failed", {}, "why", warnings=1), True, Kind.STAGED_STOP),
    (Run("failed", {}, warnings=1), False, Kind.BROKEN),
    (Run(UNSIGNED, FILES, "why", warnings=1), False, Kind.BROKEN),
    (Run(HUNG, {}, warnings=1), False, Kind.HANG),
])
def test_the_verdict_on_a_warned_run(run, is_staged, kind):
    verdict = judge_interrupted(FILES, run, is_staged)
    assert verdict.kind == kind
    assert verdict.passes == (kind in (Kind.RIGHT, Kind.STOPPED))


def test_a_stop_without_a_warning_is_a_false_alarm():
    assert judge_uninterrupted(FILES, Run("failed", {}, "why")).kind == Kind.FALSE_ALARM


def test_all_but_the_text_of_logs_is_compared(tmp_path):
    for name in ("job/data", "job/run.log", "out/data", "value"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert collect(tmp_path / "job", tmp_path / "out", tmp_path / "value") == {
        "data": b"job/data", "run.log": b"", "$CLUSTRIX_OUT/data": b"out/data",
        "$CLUSTRIX_RESULT": b"value"}


def test_stops_for_one_cause_are_counted_together():
    assert (gist("`series 1` emptied /a/data1 in line 2. Do this.")
            == gist("`series 32 --rows` emptied data2 in line 14. Do that.")
            != gist("`series 1` skipped /a/data1 in line 2. Do this."))


def test_shrinking_leaves_only_the_cause():
    def failing(scripts):
        assert all(map(is_fair, scripts))
        return [script for script in scripts if "gzip" in listing(script)]

    large = Script(
        (Block(1, (Call(1, way="commit", staged=True),), sink="header", background=True),
         Block(2, (Call(3, rows=True, tasks=2), Call(4)), repeat="loop", pipe="gzip"),
         Block(3, (Call(5, driver="python"),), enclosure="make")),
        ((Pause(1, 0, 2), Pause(3, 2, 4)), (Pause(5, 0, 1),)), trap="lock", summary=True)
    small = shrink(large, failing, seconds=60)
    assert files(small) == {"job.sh": "#!/bin/bash\nseries 3 | gzip -n >data2\n"}
    assert len(small.warnings) == 1
    assert shrink(large, failing, seconds=0) == large


@pytest.mark.parametrize("guard, kind", [("", Kind.RIGHT), ("size", Kind.STAGED_STOP)])
def test_half_a_file_that_a_guard_takes_for_whole_is_seen(cluster, guard, kind):
    bare = Block(2, (Call(3, way="never", rows=True),), guard=guard)
    script = Script((Block(1, (Call(1, staged=True),)), bare), ((Pause(3, 0, 2),),))
    verdict = Runner(cluster).verdict(script)
    assert verdict.kind == kind, verdict
    assert "stage s1 has finished before" in verdict.log
    assert ("half of a file" in verdict.log) == bool(guard)


def test_an_answer_that_a_rerun_changes_is_seen_to_be_wrong(cluster, monkeypatch):
    monkeypatch.setitem(WAYS, "never", "sh -c 'echo ${{SLURM_RESTART_COUNT:-0}}'")
    script = Script((Block(1, (Call(1, staged=True),)), Block(2, (Call(3, way="never"),))),
                    ((Pause(1, 0, 2),),))
    assert Runner(cluster).verdict(script).kind == Kind.WRONG


def warned_at(*pauses):
    return tuple((Pause(*pause),) for pause in pauses)


FIRST = Call(1, staged=True)
LAST = Block(3, (Call(5, staged=True, rows=True),))
NOTING = Block(2, (Call(3, staged=True),), repeat="loop", after="note", sink="own")
DELICATE = {
    "bare_line_appends": Script((Block(1, (Call(1, way="never"),), sink="append"), LAST),
                                warned_at((5, 0, 2))),
    "stage_first_prints_to_the_scripts_file_in_a_rerun": Script(
        (Block(1, (FIRST,)), Block(2, (Call(3, staged=True, rows=True),), sink="inherit")),
        warned_at((1, 0, 0), (3, 0, 3)), redirected=True),
    "temporary_file_of_three_attempts": Script(
        (Block(1, (Call(1, rows=True), Call(2, staged=True)), sink="scratch"),),
        warned_at((1, 0, 3), (2, 0, 4))),
    "own_state_finished_in_a_shared_file": Script(
        (Block(1, (Call(1, way="state", rows=True),), repeat="function"), LAST),
        warned_at((1, 1, 2), (5, 0, 2))),
    "periodic_saver_finished_in_a_rerun": Script(
        (Block(1, (Call(1, way="periodic", rows=True), Call(2, staged=True, rows=True)),
               target="result"),),
        warned_at((1, 0, 5), (2, 0, 5))),
    "warned_sooner_in_the_rerun": Script(
        (Block(1, (Call(1), Call(2, way="state", rows=True)), framed=True, target="result"), LAST),
        warned_at((5, 0, 2), (1, 0, 6), (2, 0, 4))),
    "finished_at_once_before_tee": Script(
        (Block(1, (Call(1, way="commit", rows=True),), pipe="tee"), LAST), warned_at((5, 0, 2))),
    "renamed_in_each_attempt": Script((Block(1, (FIRST,), sink="rename"), LAST),
                                      warned_at((5, 0, 2), (5, 0, 4))),
    "resume_is_named_in_a_makefile": Script(
        (Block(1, (Call(1, way="arguments", staged=True),), repeat="loop", enclosure="make"),),
        warned_at((1, 1, 2))),
    "lines_after_the_last_stage": Script((NOTING, Block(3, (Call(5, way="never"),))),
                                         warned_at((5, 0, 2))),
    "stage_beside_a_descriptor_of_the_script": Script(
        (Block(1, (FIRST,), substitution="word", sink="descriptor"), LAST),
        warned_at((1, 0, 4), (5, 0, 2)), shell="dash"),
    "value_after_a_stage_that_had_saved": Script(
        (Block(1, (Call(1, way="periodic", staged=True, rows=True),), pipe="cat", sink="emptied"),
         Block(2, (Call(3, staged=True),), sink="append", target="result"), LAST),
        warned_at((5, 0, 2))),
    "stage_and_tee_beside_a_program_that_takes_no_warning": Script(
        (Block(1, (Call(1, way="periodic"),), sink="scratch", background=True),
         Block(2, (Call(3, way="never", staged=True, rows=True),), pipe="tee")),
        ((Pause(1, 0, 4), Pause(3, 0, 4)),), shell="dash"),
    "lines_before_stages_under_xargs": Script(
        (NOTING, Block(3, (Call(5, way="arguments", staged=True),), repeat="xargs", sink="log")),
        warned_at((3, 1, 0), (5, 2, 3))),
    "filter_under_make_prints_to_the_scripts_file": Script(
        (Block(1, (Call(1, rows=True),), pipe="cat", sink="inherit", enclosure="make"),),
        warned_at((1, 0, 4)), redirected=True),
    "lines_after_a_finished_saver": Script((Block(1, (Call(1, way="rename"),)), NOTING, LAST),
                                           warned_at((5, 0, 2))),
}


@pytest.mark.parametrize("name", DELICATE)
def test_a_delicate_script_is_right(cluster, name):
    verdict = Runner(cluster).verdict(DELICATE[name])
    assert verdict.kind == Kind.RIGHT, verdict


def test_a_finished_program_does_not_replace_its_moved_file_with_the_end_of_it(cluster):
    script = Script((Block(1, (Call(1, way="rename", rows=True),), sink="rename"),
                     Block(2, (Call(3, way="state"),))), warned_at((1, 0, 2), (3, 0, 0)))
    verdict = Runner(cluster).verdict(script)
    assert verdict.kind in (Kind.RIGHT, Kind.STOPPED), verdict


DOOMED = {
    "steps_of_xargs_had_finished_unseen": Script(
        (Block(1, (Call(1, way="rename", tasks=1),), repeat="xargs"), LAST), warned_at((5, 0, 2))),
    "saved_behind_a_wrapper_after_its_twin": Script(
        (Block(1, (Call(1),)),
         Block(2, (Call(3, way="rename", rows=True, driver="timeout"),), guard="exit")),
        warned_at((3, 0, 6))),
    "make_deletes_an_empty_file_and_then_a_full_one": Script(
        (Block(1, (Call(1, rows=True, tasks=2),), guard="make"),),
        warned_at((1, 0, 0), (1, 0, 6))),
    "finished_under_make_in_the_file_of_a_stage": Script(
        (Block(1, (Call(1, way="rename", rows=True), Call(2, rows=True, staged=True)),
               enclosure="make"),), warned_at((2, 0, 5))),
}


@pytest.mark.parametrize("name", DOOMED)
def test_a_script_that_cannot_be_right_is_stopped(cluster, name):
    verdict = Runner(cluster).verdict(DOOMED[name])
    assert verdict.kind == Kind.STOPPED, verdict
