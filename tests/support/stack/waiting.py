"""Waiting for conditions instead of sleeping."""

import time

POLL_SECONDS = 0.05


def wait_until(condition, timeout=60, what="the condition"):
    """Return the first truthy value of `condition()`, or fail saying what was waited for."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}; the last value was {value!r}")
        time.sleep(POLL_SECONDS)
    return value


def hold_for(condition, seconds, what="the condition"):
    """Fail as soon as `condition()` is falsy within the next `seconds`: for showing that nothing more happens."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if not condition():
            raise AssertionError(f"{what} stopped holding within {seconds} s")
        time.sleep(POLL_SECONDS)
