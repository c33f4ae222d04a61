"""The interruptions. A seed fixes the jobs and the order of events, but not Slurm's timing."""

import itertools
import random
import re
import time
from collections import Counter
from typing import Callable, NamedTuple, Optional

from harness import PATIENCE, Cluster
from harness.job import LIVE_STATES

from .jobs import SHAPES, Work, submit

# Dealt like cards, so that even a short run has every kind.
DECK = ("warning",) * 5 + ("requeue",) * 4 + ("preemption",) * 2 + ("node kill", "node cut")
LIVE_JOBS = 14
# A cut that is shorter than the controller's patience does no harm to a job on one node.
# Slurm tells a reboot by times in whole seconds, so a machine must not be back at once.
OUTAGE_SECONDS = {"node kill": (3, 12), "node cut": (3, 60)}
# For this long the controller goes on offering a launch to a node that was away. Only slurmd knows
# that it was revoked meanwhile, so a reboot within this time starts a second copy of the job.
LAUNCH_SECONDS = 12
# A step that ends while its node is cut off tells the controller again only a minute later. With
# the default of 60 s, Slurm drains the node for that, with or without clustrix.
# ReturnToService is Slurm's default: a node that is down waits for an administrator.
CONF = ("UnkillableStepTimeout=180", "ReturnToService=0")


class Entry(NamedTuple):
    id: str
    state: str
    nodes: frozenset[str]
    reason: str


class Outage(NamedTuple):
    node: str
    until: float
    repair: Callable[[str], None]


class Storm:
    def __init__(self, cluster: Cluster, seed: int, most_steps: int,
                 say: Callable[[str], None]) -> None:
        self.cluster = cluster
        self.user = cluster.user()
        self.work: list[Work] = []
        self.made: Counter[str] = Counter()
        self.hits: Counter[str] = Counter()
        self.jobs_hit: Counter[str] = Counter()
        self.releases = 0
        self._reboot_after: dict[str, float] = {}
        self._rival = cluster.user("bob")
        self._seed = seed
        self._most_steps = most_steps
        self._say = say
        self._shapes = itertools.cycle(SHAPES)
        self._outages: list[Outage] = []

    def _live(self) -> list[Entry]:
        lines = self.cluster.admin("squeue", "-hr", "-ualice", "-o%i|%T|%N|%r").splitlines()
        # No job has three nodes, so a list such as n[1-2] names all of its own.
        return [Entry(job, state, frozenset(f"n{n}" for n in re.findall(r"\d", nodes)), reason)
                for job, state, nodes, reason in (line.split("|") for line in lines)
                if state in LIVE_STATES]

    def _return_to_service(self, node: str) -> None:
        """As the manual advises, a node that was cut off comes back with a new slurmd."""
        if time.monotonic() < self._reboot_after.get(node, 0):
            return
        self._say(f"returning {node} to service")
        if self._reboot_after.pop(node, None):
            self.cluster.kill(node)
            self.cluster.revive(node)
        # RESUME would lift a drain as well.
        assert "drain" not in self.cluster.node_state(node), self.cluster.admin("sinfo", "-R")
        self.cluster.admin("scontrol", "update", f"NodeName={node}", "State=RESUME")

    def _tend(self) -> list[Entry]:
        """Does an administrator's chores, and returns the jobs that have not ended."""
        for outage in [outage for outage in self._outages if outage.until <= time.monotonic()]:
            self._say(f"{outage.node} is back")
            outage.repair(outage.node)
            self._outages.remove(outage)
        down = set(self.cluster.admin("sinfo", "-hN", "-tdown", "-o%N").split())
        for node in down - {outage.node for outage in self._outages}:
            self._return_to_service(node)
        live = self._live()
        for entry in live:
            # Slurm holds a job that it could not launch.
            if entry.state == "PENDING" and re.search("held|hold", entry.reason, re.I):
                self._say(f"releasing {entry.id}: {entry.reason}")
                self.cluster.admin("scontrol", "release", entry.id)
                self.releases += 1
        return live

    def _fill(self, live: int) -> None:
        goal = len(self.work) + LIVE_JOBS - live
        while len(self.work) < goal:
            dice = random.Random(f"{self._seed} job {len(self.work)}")
            self.work += submit(self.user, next(self._shapes), dice, self._most_steps)

    def _strike_job(self, kind: str, job: str) -> bool:
        # Without "Incomplete", a job that has just ended would be revived.
        command = (("scancel", "--batch", "--signal=USR1") if kind == "warning"
                   else ("scontrol", "requeue", "Incomplete"))
        return self.user.run(*command, job, status=None).returncode == 0

    def _strike_node(self, kind: str, node: str, dice: random.Random) -> None:
        if kind == "preemption":
            self._rival.sbatch("--partition=urgent", "--exclusive", f"--nodelist={node}",
                               "--output=/dev/null", "--wrap=true")
            return
        harm, repair = ((self.cluster.kill, self.cluster.revive) if kind == "node kill"
                        else (self.cluster.cut, self.cluster.join))
        harm(node)
        until = time.monotonic() + dice.uniform(*OUTAGE_SECONDS[kind])
        self._outages.append(Outage(node, until, repair))
        if kind == "node cut":
            self._reboot_after[node] = until + LAUNCH_SECONDS
        else:
            self._reboot_after.pop(node, None)

    def _strike(self, kind: str, dice: random.Random) -> Optional[int]:
        """Returns how many running jobs it hit, or None if the event has to wait."""
        out = {outage.node for outage in self._outages}
        running = [entry for entry in self._live()
                   if entry.state == "RUNNING" and not entry.nodes & out]
        if not running or (kind in OUTAGE_SECONDS and len(out) > 1):
            return None
        victim = dice.choice(running)
        if kind in ("warning", "requeue"):
            self._say(f"{kind}: job {victim.id}")
            return int(self._strike_job(kind, victim.id))
        node = dice.choice(sorted(victim.nodes))
        victims = [entry.id for entry in running if node in entry.nodes]
        self._say(f"{kind}: {node}, with jobs {' '.join(victims)}")
        self._strike_node(kind, node, dice)
        return len(victims)

    def rage(self, events: int) -> None:
        """Until this many events have hit a running job."""
        dealer = random.Random(self._seed)
        cards: list[str] = []
        last_hit = time.monotonic()
        while sum(self.hits.values()) < events:
            assert time.monotonic() < last_hit + 300 * PATIENCE, "no job runs any more"
            cards = cards or dealer.sample(DECK, len(DECK))
            dice = random.Random(f"{self._seed} event {sum(self.made.values())}")
            self._fill(len(self._tend()))
            time.sleep(dice.uniform(0.1, 2))
            victims = self._strike(cards[-1], dice)
            if victims is not None:
                kind = cards.pop()
                self.made[kind] += 1
                self.hits[kind] += victims > 0
                self.jobs_hit[kind] += victims
                last_hit = time.monotonic()

    def has_cleared(self) -> bool:
        return not self._tend() and not self._outages
