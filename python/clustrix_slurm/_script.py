"""The batch script of a job: the user's setup, then Python."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence

from ._chunk import MORE
from ._runner import MAGIC

# Bytecode of another version crashes the interpreter, so this comes before any unpickling. It is
# written for every Python there is, 2 included.
_BOOTSTRAP = """
import marshal, os, sys
found = getattr(getattr(sys, "implementation", None), "name", "cpython")
found += " %d.%d" % tuple(sys.version_info[:2])
if found != "{wanted}":
    import json
    problem = "%s on node %s is %s, but the call was pickled by {wanted}" % (
        sys.executable, os.environ.get("SLURMD_NODENAME"), found)
    with open(os.environ["CLUSTRIX_ERROR"], "w") as file:
        json.dump(dict(type="PythonVersionError", message=problem,
                       data="{magic} environment any\\n"), file)
    sys.exit(problem)
with open(sys.argv[1] + "/runner", "rb") as file:
    code = marshal.loads(file.read())
exec(code, dict(__name__="clustrix_slurm_runner"))
"""

# Not `set -e`, under which many a site's profile and activation script stops halfway.
_SETUP_FAILED = """setup_failed() {
    printf 'clustrix_slurm: this setup line failed with status %s: %s\\n' "$1" "$2" >&2
    exit "$1"
}"""

_REQUIRE_VALUE = """[ -s "$CLUSTRIX_RESULT" ] && exit
echo 'clustrix_slurm: Python exited with status 0 before the function had returned' >&2
exit 1"""


def words_of(keyword: str, value: object) -> list[str]:
    """The value of setup= or python=, as a list."""
    if value is None:
        return []
    words = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if not all(isinstance(word, (str, os.PathLike)) for word in words):
        raise TypeError(f"{keyword}= takes a string or a list of strings, not {value!r}")
    return [os.fspath(word) for word in words]


def compose(setup: Sequence[str], python: Sequence[str], address: str, is_map: bool,
            is_chunk: bool) -> str:
    """The script takes the address of its arguments as $1."""
    wanted = "%s %d.%d" % (sys.implementation.name, *sys.version_info[:2])
    command = [*(python or [sys.executable]), "-c", _BOOTSTRAP.format(wanted=wanted, magic=MAGIC)]
    files = '"$CLUSTRIX_DIR/../files"' if is_map else '"$CLUSTRIX_DIR/files"'
    lines = ["#!/bin/bash" if setup else "#!/bin/sh", "clustrix_arguments=$1"]
    if setup:
        # A script that is sourced without arguments would see ours.
        lines += ["set --", _SETUP_FAILED]
    for line in map(shlex.quote, setup):
        lines.append(f"eval {line} || setup_failed $? {line}")
    run = f'{shlex.join(command)} {files} {address} "$clustrix_arguments" || exit'
    if is_chunk:
        run = f'while :; do\n{run}\n[ -e "$CLUSTRIX_RESULT{MORE}" ] || break\ndone'
    lines.append(run)
    return "\n".join([*lines, _REQUIRE_VALUE, ""])
