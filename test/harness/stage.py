"""What scripts/test has set up. Every user of every cluster can read it, at the same path."""

import fcntl
import os
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

if "CLUSTRIX_TEST_STAGE" not in os.environ:
    raise ImportError("run the tests through scripts/test, which builds what they need")

STAGE = Path(os.environ["CLUSTRIX_TEST_STAGE"])
PREFIX = STAGE / "prefix"
PLUGIN = PREFIX / "lib/slurm/spank_clustrix.so"
LIBRARY = PREFIX / "lib/libclustrix.so"
SOURCE = STAGE / "source"
PROGRAMS = SOURCE / "test/programs"
# Under scripts/test --sanitize, the compiler command for programs that link libclustrix.
SANITIZER = os.environ.get("CLUSTRIX_TEST_SANITIZER", "")


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Keeps other workers from making or changing path meanwhile."""
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def program(name: str, *flags: str) -> Path:
    """The path of test/programs/NAME, or else of NAME.c compiled with flags such as -lclustrix."""
    if (PROGRAMS / name).exists():
        return PROGRAMS / name
    binary = STAGE / "programs" / name
    binary.parent.mkdir(parents=True, exist_ok=True)
    compiler = shlex.split(SANITIZER) if SANITIZER and "-lclustrix" in flags else ["cc"]
    with exclusively(binary):
        if not binary.exists():
            subprocess.run(
                [*compiler, "-std=c11", "-D_GNU_SOURCE", "-g", "-Wall", "-Wextra", "-Werror",
                 f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib",
                 "-o", str(binary), str(PROGRAMS / f"{name}.c"), *flags], check=True)
    return binary


def spank_plugin(name: str) -> Path:
    """The same for a plugin of Slurm."""
    return program(name, "-shared", "-fPIC")
