from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from streamer.settings.schema import Window
from streamer.settings.values import parse_duration
from streamer.settings.windows import is_open, next_change


def window(cron, duration, zone="UTC"):
    return Window(cron=cron, duration=parse_duration(duration), time_zone=zone)


def at(text):
    return datetime.fromisoformat(text).timestamp()


def changes(windows, start, end):
    now, found = at(start), []
    while (now := next_change(windows, now)) < at(end):
        assert is_open(windows, now) != is_open(windows, now - 0.001)
        found.append(now)
    return found


def test_no_windows_is_always_open():
    assert is_open([], 0)
    assert next_change([], 0) is None


def test_office_hours_in_their_own_zone():
    windows = [window("0 9 * * Mon-Fri", "8h", "Asia/Kolkata")]
    assert is_open(windows, at("2026-01-09T09:00+05:30"))
    assert not is_open(windows, at("2026-01-09T17:00+05:30"))
    assert next_change(windows, at("2026-01-09T17:00+05:30")) == at("2026-01-12T09:00+05:30")


def test_windows_that_touch_are_one():
    windows = [window("0 22 * * *", "4h"), window("0 2 * * *", "90s")]
    assert changes(windows, "2026-01-01T12:00Z", "2026-01-02T12:00Z") == [
        at("2026-01-01T22:00Z"),
        at("2026-01-02T02:01:30Z"),
    ]


def test_a_window_that_never_closes_is_asked_about_later():
    windows, now = [window("* * * * *", "1m")], at("2026-01-01T00:00:30Z")
    assert is_open(windows, now)
    assert next_change(windows, now) > now + 3600


def test_a_skipped_time_comes_at_the_jump():
    found = changes([window("30 2 * * *", "1h", "Europe/Berlin")], "2026-03-28T12:00Z", "2026-03-29T12:00Z")
    assert found == [at("2026-03-29T03:00+02:00"), at("2026-03-29T04:00+02:00")]


def test_a_repeated_time_comes_once():
    found = changes([window("30 2 * * *", "45m", "Europe/Berlin")], "2026-10-24T12:00Z", "2026-10-25T12:00Z")
    assert found == [at("2026-10-25T02:30+02:00"), at("2026-10-25T02:15+01:00")]


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", "2026-03-07T20:00Z"),
        ("America/New_York", "2026-10-31T20:00Z"),
        ("America/Santiago", "2026-04-04T16:00Z"),
        ("Australia/Lord_Howe", "2026-04-04T04:00Z"),
        ("Australia/Lord_Howe", "2026-10-03T04:00Z"),
    ],
)
@pytest.mark.parametrize(("cron", "hours"), [("*/20 * * * *", range(24)), ("*/20 0-3 * * *", range(4))])
def test_across_a_clock_change_it_agrees_with_watching_the_clock(zone, day, cron, hours):
    windows = [window(cron, "5m", zone)]
    for now in range(int(at(day)), int(at(day)) + 86400, 300):
        clock = datetime.fromtimestamp(now, ZoneInfo(zone))
        assert is_open(windows, now) == (clock.hour in hours and clock.minute % 20 == 0), clock
