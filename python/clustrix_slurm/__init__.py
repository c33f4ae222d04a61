"""Call a function on a Slurm cluster, and get its verified value or its own exception."""

from importlib import import_module as _import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._decorator import ClusterFunction, cluster
    from ._errors import Error, JobError, RemoteError, RemoteTraceback, SubmitError, UntrustedError
    from ._executor import Executor, attach
    from ._future import Future
    from ._inside import checkpoint, resume_path, stop_requested

__version__ = "0.1.0"

__all__ = [
    "ClusterFunction", "Error", "Executor", "Future", "JobError", "RemoteError", "RemoteTraceback",
    "SubmitError", "UntrustedError", "attach", "checkpoint", "cluster", "resume_path",
    "stop_requested",
]

# Every job imports its function's module, and so this one. Names are loaded on first use, so that
# a job does not pay for the code that submits it.
_MODULES = {
    "_decorator": ("ClusterFunction", "cluster"),
    "_errors": ("Error", "JobError", "RemoteError", "RemoteTraceback", "SubmitError",
                "UntrustedError"),
    "_executor": ("Executor", "attach"),
    "_future": ("Future",),
    "_inside": ("checkpoint", "resume_path", "stop_requested"),
}

if not TYPE_CHECKING:
    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(_import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> "list[str]":
        return [*__all__, "__version__"]
