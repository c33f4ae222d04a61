"""Runs a script three times: without clustrix, uninterrupted, and with its warnings."""

import os
import threading
import time
from pathlib import Path

from harness import PATIENCE, PREFIX, SOURCE, Cluster, Job, User, program, wait_until

from . import render
from .judge import (HUNG, UNSIGNED, Kind, Run, Verdict, collect, judge_interrupted,
                    judge_uninterrupted)
from .parts import Script
from .timeline import Moment, moments

# No node fails, however long a busy machine keeps it waiting.
CONF = ("SlurmdTimeout=600", "MessageTimeout=60")
# Only a request warns these jobs, and a warned process that never ends is waited for 10 s.
OPTIONS = ("--time=60", "--clustrix-warn=20s", "--clustrix-max-idle=10",
           "--clustrix-max-restarts=10")
HANG_SECONDS = 120 * PATIENCE
# A program that a guard skips never comes to its pause, and the others wait for it this long.
STRAGGLER_SECONDS = 15 * PATIENCE
QUEUE_SECONDS = 1.0


class Runner:
    """Any number of threads may use it at once."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        program("series_bare")
        self._path = f"{program('series').parent}:{PREFIX}/bin:/usr/bin:/bin"
        self._lock = threading.Lock()
        self._live: set[str] = set()
        self._asked_at = 0.0

    def _has_ended(self, job: Job, submitted_at: float) -> bool:
        with self._lock:
            if time.monotonic() > self._asked_at + QUEUE_SECONDS:
                self._asked_at = time.monotonic()
                self._live = set(self._cluster.admin("squeue", "-h", "-o%i").split())
            return self._asked_at > submitted_at and job.id not in self._live

    def _prepare(self, script: Script) -> User:
        user = self._cluster.user()
        user.env["PATH"] = self._path
        for name, text in render.files(script).items():
            user.write(f"job/{name}", text, 0o755)
        return user

    def _run_plainly(self, script: Script) -> Run:
        user = self._prepare(script)
        out, value = user.mkdir("out"), user.dir / "value"
        done = user.run(f"./{render.MAIN}", cwd="job", status=None, env={
            "PATH": f"{SOURCE}/test/equivalence/plain:{self._path}", "CLUSTRIX_OUT": str(out),
            "CLUSTRIX_RESULT": str(value), "CLUSTRIX_CHECKPOINT": str(user.dir / "checkpoint")})
        return Run("failed" if done.returncode else "success",
                   collect(user.dir / "job", out, value), log=done.stderr)

    def _follow(self, job: Job, pauses: Path, plan: list[Moment]) -> tuple[bool, int]:
        """Warns each attempt at its pauses. Returns whether the job ended, and how many it took."""
        submitted_at = time.monotonic()

        def count_waiting(attempt: int) -> int:
            return sum(name.startswith(f"reached.{attempt}.") for name in os.listdir(pauses))

        def await_waiting(attempt: int, count: int, seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            wait_until(lambda: count_waiting(attempt) >= count or time.monotonic() > deadline
                       or self._has_ended(job, submitted_at), timeout=2 * HANG_SECONDS)
            return count_waiting(attempt) >= count

        warnings = 0
        # Nobody waits in the attempt after the last warning, so that one is followed to its end.
        while await_waiting(warnings, 1, HANG_SECONDS):
            ranks = sum(max(copy.call.tasks, 1) for copy in plan[warnings])
            await_waiting(warnings, ranks, STRAGGLER_SECONDS)
            job.user.run("scancel", "--batch", "--signal=USR1", job, status=None)
            warnings += 1
        return self._has_ended(job, submitted_at), warnings

    def _run(self, script: Script, plan: list[Moment]) -> Run:
        user = self._prepare(script)
        pauses = user.mkdir("pauses")
        for attempt, moment in enumerate(plan):
            for copy, terms in moment.items():
                user.write(pauses / f"{attempt}.{copy.number}", f"{terms}\n")
        job = user.sbatch(*render.options(script), *OPTIONS, f"--output={user.dir}/log",
                          render.MAIN, cwd="job", env={"SERIES_PAUSES": str(pauses)})
        has_ended, warnings = self._follow(job, pauses, plan)
        run = Run(HUNG, {}, log=user.read("log"), warnings=warnings)
        if not has_ended:
            user.run("scancel", job, status=None)
            return run
        verified = user.clustrix("verify", job, status=None)
        if verified.returncode not in (0, 1):
            return run._replace(outcome=UNSIGNED, message=verified.stderr)
        record = job.record
        value = job.dir / f"attempts/{record['attempt']}/value"
        return run._replace(outcome=record["outcome"], message=record.get("message", ""),
                            files=collect(user.dir / "job", job.dir / "out", value))

    def _try(self, script: Script) -> Verdict:
        plain = self._run_plainly(script)
        if plain.outcome != "success":
            return Verdict(Kind.BROKEN, "it fails without clustrix", plain.log)
        verdict = judge_uninterrupted(plain.files, self._run(script, []))
        if not verdict.passes:
            return verdict
        return judge_interrupted(plain.files, self._run(script, moments(script)), script.is_staged)

    def verdict(self, script: Script) -> Verdict:
        try:
            return self._try(script)
        except AssertionError as trouble:  # such as a refusal by sbatch
            return Verdict(Kind.BROKEN, str(trouble))
