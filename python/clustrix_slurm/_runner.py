"""Runs on the node: loads a call, makes it, and leaves its value or its exception.

This file's bytecode goes with each job, so the node needs the package only if the function does.
Every job pays for what is imported at the top: all else is imported where it is needed.

A value is the line "clustrix_slurm 1 KIND PYTHON" and a pickle. The `data` of an error is the same
with the pickle compressed and in base64. PYTHON is "any" unless the pickle may hold bytecode.
"""

import os
import sys

try:  # The modules that wrap these two take longer to import than Python takes to start.
    from _blake2 import blake2b  # type: ignore[import]
    from _pickle import dumps, loads  # type: ignore[import]
except ImportError:
    from hashlib import blake2b
    from pickle import dumps, loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

MAGIC = "clustrix_slurm 1"
PYTHON = "%s-%d.%d" % (sys.implementation.name, *sys.version_info[:2])
PROTOCOL = 5
EXIT_AGAIN = 85
OWN_MODULES = ("clustrix_slurm_runner", "clustrix_slurm_chunk")
DATA_LIMIT = 60_000  # a record keeps 64 KiB of each field of an error
TEXT_LIMIT = 30_000  # characters; escaped, the fields must fit the 1 MiB of $CLUSTRIX_ERROR


def digest(data: bytes) -> str:
    return str(blake2b(data, digest_size=16).hexdigest())


def read_part(path: str, address: str) -> bytes:
    """`address` is OFFSET:SIZE:DIGEST."""
    offset, size, expected = address.split(":")
    with open(path, "rb") as file:
        file.seek(int(offset))
        part = file.read(int(size))
    if digest(part) != expected:
        raise ValueError(f"{path} has changed since it was submitted, and was not unpickled")
    return part


def pack(thing: object) -> "tuple[str, bytes]":
    """The Python that can read it, and its pickle."""
    try:
        return "any", dumps(thing, PROTOCOL)
    except Exception:
        pass
    import cloudpickle  # type: ignore[import]
    return PYTHON, cloudpickle.dumps(thing, PROTOCOL)


def publish(path: str, *parts: bytes) -> None:
    draft = f"{path}.{os.urandom(8).hex()}"
    with open(draft, "wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    os.rename(draft, path)


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<str() failed>"


def abridge(text: str) -> str:
    if len(text) > TEXT_LIMIT:
        text = f"{text[:TEXT_LIMIT // 2]}\n[...]\n{text[-TEXT_LIMIT // 2:]}"
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def if_sendable(thing: object, limit: float) -> object:
    """`thing` if it survives pickling in at most `limit` bytes, or else None."""
    try:
        pickled = pack(thing)[1]
        loads(pickled)
    except Exception:
        return None
    return thing if len(pickled) <= limit else None


def rebuild(form: "Any") -> BaseException:
    """An exception from one of its forms(). Parts are put together without calling __init__."""
    if isinstance(form, BaseException):
        return form
    kind, arguments, attributes = form
    builtin = next(base for base in kind.__mro__
                   if base.__module__ == "builtins" and issubclass(base, BaseException))
    error: BaseException = builtin.__new__(kind, *arguments)
    builtin.__init__(error, *arguments)
    vars(error).update(attributes)
    return error


def forms(error: BaseException) -> "Iterator[object]":
    """Ways to send an exception, the most faithful first.

    Many do not survive pickling: __init__ takes other arguments than it passes on, or they hold a
    socket, or megabytes of a command's output.
    """
    yield error
    for limit in float("inf"), 2000:
        attributes = {name: if_sendable(value, limit) for name, value in vars(error).items()}
        yield type(error), tuple(if_sendable(each, limit) for each in error.args), attributes
    yield type(error), (abridge(message_of(error)),), attributes


def exception_data(error: BaseException) -> str:
    from binascii import b2a_base64
    from zlib import compress
    for form in forms(error):
        try:
            python, pickled = pack(form)
            text = b2a_base64(compress(pickled), newline=False).decode()
            if len(text) > DATA_LIMIT:
                continue
            copy = rebuild(loads(pickled))
            if type(copy) is type(error) and is_alike(copy, error):
                return f"{MAGIC} exception {python}\n{text}"
        except Exception:
            continue
    return f"{MAGIC} exception any\n"


def is_alike(copy: BaseException, error: BaseException) -> bool:
    """Whether the two say the same, but for the addresses of objects."""
    import re
    said = [re.sub("0x[0-9a-f]+", "", text) for text in (str(copy), message_of(error))]
    return said[0] == said[1] or copy.args == (abridge(message_of(error)),)


def report(error: BaseException, message: str, data: str) -> int:
    import json
    import traceback
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") in OWN_MODULES:
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    fields = {"type": module + kind.__qualname__, "message": abridge(message),
              "traceback": abridge(text), "data": data}
    try:
        publish(os.environ["CLUSTRIX_ERROR"], json.dumps(fields).encode())
    finally:
        print(text, end="", file=sys.stderr)
    return 1


def report_exception(error: BaseException) -> int:
    return report(error, message_of(error), exception_data(error))


def report_unloadable(error: Exception) -> int:
    problem = f"{type(error).__name__}: {message_of(error)}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        problem = f"the module {error.name!r} is missing"
    node = os.environ.get("SLURMD_NODENAME")
    return report(error, f"{sys.executable} on node {node} cannot load the call: {problem}",
                  f"{MAGIC} environment any\n")


def marks() -> "list[str]":
    """Listed, because NFS may remember that a name was absent."""
    return os.listdir(os.path.dirname(os.environ["CLUSTRIX_RESULT"]))


def stop_was_seen() -> bool:
    """_inside.py makes the file."""
    return "python-stopped" in marks()


def is_interrupted() -> bool:
    """Whether the function, or a program of its, may have been told to stop early."""
    found = marks()
    return ("python-stopped" in found or "terminated" in found
            or ("warned" in found and "released" not in found))


def extend_path(before: "list[str]", after: "list[str]") -> None:
    if sys.path[:1] == [""]:  # the doing of python -c
        del sys.path[0]
    sys.path[:0] = [entry for entry in before if entry not in sys.path]
    sys.path += [entry for entry in after if entry not in sys.path]


def load_function(pickled: bytes) -> "Any":
    if b"cloudpickle.cloudpickle" in pickled:
        # A quarter of what this import costs is the collector's work, now and at exit. Nothing of
        # the user's exists yet, so no finalizer of theirs is lost by the freeze.
        import gc
        gc.disable()
        __import__("cloudpickle")
        gc.freeze()
        gc.enable()
    return loads(pickled)


def pack_value(value: object, settings: "dict[str, Any]") -> "tuple[str, bytes]":
    try:
        return pack(value)
    except Exception as error:
        raise TypeError(
            f"cannot pickle the value of {settings['name']}: {message_of(error)}") from error


def leave_value(value: object, kind: str, settings: "dict[str, Any]") -> None:
    python, pickled = pack_value(value, settings)
    publish(os.environ["CLUSTRIX_RESULT"], f"{MAGIC} {kind} {python}\n".encode(), pickled)


def listened_only() -> bool:
    """After a call: whether it asked if it should stop, and no warning has reached it."""
    inside = sys.modules.get("clustrix_slurm._inside")
    return bool(inside and inside.stop_listening())


def call_once(function: "Any", arguments: "Any", settings: "dict[str, Any]") -> int:
    process = os.getpid()
    value = function(*arguments[0], **arguments[1])
    if os.getpid() != process:  # a child that the function forked
        return 0
    if stop_was_seen():
        return EXIT_AGAIN
    leave_value(value, "value", settings)
    # A warning that came after the function last asked must not have the work done again.
    if settings["confirm"] and listened_only() and not stop_was_seen():
        open(os.environ["CLUSTRIX_DONE"], "ab").close()
    return 0


def load_chunk(files: str) -> "Any":
    """_chunk.py's bytecode goes only with the jobs that need it."""
    import marshal
    runner = type(sys)("runner")
    vars(runner).update(globals())
    names = {"__name__": "clustrix_slurm_chunk", "runner": runner}
    with open(files + "/chunk", "rb") as file:
        exec(marshal.loads(file.read()), names)
    prepare: "Any" = names["prepare"]
    prepare()
    return names["call_each"]


def main(files: str, shared: str, own: str) -> int:
    """`shared` is the address of what all tasks need, and `own` that of this one's arguments."""
    process = os.getpid()
    try:
        settings = loads(read_part(files + "/call", shared))
        call = call_once
        if settings["kind"] == "chunk":
            call = load_chunk(files)
        extend_path(*settings["path"])
        function = load_function(settings.pop("function"))
        arguments = loads(read_part(files + "/call", own))
    except Exception as error:
        return report_unloadable(error)
    try:
        return call(function, arguments, settings)
    except BaseException as error:
        if os.getpid() != process:  # a child that the function forked
            raise
        if isinstance(error, SystemExit):
            has_saved = error.code in (None, 0) and is_interrupted()
            if error.code == EXIT_AGAIN or has_saved or stop_was_seen():
                return EXIT_AGAIN
        return report_exception(error)


if __name__ == "clustrix_slurm_runner":
    files, *addresses = sys.argv[1:]
    del sys.argv[1:]
    # What was printed should be in the log even if the job is killed.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[attr-defined]
    sys.exit(main(files, *addresses))
