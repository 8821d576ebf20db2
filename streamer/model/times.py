"""Picks among times of which some may be absent."""

from collections.abc import Iterable


def earliest(times: Iterable[float | None], after: float | None = None) -> float | None:
    return min((time for time in times if time is not None and (after is None or time > after)), default=None)
