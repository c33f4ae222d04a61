"""What scripts/equivalence prints."""

from collections import Counter
from typing import Iterator, NamedTuple

from .judge import Kind, Verdict, gist
from .parts import Script
from .render import listing

LOG_LINES = 60


class Trial(NamedTuple):
    seed: int
    script: Script
    verdict: Verdict


def headline(trial: Trial) -> str:
    reason = trial.verdict.reason.partition("\n")[0]
    return f"seed {trial.seed}: {trial.verdict.kind.value}: {reason:.200}"


def story(trial: Trial) -> str:
    log = "".join(f"| {line}\n" for line in trial.verdict.log.splitlines()[-LOG_LINES:])
    return (f"\n=== seed {trial.seed}: {trial.verdict.kind.value}\n{listing(trial.script)}\n"
            f"{trial.verdict.reason}\n\n{log}")


def figures(trials: list[Trial]) -> Iterator[str]:
    stops = Counter(gist(trial.verdict.reason) for trial in trials
                    if trial.verdict.kind in (Kind.STOPPED, Kind.STAGED_STOP))
    for message, count in stops.most_common():
        yield f"{count:>5} stopped: {message}"
    staged = Counter(trial.verdict.kind for trial in trials if trial.script.is_staged)
    every = Counter(trial.verdict.kind for trial in trials)
    yield f"{'':<28}{'all':>6}{'staged':>8}"
    for kind in Kind:
        if every[kind] or kind in (Kind.RIGHT, Kind.STOPPED, Kind.WRONG):
            yield f"{kind.value:<28}{every[kind]:>6}{staged[kind]:>8}"
    passed = sum(trial.verdict.passes for trial in trials)
    yield f"{passed} passed, {len(trials) - passed} failed, 0 skipped"
