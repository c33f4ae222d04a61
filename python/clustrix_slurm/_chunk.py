"""Runs on the node: makes the calls of a chunk, each with checkpoints of its own.

Like _runner.py, it goes with the job as bytecode, and needs neither the package nor libclustrix.

The values of finished calls are kept in stages/, where they count as progress. Each process appends
to a file of its own there: for each call the line "INDEX SIZE DIGEST", and then a pickle.
"""

import os
import signal
import sys
import time
from pickle import loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
if TYPE_CHECKING or __name__ != "clustrix_slurm_chunk":  # on the node, the runner provides it
    from . import _runner as runner

JOURNAL = "+calls."  # no stage's name starts like this
MORE = ".more"  # after $CLUSTRIX_RESULT: a file that has the script start Python again
WARNINGS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM, signal.SIGINT, signal.SIGHUP,
            signal.SIGQUIT, signal.SIGXCPU)
TERM_SECONDS = 6  # the shepherd asks the controller what a TERM means before it sets a mark


def names_in(directory: str) -> "list[str]":
    try:
        return os.listdir(directory)
    except FileNotFoundError:
        return []


def read_journal(path: str, values: "dict[int, object]") -> None:
    """An attempt may have died while it wrote. A call whose value is not here is made again."""
    with open(path, "rb") as file:
        for line in file:
            words = line.split()
            if len(words) != 3 or not (words[0] + words[1]).isdigit():
                return
            pickled = file.read(min(int(words[1]), os.fstat(file.fileno()).st_size))
            if runner.digest(pickled).encode() != words[2]:
                return
            try:
                values[int(words[0])] = loads(pickled)
            except Exception:
                continue


class Journal:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.path = f"{directory}/{JOURNAL}{os.urandom(8).hex()}"
        self.exists = False

    def read(self) -> "dict[int, object]":
        values: "dict[int, object]" = {}
        for name in sorted(names_in(self.directory)):
            if name.startswith(JOURNAL):
                read_journal(f"{self.directory}/{name}", values)
        return values

    def add(self, index: int, pickled: bytes) -> None:
        if not self.exists:
            os.makedirs(self.directory, 0o700, exist_ok=True)
            self.exists = True
        with open(self.path, "ab") as file:
            file.write(f"{index} {len(pickled)} {runner.digest(pickled)}\n".encode())
            file.write(pickled)


def parse_checkpoint(name: str) -> "tuple[str, int, int, float] | None":
    """The owner, job, attempt and number in OWNER.ckpt.JOB.rATTEMPT[.NUMBER]."""
    owner, _, rest = name.rpartition(".ckpt.")
    job, _, rest = rest.partition(".r")
    attempt, dot, number = rest.partition(".")
    numbers = [job, attempt, number] if dot else [job, attempt]
    if not owner or not all(each.isascii() and each.isdigit() for each in numbers):
        return None
    return owner, int(job), int(attempt), int(number) if dot else float("inf")


def is_hollow(path: str) -> bool:
    if os.path.isdir(path):
        return not any(files for _, _, files in os.walk(path))
    return not os.path.exists(path)


def newest_checkpoints(directory: str, own_job: int) -> "dict[str, str]":
    """Each owner's newest whole one, by the rules of lib/format/checkpoint.c."""
    holders: "dict[int, tuple[float, str]]" = {}  # a job's turn, and where its attempts are
    for name in names_in(f"{directory}/retried"):
        turn, _, retried_job = name.partition(".")
        if turn.isdigit() and retried_job.isdigit():
            holders[int(retried_job)] = int(turn), f"{directory}/retried/{name}"
    holders[own_job] = float("inf"), directory
    whole = []
    for name in names_in(f"{directory}/checkpoints"):
        parsed = parse_checkpoint(name)
        if parsed is None:
            continue
        owner, job, attempt, number = parsed
        generation, holder = holders.get(job, (0, ""))
        path = f"{directory}/checkpoints/{name}"
        in_order = holder and "orderly" in names_in(f"{holder}/attempts/{attempt}")
        if (number < float("inf") or in_order) and not is_hollow(path):
            whole.append((generation, job, attempt, number, owner, path))
    return {owner: path for *_, owner, path in sorted(whole)}


def changed_at(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except FileNotFoundError:
        return 0


class TermWatch:
    """Slurm may give its TERM to every process at once, so that a call's own handler has it before
    any mark tells of it. Python writes the number of each signal that it handles to this pipe."""

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))

    def begin(self) -> None:
        earlier = signal.set_wakeup_fd(self.writer, warn_on_full_buffer=False)
        if earlier not in (-1, self.writer):  # an event loop's, which needs it
            signal.set_wakeup_fd(earlier)

    def has_interrupted(self) -> bool:
        """Whether the call has handled a TERM that was not just its own affair."""
        try:
            if signal.SIGTERM not in os.read(self.reader, 65536):
                return False
        except BlockingIOError:
            return False
        deadline = time.monotonic() + TERM_SECONDS
        while not runner.is_interrupted() and time.monotonic() < deadline:
            time.sleep(0.05)
        return runner.is_interrupted()


class Chunk:
    def __init__(self, settings: "dict[str, Any]") -> None:
        self.settings = settings
        self.process = os.getpid()
        self.directory = os.environ["CLUSTRIX_DIR"]
        self.result = os.environ["CLUSTRIX_RESULT"]
        self.done = os.environ["CLUSTRIX_DONE"]
        self.done_before = 0
        self.name = os.path.basename(os.environ["CLUSTRIX_CHECKPOINT"])
        self.resumable = newest_checkpoints(self.directory, int(self.name.split(".")[-2]))
        self.handlers = {number: signal.getsignal(number) for number in WARNINGS}
        self.term = TermWatch()

    def begin(self, index: int) -> bool:
        """Sets the call's variables, and returns whether it resumes."""
        owner = f"python-call-{index}"
        os.environ["CLUSTRIX_CHECKPOINT"] = f"{self.directory}/checkpoints/{owner}.{self.name}"
        os.environ.pop("CLUSTRIX_RESUME", None)
        if owner in self.resumable:
            os.environ["CLUSTRIX_RESUME"] = self.resumable[owner]
        if self.settings["needs_done"]:
            os.environ["CLUSTRIX_DONE"] = f"{self.result}.done.{index}"
            self.done_before = changed_at(self.done)
        inside = sys.modules.get("clustrix_slurm._inside")
        if inside:
            inside.listen_anew()
        self.term.begin()
        return owner in self.resumable

    def has_finished(self) -> bool:
        """Whether what the call has just returned is its final value."""
        listened_only = runner.listened_only() and self.settings["confirm"]
        if self.term.has_interrupted():
            listened_only = False
        if self.settings["needs_done"]:
            claimed = (os.path.exists(os.environ["CLUSTRIX_DONE"])
                       or changed_at(self.done) > self.done_before)
            return claimed and not runner.stop_was_seen()
        if not runner.is_interrupted():
            return True
        found = runner.marks()
        if "python-stopped" in found or "terminated" in found:
            return False
        warned = os.path.join(os.path.dirname(self.result), "warned")
        return listened_only or changed_at(self.done) > changed_at(warned)

    def end(self) -> None:
        """A handler that stayed would save this call's state as the next one's."""
        for number, handler in self.handlers.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)

    def confirm(self) -> None:
        """All calls have finished, so a warning that has come must not cost another attempt."""
        if not os.path.isdir(self.done):
            open(self.done, "ab").close()


def prepare() -> None:
    """Before the function and its modules are loaded."""
    os.environ.pop("CLUSTRIX_RESUME", None)  # it is no call's
    if os.path.exists(os.environ["CLUSTRIX_RESULT"] + MORE):
        os.unlink(os.environ["CLUSTRIX_RESULT"] + MORE)


def call_each(function: "Any", arguments: "Any", settings: "dict[str, Any]") -> int:
    """Returns the process's exit status."""
    chunk = Chunk(settings)
    journal = Journal(f"{chunk.directory}/stages")
    values = journal.read()
    has_resumed = False
    for index, each in enumerate(arguments):
        if index in values:
            continue
        if runner.is_interrupted():  # an attempt has one warning, which this call would miss
            return runner.EXIT_AGAIN
        if has_resumed:
            # A worker or a module may still have the last call's $CLUSTRIX_RESUME.
            runner.publish(chunk.result + MORE)
            return 0
        has_resumed = chunk.begin(index)
        value = function(*each)
        if os.getpid() != chunk.process:  # a child that the function forked
            return 0
        if not chunk.has_finished():
            return runner.EXIT_AGAIN
        chunk.end()
        journal.add(index, runner.pack_value(value, settings)[1])
        values[index] = value
    runner.leave_value([values[index] for index in range(len(arguments))], "values", settings)
    chunk.confirm()
    return 0
