"""For tests of the command and the library."""

import json
import shutil
import textwrap
import uuid
from pathlib import Path
from typing import Any

from .job import Job
from .user import User


def new_token() -> str:
    """Tests share a home, and so the names of jobs."""
    return f"t{uuid.uuid4().hex[:12]}"


def submit(user: User, text: str, *options: object, **run_options: Any) -> Job:
    """Writes a script, and submits it with `clustrix submit OPTIONS`."""
    __tracebackhide__ = True
    script = user.script(text, f"job{len(user.jobs) or ''}.sh")
    return user.job(user.clustrix("submit", *options, script.name, **run_options).stdout)


def status(user: User, job: object, **run_options: Any) -> Any:
    __tracebackhide__ = True
    return json.loads(user.clustrix("status", "--json", job, **run_options).stdout)


def directory(user: User, job: object) -> Path:
    __tracebackhide__ = True
    return Path(user.clustrix("path", job).stdout.rstrip("\n"))


def wrap_command(user: User, name: str, text: str) -> dict[str, str]:
    """An environment in which a script stands before a command, which it has as $real."""
    user.script(f"real={shutil.which(name)}\n{textwrap.dedent(text)}", f"bin/{name}")
    return {"PATH": f"{user.dir}/bin:{user.sh('echo $PATH').stdout.strip()}"}
