"""A shared file system on a bad day; test/programs/faultyfs.c lists its faults."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .job import Job
from .stage import STAGE, program
from .user import User


class FaultyDisk:
    """Covers a directory for the length of a `with` block, after which the files are in plain view.

    It denies root, the test included, and the block fails if root so much as tried.
    """

    def __init__(self, user: User, name: str = "disk") -> None:
        user.cluster.require("namespaces")
        self.path = user.mkdir(name)
        self._control = Path(tempfile.mkdtemp(prefix="faults.", dir=STAGE))
        self._control.chmod(0o777)

    def __enter__(self) -> FaultyDisk:
        self._server = subprocess.Popen(
            [program("faultyfs", "-lfuse3"), self.path, self._control, self.path],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        assert self._server.stdout and self._server.stdout.readline() == b"mounted\n"
        return self

    def __exit__(self, kind: Any, *details: Any) -> None:
        self._server.kill()
        self._server.communicate()
        subprocess.run(["umount", "--lazy", "--no-canonicalize", self.path], check=True)
        tries = self._control / "root"
        assert kind or not tries.exists(), f"with root's rights:\n{tries.read_text()}"

    def begin(self, fault: str, victim: str = "") -> None:
        (self._control / fault).write_text(victim)

    def end(self, fault: str) -> None:
        (self._control / fault).unlink()

    @property
    def struck(self) -> bool:
        return (self._control / "hit").exists()

    def wait_to_strike(self, job: Job) -> None:
        __tracebackhide__ = True
        job.wait_until(lambda: self.struck, "the fault struck")
