"""A cluster of scripts/cluster, as one test sees it."""

import functools
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Optional, Sequence

import pytest

from .job import LIVE_STATES
from .stage import PLUGIN, PREFIX, PROGRAMS, SOURCE, exclusively
from .user import User
from .waiting import wait_until

SCRIPT = SOURCE / "scripts/cluster"
FEATURES = {
    "namespaces": "needs root, for separate users and hosts",
    "cgroups": "needs root, and cgroups that may be subdivided",
}
# A worker keeps them from test to test, for each cluster.
_ENTRANCES: dict[Path, dict[str, list[str]]] = {}


class QueueEntry(NamedTuple):
    id: str
    array_id: str
    state: str
    cwd: str


@functools.cache
def slurm_release() -> tuple[int, int]:
    """Such as (22, 5)."""
    said = subprocess.check_output(["/usr/sbin/slurmd", "-V"], text=True)
    year, month = re.findall(r"\d+", said)[:2]
    return int(year), int(month)


def up_options(*, plugin_args: str = "", plugstack: Optional[Sequence[str]] = None,
               conf: Sequence[str] = (), cgroup_conf: Sequence[str] = (),
               proctrack: str = "", accounting: bool = False, federation: bool = False,
               loopback: bool = False) -> list[str]:
    """The options of `scripts/cluster up`. plugstack replaces the line that loads clustrix."""
    if plugstack is None:
        plugstack = [f"required {PLUGIN} {plugin_args}"]
    if (accounting or federation) and os.geteuid() != 0:
        pytest.skip("accounting needs root")
    if proctrack == "cgroup" and os.geteuid() != 0:
        pytest.skip(FEATURES["cgroups"])
    values = {
        "--plugstack": plugstack,
        "--conf": conf,
        "--cgroup-conf": cgroup_conf,
        "--proctrack": [proctrack] if proctrack else [],
        "--path": [str(PROGRAMS), f"{PREFIX}/bin"],
        "--env": [f"LD_LIBRARY_PATH={PREFIX}/lib", f"PKG_CONFIG_PATH={PREFIX}/lib/pkgconfig",
                  "PYTHONDONTWRITEBYTECODE=1"],
        "--owner": [os.environ["CLUSTRIX_TEST_OWNER"]],
    }
    options = [word for name, lines in values.items() for line in lines for word in (name, line)]
    switches = {"--accounting": accounting, "--federation": federation, "--loopback": loopback,
                "--nfs": "CLUSTRIX_TEST_NFS" in os.environ}
    return options + [name for name, is_on in switches.items() if is_on]


class Cluster:
    name = "test"
    nodes = ("n1", "n2", "n3")

    def __init__(self, directory: Path, test_name: str) -> None:
        self.dir = directory
        self.users: list[User] = []
        self._test_name = re.sub(r"\W+", "_", test_name)[:40]
        self._entrances = _ENTRANCES.setdefault(directory, {})
        self._mounts: list[Path] = []
        self._controller_runs = True

    def control(self, verb: str, *arguments: str) -> str:
        done = subprocess.run([str(SCRIPT), verb, str(self.dir), *arguments], text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        assert done.returncode == 0, f"scripts/cluster {verb} failed:\n{done.stderr}"
        return done.stdout

    def has(self, feature: str) -> bool:
        return (self.dir / "features" / feature).exists()

    def require(self, feature: str) -> None:
        if not self.has(feature):
            pytest.skip(FEATURES[feature])

    def user(self, name: str = "alice") -> User:
        """alice, bob or root, in a new directory of their own."""
        if name != "alice":
            self.require("namespaces")
        directory = tempfile.mkdtemp(prefix=f"{self._test_name}.", dir=self.dir / "home" / name)
        self.users.append(User(self, name, Path(directory)))
        return self.users[-1]

    def entrance(self, name: str, node: str = "head") -> list[str]:
        """The words that run a command as a user on a host."""
        login = f"{name}@{node}"
        if login not in self._entrances:
            self._entrances[login] = self.control("entrance", login).split("\0")[:-1]
        return self._entrances[login]

    def admin(self, *command: object, node: str = "head") -> str:
        """Runs a command that must succeed as Slurm's administrator, and returns its output."""
        done = subprocess.run(self.entrance("root", node) + [str(word) for word in command],
                              stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace")
        assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    @property
    def version(self) -> tuple[int, int]:
        return slurm_release()

    def log(self, name: str) -> str:
        """The log of a node (n1) or a daemon (slurmctld)."""
        return (self.dir / "log" / f"{name}.log").read_text(errors="replace")

    def queue(self, since: Optional[float] = None, having: str = "") -> list[QueueEntry]:
        """Every job that Slurm remembers, as of no earlier than since (time.monotonic), or now.

        Only those with the text `having` in a field are parsed, since there may be thousands.
        Workers share the answer: dozens that each polled squeue would take all of the CPUs.
        """
        since = time.monotonic() if since is None else since
        cache = self.dir / "queue"
        with exclusively(cache):
            lines = cache.read_text().split("\n") if cache.exists() else ["0"]
            if float(lines[0]) < since:
                lines = [str(time.monotonic())]
                lines += self.admin("squeue", "-ahr", "-tall", "-Si", "-o%i|%F|%T|%Z").split("\n")
                cache.write_text("\n".join(lines))
        return [QueueEntry(*line.split("|", 3)) for line in lines[1:]
                if having in line and line.count("|") >= 3]

    def requests_of(self, name: str) -> int:
        """How many the controller has had from a user."""
        counts = re.findall(rf"^\s*{name} +\(.*count:(\d+)", self.admin("sdiag"), re.MULTILINE)
        return sum(map(int, counts))

    def node_state(self, node: str) -> str:
        """As sinfo puts it: idle, mixed, down*, and so on."""
        return self.admin("sinfo", "-hN", "-n", node, "-o%T").split()[0]

    def cut(self, node: str) -> None:
        self.require("namespaces")
        self.control("cut", node)

    def join(self, node: str) -> None:
        self.control("join", node)

    def kill(self, node: str) -> None:
        self.control("kill", node)
        self._entrances.clear()

    def lose(self, node: str) -> None:
        """Kills a node and sets it down, on a cluster that has SlurmdTimeout=600.

        With a short timeout, Slurm may set a healthy node down too while it waits for this one.
        """
        self.kill(node)
        self.admin("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=power supply")

    def revive(self, node: str) -> None:
        self.control("revive", node)

    def stop_controller(self) -> None:
        self.control("stop")
        self._controller_runs = False

    def start_controller(self) -> None:
        self.control("start")
        self._controller_runs = True

    def mount_disk(self, place: Path, options: str) -> None:
        """Mounts a tmpfs that all hosts share, until the test ends."""
        self.require("namespaces")
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "disk", str(place)], check=True)
        self._mounts.append(place)

    def unmount_disks(self) -> None:
        while self._mounts:
            subprocess.run(["umount", "--lazy", str(self._mounts.pop())], check=True)

    def own_jobs(self, since: Optional[float] = None) -> list[QueueEntry]:
        """The jobs that run in the directories of this test's users, however submitted."""
        if not self._controller_runs:
            return []
        return [entry for entry in self.queue(since, f"/{self._test_name}.")
                if any(Path(entry.cwd).is_relative_to(user.dir) for user in self.users)]

    def cancel_own_jobs(self) -> None:
        def all_ended() -> bool:
            live = [entry for entry in self.own_jobs() if entry.state in LIVE_STATES]
            if ids := {entry.array_id for entry in live if entry.state != "COMPLETING"}:
                subprocess.run([*self.entrance("root"), "scancel", "--quiet", *ids], check=False)
            return not live

        wait_until(all_ended, "the test's jobs to end", interval=1)

    def check_no_node_drained(self) -> None:
        if not self._controller_runs:
            self.start_controller()
        drained = sorted(set(self.admin("sinfo", "-hN", "-tdrain", "-o%N %E").splitlines()))
        for line in drained:
            # Or else every later test on a shared cluster would fail as well.
            subprocess.run([*self.entrance("root"), "scontrol", "update", "State=RESUME",
                            f"NodeName={line.split()[0]}"], check=False)
        assert not drained, f"drained, by this test or one that ran beside it: {drained}"
