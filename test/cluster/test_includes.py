"""The check that keeps the source free of circles."""

import subprocess

import pytest

from harness import SOURCE

TREES = {
    "two headers": ({"lib/a/one.h": "a/two.h", "lib/a/two.h": "a/one.h"}, "a circle"),
    "through a source file": ({"lib/a/one.c": "a/two.h", "lib/a/one.h": "",
                               "lib/a/two.h": "a/one.h"}, "a circle"),
    "two directories": ({"lib/a/one.c": "b/one.h", "lib/b/one.h": "", "lib/b/two.c": "a/two.h",
                         "lib/a/two.h": ""}, "a circle"),
    "a private header": ({"lib/why/one.c": "follow/two.h", "lib/follow/two.h": "follow/job.h",
                          "lib/follow/job.h": ""}, "private to the library"),
    "a chain": ({"lib/a/one.c": "b/one.h", "lib/b/one.h": "b/two.h", "lib/b/two.h": ""}, ""),
}


@pytest.mark.parametrize("files, fault", TREES.values(), ids=TREES)
def test_the_includes_of_a_tree_are_judged(tmp_path, files, fault):
    for name, header in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n' if header else "")
    done = subprocess.run([SOURCE / "scripts/check-includes", tmp_path], capture_output=True,
                          text=True)
    assert done.returncode == bool(fault) and fault in done.stderr
