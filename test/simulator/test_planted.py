"""The simulator catches a fault that is planted against each of its rules."""
import subprocess
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).resolve().parents[2]
CORE = ["batch_step", "batch_end", "batch_term", "batch_warning", "ending", "parts",
        "questions", "release", "reports", "schedule", "task"]
SOURCES = [*sorted((TOP / "test/simulator").glob("*.c")),
           *(TOP / f"job/core/{name}.c" for name in CORE),
           TOP / "job/record/outcome.c", TOP / "lib/format/marks.c", TOP / "lib/format/spec.c",
           *(TOP / f"lib/base/{name}.c" for name in ["buffer", "list", "number"])]


class Fault(NamedTuple):
    rule: str
    file: str
    sound: str
    faulty: str


FAULTS = {
    "done_speaks_for_all": Fault(
        "no success while any part is unknown or saved", "job/core/release.c",
        "if (speakers == 1 && alone)", "if (alone || warned > 1)"),
    "unknown_is_exited": Fault(
        "no success while any part is unknown or saved", "job/core/parts.c",
        "if (end->status < 0)", "if (end->status < 0) return PART_EXITED; if (0)"),
    "torn_is_whole": Fault(
        "no checkpoint is whole while anything may still write it", "job/core/ending.c",
        "tally->rests[REST_TORN] > 0", "false"),
    "cancel_is_forgotten": Fault(
        "a cancelled job stays cancelled", "job/record/outcome.c",
        "return CX_OUTCOME_CANCELLED;", "return CX_OUTCOME_UNKNOWN;"),
    "requeue_is_not_noticed": Fault(
        "at most one requeue", "job/record/outcome.c",
        "return CX_OUTCOME_REQUEUED;", "return CX_OUTCOME_UNKNOWN;"),
    "save_has_no_deadline": Fault(
        "every run ends", "job/core/batch_warning.c",
        "if (!is_over && !has_come(turn, schedule.give_up_at))", "if (!is_over)"),
}


def compile_c(directory: Path, *sources: Path) -> None:
    subprocess.run(["cc", "-std=c11", "-O1", "-ffunction-sections", "-D_GNU_SOURCE",
                    f"-I{TOP}/lib", f"-I{TOP}/job", "-c", *sources], cwd=directory, check=True)


def simulate(directory: Path, objects: list[Path]) -> str:
    program = directory / "simulator"
    subprocess.run(["cc", "-Wl,--gc-sections", "-o", program, *objects, "-lcmocka"], check=True)
    return subprocess.run([program, "every_order*"], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=600).stdout


def broken_rules(output: str) -> set[str]:
    return {line.partition("broken: ")[2] for line in output.splitlines() if "broken: " in line}


def plant(fault: Fault, directory: Path) -> Path:
    text = (TOP / fault.file).read_text()
    assert text.count(fault.sound) == 1, (
        f"{fault.file} no longer has `{fault.sound}` exactly once: update FAULTS")
    copy = directory / Path(fault.file).name
    copy.write_text(text.replace(fault.sound, fault.faulty))
    compile_c(directory, copy)
    return copy.with_suffix(".o")


def test_each_planted_fault_breaks_its_rule(tmp_path: Path) -> None:
    """One test, so that the sound sources are compiled once."""
    compile_c(tmp_path, *SOURCES)
    sound = sorted(tmp_path.glob("*.o"))
    output = simulate(tmp_path, sound)
    assert "[  PASSED  ] 1 test" in output, f"the sound core fails:\n{output}"

    caught = {}
    for name, fault in FAULTS.items():
        directory = tmp_path / name
        directory.mkdir()
        faulty = plant(fault, directory)
        output = simulate(directory, [faulty, *(o for o in sound if o.name != faulty.name)])
        print(f"{name}:\n{output}")
        caught[name] = broken_rules(output)
    assert caught == {name: {fault.rule} for name, fault in FAULTS.items()}
