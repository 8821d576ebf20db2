import asyncio

import pytest
from structlog.testing import capture_logs

from streamer.model.errors import StreamerError
from streamer.roles.retry import MAX_DELAY, retry


def failing(errors):
    errors = iter(errors)

    async def attempt():
        if error := next(errors, None):
            raise error
        return "done"

    return attempt


@pytest.mark.looptime
async def test_a_lasting_problem_gets_one_line_and_so_does_its_end():
    errors = [StreamerError(f"no answer at offset {n}") for n in range(30)] + [TimeoutError()] * 5
    turns = []
    with capture_logs() as lines:
        result = await retry("reading", failing(errors), progress=lambda: turns.append(1), cluster="a")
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
        await retry("reading", failing([OSError("down")] * 130))
    assert 300 < asyncio.get_running_loop().time() - started < 130 * MAX_DELAY
    assert [line["log_level"] for line in lines] == ["warning", "warning", "info"]


async def test_a_bug_is_not_retried():
    with pytest.raises(KeyError):
        await retry("reading", failing([KeyError("bug")]))
