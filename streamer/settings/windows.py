"""Works out when the `windows` allow evicting.

A window opens at each time that its cron expression names on the zone's wall clock, and stays open for its duration in
elapsed time. As in cron, a fixed time that daylight saving skips comes at the jump, and one that repeats comes once.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from streamer.settings.given import closest
from streamer.settings.schema import Window
from streamer.settings.values import quoted

HORIZON = 7 * 86400  # Windows that overlap may never close, so the search for their end is bounded.
_MAX_STEPS = 200
_CLOCK_CHANGE = 3 * 3600  # No clock change is longer.
_EXAMPLE = "write minute, hour, day, month and weekday, such as '0 9 * * Mon-Fri'"


def is_open(windows: Sequence[Window], now: float) -> bool:
    """Whether evicting is allowed now. With no windows it always is."""
    return not windows or _open_until(windows, now) is not None


def next_change(windows: Sequence[Window], now: float) -> float | None:
    """Returns a time until which `is_open` keeps its answer, or None if that never changes.

    This is the very moment of the change, unless a long chain of overlapping windows lies between.
    """
    end = _open_until(windows, now)
    if end is None:
        starts = (_around(window, _minute(now))[1] for window in windows)
        return min((start for start in starts if start is not None), default=None)
    for _ in range(_MAX_STEPS):
        later = _open_until(windows, end)
        if later is None or end > now + HORIZON:
            break
        end = later
    return end


def check_cron(text: str) -> None:
    from cronsim import CronSim, CronSimError

    if len(text) > 500 or len(text.split()) != 5 or not text.isascii():
        raise ValueError(f"{quoted(text)} is not a cron expression of five fields; {_EXAMPLE}")
    try:
        next(CronSim(text, datetime(2000, 1, 1)))
    except CronSimError as error:
        raise ValueError(f"{quoted(text)} is not a cron expression ({str(error).lower()}); {_EXAMPLE}") from None
    except StopIteration:
        raise ValueError(f"{quoted(text)} names no day that exists; {_EXAMPLE}") from None


def check_time_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        close = closest(name, sorted(available_timezones()))
        fix = f"did you mean {close}?" if close else "write an IANA name, such as Europe/Berlin or UTC"
        raise ValueError(f"unknown time zone {quoted(name)}; {fix}") from None


def _open_until(windows: Sequence[Window], now: float) -> float | None:
    """The latest end among the openings that hold `now`."""
    ends = (start + window.duration for window in windows if (start := _around(window, _minute(now))[0]) is not None)
    return max((end for end in ends if end > now), default=None)


def _minute(now: float) -> int:
    return int(now // 60) * 60


@lru_cache(maxsize=1024)
def _around(window: Window, minute: int) -> tuple[float | None, float | None]:
    """The window's last start up to this minute, and its first after it."""
    from cronsim import CronSim

    def local(offset: int) -> datetime:
        return datetime.fromtimestamp(minute + offset, ZoneInfo(window.time_zone))

    # Started within a clock change, cronsim takes the wall clock's order for that of time. So start outside it.
    margin = 0 if local(-_CLOCK_CHANGE).utcoffset() == local(_CLOCK_CHANGE).utcoffset() else 2 * _CLOCK_CHANGE
    earlier = map(datetime.timestamp, CronSim(window.cron, local(margin + 1), reverse=True))
    later = map(datetime.timestamp, CronSim(window.cron, local(-margin)))
    return next((at for at in earlier if at <= minute), None), next((at for at in later if at > minute), None)
