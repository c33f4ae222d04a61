"""@cluster: a function that runs on the cluster whenever it is called."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    from ._future import Future
    P = ParamSpec("P")
else:
    P = TypeVar("P")  # Python 3.9 has no ParamSpec
T = TypeVar("T")


class ClusterFunction(Generic[P, T]):
    """What @cluster makes of a function. `local` is the function itself, which runs here."""

    __module__ = "clustrix_slurm"

    def __init__(self, function: Callable[P, T], keywords: Mapping[str, Any]) -> None:
        if not callable(function):
            raise TypeError(f"@cluster takes a function, and options by keyword, not {function!r}")
        functools.update_wrapper(self, function)
        self.local: Callable[P, T] = function
        self._keywords = dict(keywords)
        if isinstance(function, ClusterFunction):
            from ._options import merge
            self.local, self._keywords = function.local, merge(function._keywords, keywords)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.submit(*args, **kwargs).result()

    def submit(self, /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Submits the call, and does not wait for it."""
        from ._executor import Executor
        return Executor().submit(self, *args, **kwargs)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> ClusterFunction[P, T]: ...

    @overload
    def __get__(self, instance: object, owner: type | None = None) -> ClusterFunction[..., T]: ...

    def __get__(self, instance: object, owner: type | None = None) -> ClusterFunction[..., T]:
        if instance is None:
            return self
        bound: Any = functools.partial(_call_method, self, instance)
        bound.__name__, bound.__doc__ = getattr(self, "__name__", "method"), self.__doc__
        return ClusterFunction(bound, self._keywords)

    def __repr__(self) -> str:
        return f"<cluster function {getattr(self, '__qualname__', self.local)}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        return _importable_name(self) or (ClusterFunction, (self.local, self._keywords))


def _call_method(method: ClusterFunction[..., T], /, *args: Any, **kwargs: Any) -> T:
    return method.local(*args, **kwargs)


def _importable_name(function: ClusterFunction[..., Any]) -> str | None:
    import cloudpickle  # type: ignore[import]
    name, module = getattr(function, "__qualname__", ""), function.__module__
    by_value = ["__main__", *cloudpickle.list_registry_pickle_by_value()]
    if any(f"{module}.".startswith(f"{package}.") for package in by_value):
        return None
    found: object = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is function else None


class _Body:
    """Unpickles as the function behind an importable ClusterFunction.

    The name leads to the wrapper, so the function itself could be sent only by value, along with
    every global that it uses.
    """

    def __init__(self, wrapper: ClusterFunction[..., Any]) -> None:
        self.wrapper = wrapper

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.wrapper.local(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.wrapper, "local")


def unwrap(function: object) -> tuple[Any, Any, Mapping[str, Any]]:
    """What to send so that the job submits no other; the plain function; and its keywords."""
    if isinstance(function, ClusterFunction):
        body: Any = _Body(function) if _importable_name(function) else function.local
        return body, function.local, function._keywords
    if type(function) is functools.partial and isinstance(function.func, ClusterFunction):
        body, plain, keywords = unwrap(function.func)
        return functools.partial(body, *function.args, **function.keywords), plain, keywords
    return function, function, {}


@overload
def cluster(function: Callable[P, T], /, **keywords: Any) -> ClusterFunction[P, T]: ...


@overload
def cluster(**keywords: Any) -> Callable[[Callable[P, T]], ClusterFunction[P, T]]: ...


def cluster(function: Callable[P, T] | None = None, /, **keywords: Any) -> Any:
    """Makes every call of a function a job, and waits for its value. Takes Executor's keywords."""
    if function is None:
        return functools.partial(ClusterFunction, keywords=keywords)
    return ClusterFunction(function, keywords)
