"""From a script's parts to its text, the files beside it, and its options for sbatch."""

import shlex
import textwrap

from .parts import Block, Call, Script
from .rules import OWN_SINKS
from .timeline import moments, phases

MAIN = "job.sh"
WAYS = {
    "file": "series {k}",
    "directory": "series {k} --directory",
    "commit": "series {k} --commit",
    "rename": "series {k} --rename",
    "periodic": "series {k} --periodic",
    "arguments": 'series_bare {k} --save-to "$CLUSTRIX_CHECKPOINT" '
                 '${{CLUSTRIX_RESUME:+--resume "$CLUSTRIX_RESUME"}}',
    "state": "series_bare {k} --state {k}.state",
    "never": "series_bare {k} --never",
}
DRIVERS = {"": "", "python": "python3 -S drive.py", "capture": "python3 -S capture.py",
           "wrapper": "sh wrap.sh", "xargs": "xargs -a /dev/null", "timeout": "timeout 1h"}
DRIVER_FILES = {
    "python": {"drive.py": "import subprocess, sys\nsubprocess.run(sys.argv[1:], check=True)\n"},
    "capture": {"capture.py": "import subprocess, sys\n"
                              "sys.stdout.buffer.write(subprocess.check_output(sys.argv[1:]))\n"},
    "wrapper": {"wrap.sh": '"$@" || exit\necho wrapped >&2\n'},
}
# What stands for the turn in a repeated call, and the lines around the calls.
REPEATS = {
    "": ("", "{calls}"),
    "loop": ("$i", "for i in 1 2; do {calls}; done"),
    "function": ("$1", "turn{n}() {{ {calls}; }}; turn{n} 1; turn{n} 2"),
    "xargs": ("@", "seq 2 | xargs -I@ {calls}"),
    "parallel": ("@", "seq 2 | xargs -P2 -I@ {calls}"),
}
AFTERS = {
    "": "",
    "move": "; mv shared{n} data{n}.{k}",
    "copy": "; cp shared{n} data{n}.{k}; rm shared{n}",
    "collect": "; cat shared{n} >>data{n}; rm shared{n}",
    "edit": "; sed -i s/^/x/ shared{n}; mv shared{n} data{n}.{k}",
    "note": '; echo "{k} $(tail -n 1 shared{n})" >>data{n}; rm shared{n}',
    "footer": "; echo end >>shared{n}; mv shared{n} data{n}.{k}",
}
PIPES = {
    "": "{body}",
    "cat": "{body} | cat",
    "tee": "{body} | tee copy{n}",
    "sort": "{body} | sort -r",
    "gzip": "{body} | gzip -n",
    "number": "{body} | awk '{{ print NR, $0 }}'",
    "total": "{body} | awk '{{ total += $3 }} END {{ print total }}'",
    "read": '{body} | while read -r row; do echo "row $row"; done',
}
# The lines that come first, and the command whose output goes to the sink.
SUBSTITUTIONS = {
    "": ("", "{body}"),
    "variable": ("text=$({body})\n", 'echo "$text"'),
    "word": ("", 'echo "got $({body})"'),
    "process": ("", "cat <({body})"),
}
SINKS = {
    "truncate": "{body} >{file}",
    "append": "{body} >>{file}",
    "header": "echo header >{file}\n{body} >>{file}",
    "emptied": ": >{file}\n{body} >>{file}",
    "apart": "{body} >{file} 2>errors{n}.log",
    "descriptor": "exec 3>{file}\n{body} >&3\nexec 3>&-",
    "rename": "{body} >draft{n} && mv draft{n} {file}",
    "scratch": 'draft=$(mktemp)\n{body} >"$draft"\ncp "$draft" {file}\nrm "$draft"',
    "inherit": "{body}",
    "own": "{body}",
    "log": "{body} >run{n}.log 2>&1",
    "tee log": "{body} 2>&1 | tee run{n}.log >&2",
}
TARGETS = {"file": "data{n}", "out": '"$CLUSTRIX_OUT/data{n}"', "result": '"$CLUSTRIX_RESULT"'}
ENCLOSURES = {
    "": "{body}",
    "function": "part{n}() {{\n{indented}\n}}\npart{n}",
    "subshell": "(\n{indented}\n)",
    "if": "if\n{indented}\nthen echo good >status{n}; else echo bad >status{n}; fi",
    "script": "{shell} part{n}.sh",
    "make": "make -s -f part{n}.mk",
    "forward": "trap 'kill -USR1 $pid' USR1\n{group} &\npid=$!\nwait $pid\ntrap - USR1",
}
GUARDS = {
    "": "{body}",
    "size": "[ -s {file} ] || {group}",
    "marker": "if [ ! -e made{n} ]; then\n{indented}\n    touch made{n}\nfi",
    "exit": "[ -s {file} ] && exit 0\n{body}",
    "make": "make -s -f part{n}.mk",
}
TRAPS = {
    "": "",
    "copy": "trap 'cat data* >copied 2>/dev/null || true' EXIT",
    "lock": "mkdir lock || exit 0\ntrap 'rmdir lock' EXIT",
    "term": "trap 'echo ended >&2; exit 143' TERM",
}
SUMMARY = 'cat data* "$CLUSTRIX_OUT"/* 2>/dev/null | cksum >"$CLUSTRIX_RESULT" || true'


def _srun(call: Call, script: Script) -> str:
    if not call.tasks:
        return ""
    overlaps = any(len(phase) > 1 for phase in phases(script))
    one_node = call.tasks == 1 and "--nodes=2" in options(script)
    return f"srun -n{call.tasks}" + " -N1" * one_node + " --overlap" * overlaps


def _call(call: Call, block: Block, script: Script) -> str:
    k = f"{call.number}{REPEATS[block.repeat][0]}"
    stage = f"clustrix stage s{k} --" * call.staged
    driver = DRIVERS[call.driver]
    keeps_state = call.way == "state" and block.sink == "append" and not call.staged
    out = TARGETS[block.target].format(n=f"{block.number}.{k}")
    if block.after:
        out = f"shared{block.number}"
    words = [*((stage, driver) if call.driver_in_stage else (driver, stage)), _srun(call, script),
             WAYS[call.way].format(k=k), "--keep-state" * keeps_state, "--rows" * call.rows,
             "--exit-85" * call.exits_85, "--stop-file" * script.stop_file,
             f"--out {out}" * (block.sink in OWN_SINKS)]
    return " ".join(filter(None, words)) + AFTERS[block.after].format(n=block.number, k=k)


def _fill(template: str, body: str, block: Block, script: Script) -> str:
    indented = textwrap.indent(body, "    ")
    group = f"{{\n{indented}\n}}" if "\n" in body or "&&" in body else body
    return template.format(body=body, indented=indented, group=group, n=block.number,
                           file=TARGETS[block.target].format(n=block.number), shell=script.shell)


def _commands(block: Block, script: Script) -> str:
    """From the calls to the sink."""
    calls = "; ".join(_call(call, block, script) for call in block.calls)
    body = REPEATS[block.repeat][1].format(calls=calls, n=block.number)
    if block.framed:
        body = f"{{ echo begin; {body}; echo end; }}"
    elif block.repeat == "function" or (len(block.calls) > 1 and not block.repeat):
        body = f"{{ {body}; }}"
    body = _fill(PIPES[block.pipe], body, block, script)
    first, body = (_fill(part, body, block, script) for part in SUBSTITUTIONS[block.substitution])
    return first + _fill(SINKS[block.sink], body, block, script)


def _block(block: Block, script: Script) -> str:
    body = _fill(ENCLOSURES[block.enclosure], _commands(block, script), block, script)
    body = _fill(GUARDS[block.guard], body, block, script)
    return _fill("{group} &", body, block, script) if block.background else body


def _main(script: Script) -> str:
    strict = "set -euo pipefail" if script.shell == "bash" else "set -eu"
    lines = [f"#!/bin/{script.shell}", strict * script.strict, TRAPS[script.trap],
             "exec >everything" * script.redirected, "echo start" * script.redirected]
    must_wait = False
    for block in script.blocks:
        lines += [_block(block, script), "wait" * (must_wait and not block.background)]
        must_wait = block.background
    lines += ["echo finish" * script.redirected, SUMMARY * script.summary]
    return "".join(f"{line}\n" for line in lines if line)


def files(script: Script) -> dict[str, str]:
    """What is in the job's directory at the start, by name."""
    found = {MAIN: _main(script)}
    for call in script.calls:
        found.update(DRIVER_FILES.get(call.driver, {}))
    for block in script.blocks:
        commands = _commands(block, script)
        if block.enclosure == "script":
            found[f"part{block.number}.sh"] = f"{commands}\n"
        if "make" in (block.enclosure, block.guard):
            goal = f"data{block.number}" if block.guard == "make" else "all"
            recipe = commands.replace("$", "$$").replace("\n", "; ")
            found[f"part{block.number}.mk"] = f"SHELL = /bin/{script.shell}\n{goal}:\n\t{recipe}\n"
    return found


def options(script: Script) -> list[str]:
    has_two_tasks = any(call.tasks == 2 for call in script.calls)
    has_state = any(call.way == "state" for call in script.calls)
    words = ["--clustrix", "--ntasks=2" * has_two_tasks,
             "--nodes=2" * (has_two_tasks and script.two_nodes),
             "--clustrix-signal=file" * script.stop_file,
             "--clustrix-checkpoint=*.state" * (has_state and script.declares_state)]
    return [word for word in words if word]


def listing(script: Script) -> str:
    """All that it takes to run the script again by hand."""
    text = f"# sbatch {shlex.join(options(script))} {MAIN}\n"
    for attempt, moment in enumerate(moments(script)):
        places = " and ".join(f"series {copy.number} has {terms} terms"
                              for copy, terms in moment.items())
        text += f"# Attempt {attempt} is warned when {places}.\n"
    for name, content in files(script).items():
        text += content if name == MAIN else f"# --- {name}\n{content}"
    return text
