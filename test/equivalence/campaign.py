"""The full run, on the stage that scripts/equivalence has set."""

import argparse
import shutil
import time
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed

from harness import STAGE, Cluster
from harness.cluster import up_options

from .compose import compose
from .parts import Script
from .report import Trial, figures, headline, story
from .runner import CONF, Runner
from .shrink import shrink, size


def _try_all(seeds: list[int], runner: Runner, pool: Executor) -> list[Trial]:
    def try_one(seed: int) -> Trial:
        script = compose(seed)
        return Trial(seed, script, runner.verdict(script))

    trials = []
    for future in as_completed([pool.submit(try_one, seed) for seed in seeds]):
        trials.append(future.result())
        if not trials[-1].verdict.passes:
            print(headline(trials[-1]), flush=True)
        if len(trials) % 100 == 0:
            print(f"{time.strftime('%T')} {len(trials)} of {len(seeds)}", flush=True)
    return sorted(trials, key=lambda trial: trial.seed)


def _shrunk(trial: Trial, runner: Runner, pool: Executor, seconds: float) -> Trial:
    verdicts = {trial.script: trial.verdict}

    def failing(scripts: list[Script]) -> list[Script]:
        new = [script for script in scripts if script not in verdicts]
        verdicts.update(zip(new, pool.map(runner.verdict, new)))
        return [script for script in scripts if verdicts[script].kind == trial.verdict.kind]

    script = shrink(trial.script, failing, seconds)
    return Trial(trial.seed, script, verdicts[script])


def _chosen(trials: list[Trial], most: int) -> list[Trial]:
    """The smallest failures, with one of each kind first."""
    failures = sorted((trial for trial in trials if not trial.verdict.passes),
                      key=lambda trial: size(trial.script))
    firsts = {trial.verdict.kind: trial for trial in reversed(failures)}.values()
    return sorted(failures, key=lambda trial: trial not in firsts)[:most]


def run(seeds: list[int], options: argparse.Namespace) -> int:
    cluster = Cluster(STAGE / "clusters/equivalence", "script")
    cluster.control("up", *up_options(conf=CONF))
    runner = Runner(cluster)
    pool = ThreadPoolExecutor(options.jobs)
    start = time.monotonic()
    try:
        trials = _try_all(seeds, runner, pool)
        seconds = time.monotonic() - start
        shown = trials if options.only else _chosen(trials, options.failures)
        with ThreadPoolExecutor(max(len(shown), 1)) as shrinkers:
            for trial in shrinkers.map(
                    lambda trial: trial if trial.verdict.passes
                    else _shrunk(trial, runner, pool, options.shrink), shown):
                print(story(trial), flush=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for part in ("log", "home") if options.keep else ():
            shutil.copytree(cluster.dir / part, f"{options.keep}/{part}", symlinks=True)
    cluster.check_no_node_drained()
    print("\n%d scripts, Slurm %d.%02d, %d s" % (len(trials), *cluster.version, seconds))
    print("\n".join(figures(trials)))
    return 0 if all(trial.verdict.passes for trial in trials) else 1
