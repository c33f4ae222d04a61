"""Which scripts are fair: they run, they are deterministic, and they keep the documented contract.

Both the composer and the shrinker make scripts blindly, and keep those that pass here.
"""

from .parts import Block, Call, Script
from .timeline import Copy, Moment, moments, phases

# With these sinks the program writes its answer to a file by itself.
OWN_SINKS = ("own", "log", "tee log")


def _call_is_fair(call: Call, script: Script) -> bool:
    if script.stop_file and call.way == "periodic":
        return False
    if call.exits_85 and not call.takes_signal:
        return False
    # A stage cannot give back rows that never left it.
    return not call.driver_in_stage or (call.staged and call.driver not in ("", "capture"))


def _is_single(block: Block) -> bool:
    return len(block.calls) == 1 and not block.repeat


def _is_unfiltered(block: Block) -> bool:
    return not (block.framed or block.pipe or block.substitution)


def _sink_is_fair(block: Block) -> bool:
    if block.sink == "append":
        # A program that starts over may leave the rows of its interrupted run.
        return _is_unfiltered(block) and all(
            call.driver != "capture" and (call.staged or (call.saves and call.rows))
            for call in block.calls)
    if block.sink in ("header", "emptied") and block.pipe == "gzip":
        return False  # each attempt appends a part: the same contents, in other bytes
    if block.sink in OWN_SINKS:
        return _is_unfiltered(block) and (block.target != "result" or _is_single(block))
    return block.sink != "inherit" or (block.target == "file" and not block.background)


def _guard_is_fair(block: Block, script: Script) -> bool:
    if not block.guard:
        return True
    if block.sink in (*OWN_SINKS, "inherit"):
        return False
    if block.guard == "marker":
        return block.target != "result"  # which each attempt has anew
    if block.guard == "make" and (block.target != "file" or block.enclosure):
        return False
    if block.guard == "exit" and (block != script.blocks[-1] or len(phases(script)[-1]) > 1):
        return False
    if block.sink in ("rename", "scratch"):
        return True
    if (block.guard != "make" and block.sink == "truncate" and _is_single(block)
            and _is_unfiltered(block) and not block.calls[0].rows):
        return True
    # The guard takes half a file for a whole one. That can be seen only of a program that has
    # saved, and the job can then only be stopped.
    return all(call.saves and not call.staged for call in block.calls)


def _after_is_fair(block: Block, script: Script) -> bool:
    """Lines get their files back only in a watched shell, and where no stages run side by side."""
    return not block.after or (
        block.sink == "own" and block.repeat in ("", "loop") and block.enclosure != "make"
        and all(call.staged for call in block.calls)
        and not any(other.background for other in script.blocks))


def _may_seem_saved(block: Block, script: Script) -> bool:
    """Such a program runs to its end after the warning, and nothing says that it has finished."""
    return script.stop_file and any(
        not call.saves and (call.tasks == 2 or bool(block.guard)) for call in block.calls)


def _block_is_fair(block: Block, script: Script) -> bool:
    if not block.calls or not all(_call_is_fair(call, script) for call in block.calls):
        return False
    if _may_seem_saved(block, script):
        return False
    if block.repeat in ("xargs", "parallel") and len(block.calls) > 1:
        return False
    if block.repeat == "parallel" and (block.sink != "own" or script.redirected):
        return False
    if block.substitution and block.pipe == "gzip":  # a shell cannot hold its zero bytes
        return False
    # dash runs no EXIT trap while it reads a substitution, and under plain Slurm none at all.
    if block.substitution and script.shell == "dash" and script.trap == "lock":
        return False
    if block.substitution == "process" and script.shell != "bash":
        return False
    if block.background and block == script.blocks[-1]:
        return False
    if block.enclosure == "forward" and (
            script.stop_file or any(other.background for other in script.blocks)
            or not all(call.takes_signal for call in block.calls)):
        return False
    return (_sink_is_fair(block) and _guard_is_fair(block, script)
            and _after_is_fair(block, script))


def _may_be_skipped(copy: Copy, earlier: list[Moment], script: Script) -> bool:
    """A guard may take the half of a file that an earlier attempt has left for a whole one."""
    return any(block.guard and copy.call in block.calls and not copy.call.staged
               and any(other.call in block.calls for moment in earlier for other in moment)
               for block in script.blocks)


def _ends_attempt(moment: Moment, earlier: list[Moment], script: Script) -> bool:
    """A warning that nobody takes ends an attempt only if the job has checkpoints or stages."""
    sure = [copy for copy in moment if not _may_be_skipped(copy, earlier, script)]
    if script.stop_file or not sure or any(copy.call.saves or copy.call.staged for copy in sure):
        return True
    if any(copy.call.way not in ("never", "state") for other in earlier for copy in other):
        return True
    for phase in phases(script):
        copies = [copy for lane in phase for copy in lane]
        if any(copy in moment for copy in copies):
            break
        if any(copy.call.staged for copy in copies):
            return True
    return False


def blocks_are_fair(script: Script) -> bool:
    values = sum(block.target == "result" for block in script.blocks) + script.summary
    return (values <= 1 and all(_block_is_fair(block, script) for block in script.blocks)
            and any(call.saves for call in script.calls))


def is_fair(script: Script) -> bool:
    found = moments(script)
    return bool(found) and blocks_are_fair(script) and all(
        _ends_attempt(moment, found[:index], script) for index, moment in enumerate(found))
