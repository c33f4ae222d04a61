"""libclustrix in C programs: the examples, and the scenarios of test/programs/host.c."""

import os
import re
import shlex
import subprocess

import pytest

from harness import LIBRARY, PREFIX, SOURCE, program, wait_until
from harness.client import new_token, submit, wrap_command
from harness.stage import SANITIZER


def host():
    return program("host", "-lclustrix", "-pthread")


def example(user, name):
    user.sh(f"{SANITIZER or 'cc'} -Wall -Wextra -Werror {SOURCE}/examples/library/{name}.c "
            f"$(pkg-config --cflags --libs clustrix) -o {name}")
    return f"./{name}"


@pytest.mark.parametrize("scenario", ["reaping", "ignoring", "closed_streams", "payload", "cleanup",
                                      "record_of_a_failure", "tasks_one_by_one"])
def test_a_host(user, scenario):
    user.write("source", "file")
    user.mkdir("elsewhere")
    done = user.run(host(), scenario, env={"HOST": str(host())})
    assert done.stdout + done.stderr == ""


def test_a_token_is_refused_for_other_files(user):
    user.write("files.c", """
        #include <clustrix.h>
        #include <stdio.h>
        #include <string.h>
        int main(int argc, char **argv)
        {
            struct clustrix *context = clustrix_context_new();
            struct clustrix_request *request = clustrix_request_new(context);
            struct clustrix_job *job = NULL;
            clustrix_request_set_program(request, "true");
            clustrix_request_set_token(request, argv[1]);
            clustrix_request_add_bytes(request, "bytes", argv[2], strlen(argv[2]));
            clustrix_request_add_file(request, "copy", "source");
            int code = clustrix_submit(request, &job);
            puts(code ? clustrix_message(context) : clustrix_job_id(job));
            clustrix_job_free(job);
            clustrix_request_free(request);
            clustrix_context_free(context);
            return code;
        }
    """)
    user.sh(f"{SANITIZER or 'cc'} files.c $(pkg-config --cflags --libs clustrix) -o files")
    token = new_token()
    user.write("source", "one")
    assert user.run("./files", token, "a").stdout == user.run("./files", token, "a").stdout
    assert "other files" in user.run("./files", token, "b", status=2).stdout
    user.write("source", "two")
    assert "other files" in user.run("./files", token, "a", status=2).stdout


def test_polling_does_not_wait_for_slurm(user):
    env = wrap_command(user, "squeue", """
        touch asked; until [ -e answer ]; do sleep 0.1; done
        exec "$real" "$@"
    """)
    user.run(host(), "never_blocks", env=env, timeout=50)


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_a_program_with_no_signal_handler_learns_of_the_stop(user, launcher):
    user.env["LSAN_OPTIONS"] = "detect_leaks=0"  # the check cannot run in a process that is traced
    job = submit(user, f"{launcher} {host()} listen_for_stop; echo next >>runs")
    for attempt in 1, 2:
        job.wait_for_log("listening", attempt).cancel("-b", "-s", "USR1")
    user.clustrix("wait", job)
    assert user.clustrix("result", job).stdout == f"ckpt.{job}.r0.1"
    assert job.result["attempt"] == 1 and user.read("runs") == "next\n"


def test_threads_are_clean_under_thread_sanitizer(user):
    parts = ".", "base", "format", "slurm", "submit", "follow", "manage", "inside"
    sources = [path for part in parts for path in SOURCE.glob(f"lib/{part}/*.c")]
    libraries = subprocess.check_output("pkg-config --cflags --libs libsodium libcjson".split())
    subprocess.run(
        ["cc", "-fsanitize=thread", "-g", "-std=c11", "-D_GNU_SOURCE", '-DPACKAGE_VERSION=""',
         f'-DCX_CONFIG_DIR="{PREFIX}/etc/clustrix"', f"-I{SOURCE}/lib", *sources,
         SOURCE / "test/programs/host.c", *libraries.split(), "-o", user.dir / "host"], check=True)
    # Enough tasks for the library to verify them in threads of its own.
    token = user.clustrix("map", "-", "--mem=10", "--wrap=true", input="x\n" * 70).stdout.strip()
    # Without address randomisation, which on new kernels leaves the sanitizer no room.
    done = user.run("setarch", "-R", "./host", "threads", env={"MAP": token})
    assert done.stderr == ""


def test_the_example_that_submits_and_verifies(user):
    binary = example(user, "submit")
    user.script('echo 42 >"$CLUSTRIX_RESULT"')
    assert user.run(binary, "job.sh", "--time=5").stdout == "42\n"
    user.script("exit 3")
    assert "failed" in user.run(binary, "job.sh", status=1).stderr


def test_the_example_that_resumes(user):
    binary = example(user, "resumable")
    job = submit(user, f"""
        [ "$CLUSTRIX_RESUME" ] || exec nice {binary} 1000000000000000
        next=$(od -An -N8 -tu8 "$CLUSTRIX_RESUME")
        echo $((next + 1000)) >last
        {binary} $((next + 1000))
    """)
    job.wait_for_state("RUNNING").wait_until(lambda: list(job.dir.glob("attempts/0/start.json")))
    job.cancel("-b", "-s", "USR1")
    user.clustrix("wait", job)
    last = int(user.read("last"))
    assert int(user.clustrix("result", job).stdout) == last * (last + 1) // 2 % 2**64


def test_the_example_engine_survives_its_own_crash_and_a_failing_step(user):
    def step(name, body):
        user.script(f'echo {name} >>runs.log; {body}\n'
                    f'printf "{name}(%s)" "$*" >"$CLUSTRIX_RESULT"', name)

    step("a", "true")
    step("b", "until [ -e go ]; do sleep 0.2; done")
    step("c", "[ -e go ] || { until [ -e go ]; do sleep 0.2; done; exit 1; }")
    step("d", "true")
    command = [example(user, "engine"), new_token(), "a", "b:a", "c:a", "d:b,c"]
    engine = user.start(*command)
    wait_until(lambda: sorted(user.read("runs.log").split()) == ["a", "b", "c"])
    os.killpg(engine.pid, 9)
    engine.communicate()
    user.write("go", "")
    done = user.run(*command)
    assert done.stdout.splitlines()[-1] == "d: d(b(a()) c(a()))" and "retrying c" in done.stderr
    assert sorted(user.read("runs.log").split()) == ["a", "b", "c", "c", "d"]


def declared():
    header = (PREFIX / "include/clustrix.h").read_text()
    header = re.sub(r"/\*.*?\*/|typedef.*?;", "", header, flags=re.S)
    return set(re.findall(r"\b(clustrix_\w+)\(", header))


def symbols(*options):
    lines = subprocess.check_output(["nm", "-D", *options, LIBRARY], text=True).splitlines()
    return {line.split()[-1] for line in lines}


def test_the_library_exports_the_header_and_nothing_else():
    exported = symbols("--defined-only") - {"CLUSTRIX_1"}
    assert exported == {f"{name}@@CLUSTRIX_1" for name in declared()}


def test_the_library_neither_prints_nor_exits_nor_changes_its_host():
    used = {name.partition("@")[0] for name in symbols("--undefined-only")}
    assert "posix_spawn" in used
    assert not used & {"exit", "abort", "stdout", "stderr", "printf", "puts", "perror", "setenv",
                       "putenv", "unsetenv", "signal", "system", "popen", "umask", "setlocale",
                       "strtok", "getpwuid", "localtime"}


@pytest.mark.parametrize("compiler", ["c++ -x c++ -std=c++11", "cc -x c -std=c99"])
def test_the_header_compiles_and_links(compiler, tmp_path):
    subprocess.run(
        [*shlex.split(compiler), "-Wall", "-Wextra", "-pedantic", "-Werror", "-Wshadow",
         f"-I{PREFIX}/include", "-", f"-L{PREFIX}/lib", "-lclustrix", "-o", tmp_path / "out",
         "-Wl,--allow-shlib-undefined"],
        input=b"#include <clustrix.h>\nint main(void) { return !clustrix_version(); }\n",
        check=True)


def test_the_command_finds_the_library_in_a_prefix_that_was_moved(user):
    user.sh(f"mkdir moved; cp -a {PREFIX}/bin {PREFIX}/lib moved")
    assert f"{user.dir}/moved/" in user.sh("env -u LD_LIBRARY_PATH ldd moved/bin/clustrix").stdout
