"""The manuals and the completion keep up with the command and the library."""

import re
import subprocess

import pytest

from harness import PREFIX, SOURCE

CLUSTRIX = PREFIX / "bin/clustrix"
COMPLETION = PREFIX / "share/bash-completion/completions/clustrix"


def commands():
    found = re.findall(r"^  (\w+) ", subprocess.check_output([CLUSTRIX, "--help"], text=True), re.M)
    assert "submit" in found
    return found


def page(name):
    return (PREFIX / f"share/man/man{name[-1]}" / name).read_text().replace("\\-", "-")


@pytest.mark.parametrize("name", ["man1/clustrix.1", "man3/libclustrix.3"])
def test_a_page_formats_without_a_warning(name):
    done = subprocess.run(["groff", "-man", "-ww", "-z", "-Tutf8", PREFIX / "share/man" / name],
                          capture_output=True, text=True, check=True)
    assert done.stderr == ""


def test_every_command_and_option_is_in_the_manual():
    manual, guide = page("clustrix.1"), (SOURCE / "docs/command.md").read_text()
    for command in commands():
        assert re.search(rf'^\.B[IR]? "?{command}\b', manual, re.M) and f"`{command}" in guide
        usage = subprocess.check_output([CLUSTRIX, command, "--help"], text=True)
        assert [o for o in re.findall(r"^  (--[a-z-]+)", usage, re.M) if o not in manual] == []


def test_every_call_and_reason_is_in_the_manual():
    manual, guide = page("libclustrix.3"), (SOURCE / "docs/library.md").read_text()
    header = re.sub("typedef.*", "", (PREFIX / "include/clustrix.h").read_text())
    described = set(re.findall(r"\bclustrix_\w+", manual)) - {"clustrix_request", "clustrix_job"}
    assert set(re.findall(r"\b(clustrix_\w+)\(", header)) == described
    reasons = set(re.findall(r'\] = "([a-z_]+)"', (SOURCE / "lib/format/reason.c").read_text()))
    assert len(reasons) > 10
    assert [r for r in reasons - {"failed"} if f"`{r}`" not in guide or f" {r}" not in manual] == []


def test_completion(user):
    def complete(*words):
        return user.run("bash", "-c", f'. {COMPLETION}; COMP_WORDS=(clustrix "$@"); COMP_CWORD=$#; '
                        '_clustrix clustrix; echo "${COMPREPLY[@]}"', "-", *words).stdout.split()

    job = user.job(user.clustrix("submit", "-H", "--clustrix-dir=root", "--wrap=true").stdout)
    user.write("root/$(touch pwned)/submission", "")
    assert complete("") == commands()
    assert complete("-v", "sta") == ["status", "stage"]
    assert complete("wait", "--t") == ["--timeout"]
    assert {"--clustrix-warn", "--max-running", "--mem"} <= set(complete("map", "--"))
    assert {job.id, job.dir.name} <= set(complete("logs", ""))
    assert complete("checkpoint", "c") == ["commit"]
    assert not (user.dir / "pwned").exists()
