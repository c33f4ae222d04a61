"""A user of a cluster, working in a directory that belongs to one test."""

from __future__ import annotations

import os
import shlex
import subprocess
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Optional, Union

from .job import Job
from .waiting import PATIENCE, TIMEOUT

if TYPE_CHECKING:
    from .cluster import Cluster


class User:
    def __init__(self, cluster: Cluster, name: str, directory: Path) -> None:
        self.cluster = cluster
        self.name = name
        self.dir = directory
        self.home = directory.parent
        self.uid, self.gid = self.home.stat().st_uid, self.home.stat().st_gid
        self.env: dict[str, str] = {}
        self.jobs: list[Job] = []
        self.transcript: list[str] = []
        self._processes: list[subprocess.Popen[str]] = []
        os.chown(directory, self.uid, self.gid)
        directory.chmod(0o755)

    def mkdir(self, name: Union[str, Path]) -> Path:
        path = self.dir / name
        if not path.is_dir():
            self.mkdir(path.parent)
            path.mkdir()
            os.chown(path, self.uid, self.gid)
        return path

    def write(self, name: Union[str, Path], content: Union[str, bytes], mode: int = 0o644) -> Path:
        path = self.dir / name
        self.mkdir(path.parent)
        path.write_bytes(os.fsencode(content))
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path

    def script(self, text: str, name: str = "job.sh") -> Path:
        """Writes text, dedented, as an executable; for bash, unless it has a #! line."""
        text = textwrap.dedent(text).strip("\n") + "\n"
        return self.write(name, text if text.startswith("#!") else "#!/bin/bash\n" + text, 0o755)

    def read(self, name: Union[str, Path]) -> str:
        """The text of a file, which is empty as long as there is none."""
        try:
            return (self.dir / name).read_bytes().decode(errors="replace")
        except FileNotFoundError:
            return ""

    def small_disk(self, size: str = "1m", name: str = "disk") -> Path:
        """A directory on a file system of its own, which the test may fill."""
        path = self.mkdir(name)
        self.cluster.mount_disk(path, f"size={size},uid={self.uid},gid={self.gid},mode=755")
        return path

    def start(self, *command: object, env: Optional[Mapping[str, str]] = None,
              cwd: Union[str, Path] = "", node: str = "head",
              **popen_options: Any) -> subprocess.Popen[str]:
        """Starts a command, with pipes for its input and output."""
        words = [os.fsdecode(word) if isinstance(word, bytes) else str(word) for word in command]
        variables = [f"{name}={value}" for name, value in {**self.env, **(env or {})}.items()]
        self.transcript.append(f"{self.name}$ {shlex.join(words)}")
        options: dict[str, Any] = {
            "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
            "encoding": "utf-8", "errors": "surrogateescape", "start_new_session": True,
            **popen_options}
        self._processes.append(subprocess.Popen(
            [*self.cluster.entrance(self.name, node), "env", "-C", str(self.dir / cwd),
             *variables, *words], **options))
        return self._processes[-1]

    def run(self, *command: object, status: Optional[int] = 0, input: Optional[str] = None,
            timeout: float = TIMEOUT, **start_options: Any) -> subprocess.CompletedProcess[str]:
        """Runs a command, which must exit with status unless that is None."""
        __tracebackhide__ = True
        process = self.start(*command, **start_options)
        stdout, stderr = process.communicate(input, timeout * PATIENCE)
        output = f"{stdout or ''}{stderr or ''}"
        self.transcript.append(f"{output[-1000:]}[exit {process.returncode}]")
        assert status in (None, process.returncode), (
            f"{command} exited with {process.returncode}, not {status}:\n{output[-4000:]}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def sh(self, text: str, **run_options: Any) -> subprocess.CompletedProcess[str]:
        __tracebackhide__ = True
        return self.run("bash", "-ec", textwrap.dedent(text), **run_options)

    def clustrix(self, *arguments: object, **run_options: Any) -> subprocess.CompletedProcess[str]:
        __tracebackhide__ = True
        return self.run("clustrix", *arguments, **run_options)

    def sbatch(self, *arguments: object, **run_options: Any) -> Job:
        """Runs sbatch with these arguments, adding none that the job could notice."""
        __tracebackhide__ = True
        done = self.run("sbatch", "--parsable", *arguments, **run_options)
        job = self.job(done.stdout.strip().split(";")[0])
        job.sbatch_stderr = done.stderr
        return job

    def submit(self, text: str, *options: object, **run_options: Any) -> Job:
        """Writes a script and submits it with `sbatch --clustrix OPTIONS`."""
        __tracebackhide__ = True
        script = self.script(text, f"job{len(self.jobs) or ''}.sh")
        return self.sbatch("--clustrix", *options, script, **run_options)

    def job(self, job_id: Union[int, str]) -> Job:
        """A job that was submitted in some other way."""
        self.jobs.append(Job(self, str(job_id).strip()))
        return self.jobs[-1]

    def end_processes(self) -> None:
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, 9)
                process.wait()
