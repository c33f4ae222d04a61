"""Tests of the package are programs that a user runs. Their assertions count."""

import textwrap

import pytest
from harness import SOURCE

PRELUDE = """\
import concurrent.futures, os, signal, subprocess, sys, time
from pathlib import Path
from clustrix_slurm import *

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.1)

def raised(kind, function, *args, **kwargs):
    try:
        value = function(*args, **kwargs)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}, but the value {value!r}")

"""


class Python:
    def __init__(self, user):
        self.user = user
        self.programs = 0
        user.env["PYTHONPATH"] = str(SOURCE / "python")

    def _command(self, text):
        self.programs += 1
        path = self.user.write(f"main{self.programs}.py", PRELUDE + textwrap.dedent(text))
        return "/usr/bin/python3", "-u", "-W", "error", path

    def run(self, text, *arguments, **options):
        __tracebackhide__ = True
        return self.user.run(*self._command(text), *arguments, **options)

    def start(self, text, *arguments, **options):
        return self.user.start(*self._command(text), *arguments, **options)


@pytest.fixture
def python(user):
    return Python(user)


@pytest.fixture
def python_of():
    return Python
