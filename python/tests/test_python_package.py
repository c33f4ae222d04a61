"""The wheel, its types, and what needs no cluster."""

import re
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from harness import SOURCE

sys.path.insert(0, str(SOURCE / "python"))
from clustrix_slurm import __version__, _library, _options  # noqa: E402


def test_a_wheel_works_in_a_fresh_virtual_environment(user):
    user.write("use/main.py", """
import sys, clustrix_slurm
from clustrix_slurm import cluster, stop_requested

@cluster(time=5)
def where():
    return sys.prefix, clustrix_slurm.__file__, stop_requested()

print(*where())
""")
    # Debian's cloudpickle stands in for the one that pip would download.
    user.sh(f"""
        cp -r {SOURCE}/python source
        python3 -m build --no-isolation --outdir dist source
        rm -r source
        python3 -m venv --without-pip env
        cp -r /usr/lib/python3/dist-packages/cloudpickle* env/lib/python3*/site-packages
        python3 -m pip --python env/bin/python install --no-index --no-cache-dir dist/*.whl
        test -e env/lib/python3*/site-packages/clustrix_slurm/py.typed
    """)
    prefix, module, stopped = user.run("../env/bin/python", "main.py", cwd="use").stdout.split()
    assert Path(prefix).resolve() == user.dir / "env" and stopped == "False"
    assert Path(module).resolve().is_relative_to(user.dir / "env")


def test_the_version_is_the_library_s():
    assert f"AC_INIT([clustrix], [{__version__}])" in (SOURCE / "configure.ac").read_text()


def test_every_call_is_declared_as_in_the_header():
    header = re.sub(r"/\*.*?\*/", "", (SOURCE / "lib/clustrix.h").read_text(), flags=re.S)

    def width(declaration):
        return "pointer" if "*" in declaration else declaration.split()[0]

    names = {None: "void", _library.c_int: "int", _library.c_uint: "unsigned",
             _library.c_int64: "int64_t", _library.c_size_t: "size_t"}
    for name, types in _library._SIGNATURES.items():
        result, arguments = re.search(rf"^(\w.*)clustrix_{name}\(([^)]*)\);", header, re.M).groups()
        declared = [result] + ([] if arguments == "void" else arguments.split(","))
        assert [names.get(each, "pointer") for each in types] == list(map(width, declared)), name


@pytest.mark.parametrize("keywords, words", [
    (dict(time=30, mem="8G", cpus_per_task=4), ["--time=30", "--mem=8G", "--cpus-per-task=4"]),
    (dict(time="1-00:00"), ["--time=1-00:00"]),
    (dict(time=1.5), ["--time=1:30"]),
    (dict(time=timedelta(days=2), clustrix_warn=timedelta(minutes=5)),
     ["--time=2880", "--clustrix-warn=300s"]),
    (dict(exclusive=True, hold=False, qos=None, nice=0), ["--exclusive", "--nice=0"]),
    (dict(requeue=False), ["--no-requeue"]),
    (dict(partition=["a", "b"], exclude=[]), ["--partition=a,b"]),
    (dict(clustrix_output=[Path("a"), "b"]), ["--clustrix-output=a", "--clustrix-output=b"]),
])
def test_keywords_become_options(keywords, words):
    assert _options.sbatch_words(keywords) == words


def test_an_executor_s_keywords_win_over_the_function_s():
    assert _options.merge(dict(time=30, mem="8G", qos="a"), dict(time=5, mem_per_cpu=9, qos=None)) \
        == dict(time=5, mem_per_cpu=9, qos="a")
