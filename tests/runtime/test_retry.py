import asyncio

import pytest
from structlog.testing import capture_logs

from streamer.model.errors import StreamerError, TransientError
from streamer.runtime.retry import MAX_THROTTLED_KEYS, OutageLogger, Throttle, ThrottledLogger, retry


def failing(errors):
    errors = iter(errors)

    async def attempt():
        if error := next(errors, None):
            raise error
        return "done"

    return attempt


@pytest.mark.looptime
async def test_a_lasting_problem_gets_one_line_and_so_does_its_end():
    errors = [TransientError(f"no answer at offset {n}") for n in range(30)] + [TimeoutError()] * 5
    turns, outage = [], OutageLogger("reading", cluster="a")
    with capture_logs() as lines:
        result = await retry(failing(errors), outage, on=(TransientError, OSError), progress=lambda: turns.append(1))
    assert (result, len(turns)) == ("done", 36)
    assert [(line["event"], line.get("cause"), line["cluster"]) for line in lines] == [
        ("reading failed; retrying", "no answer at offset 0", "a"),
        ("reading failed; retrying", "TimeoutError", "a"),
        ("reading works again", None, "a"),
    ]


@pytest.mark.looptime
async def test_waits_are_bounded_and_a_long_outage_is_mentioned_again():
    started = asyncio.get_running_loop().time()
    with capture_logs() as lines:
        await retry(failing([TransientError("down")] * 130), OutageLogger("reading"))
    assert 300 < asyncio.get_running_loop().time() - started < 130 * OutageLogger.longest_wait
    assert [line["log_level"] for line in lines] == ["warning", "warning", "info"]


@pytest.mark.looptime
async def test_tasks_that_share_a_logger_report_one_outage_once():
    shared = ThrottledLogger()
    with capture_logs() as lines:
        await asyncio.gather(*(retry(failing([TransientError("down")] * 5), shared) for _ in range(3)))
    assert [line["event"] for line in lines] == ["down; retrying"]


@pytest.mark.parametrize("error", [KeyError("bug"), StreamerError("only an operator can cure this")])
async def test_an_error_that_will_not_pass_is_not_retried(error):
    with pytest.raises(type(error)):
        await retry(failing([error]))


def test_a_throttle_allows_a_key_once_an_interval_and_forgets_the_oldest_key_when_full():
    throttle = Throttle(10)
    assert [throttle.allows("a", now) for now in (0, 9, 10, 19)] == [True, False, True, False]
    assert all(throttle.allows(key, 19) for key in range(MAX_THROTTLED_KEYS))
    assert not throttle.allows(0, 19)
    assert throttle.allows("a", 19)
