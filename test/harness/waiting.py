"""Waiting on conditions."""

import inspect
import os
import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")

# Multiplies every timeout, for machines as slow as an emulated one.
PATIENCE = int(os.environ.get("CLUSTRIX_TEST_PATIENCE", "1"))
TIMEOUT = 180.0


def describe(condition: Callable[[], object]) -> str:
    try:
        return " ".join(inspect.getsource(condition).split())
    except (OSError, TypeError):
        return repr(condition)


def wait_until(condition: Callable[[], Optional[T]], what: str = "", *,
               timeout: float = TIMEOUT, interval: float = 0.5) -> T:
    """Returns the first true value of condition(), asked ever less often, down to interval."""
    __tracebackhide__ = True
    start = time.monotonic()
    pause = 0.05
    while not (value := condition()):
        waited = time.monotonic() - start
        if waited > timeout * PATIENCE:
            raise AssertionError(f"waited {waited:.0f} s for {what or describe(condition)}")
        time.sleep(min(pause, interval))
        pause *= 1.3
    return value
