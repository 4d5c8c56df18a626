"""Waiting on a condition."""

import os
import time
from collections.abc import Callable

# Only a failing test waits this long.
TIMEOUT = float(os.environ.get("FRAZIL_TEST_TIMEOUT", "120"))


def wait_until[T](
    condition: Callable[[], T], what: str = "", timeout: float = TIMEOUT, pause: float = 0.005
) -> T:
    """Calls `condition` until it gives a true value, and returns that. `pause` grows."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
