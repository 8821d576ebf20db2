"""A lagging watch must lose no event and break none, or the proxy would test something else."""

import pytest

from tests.rigs.faults.proxy import LAST_CHUNK, WatchAnswer

HEADERS = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_lagging_watch_brings_no_event_and_still_ends(size):
    answer, sent = WatchAnswer(), HEADERS + chunk(b'{"n":1}\n') + LAST_CHUNK
    passed = [answer.relay(sent[start : start + size], lagging=True) for start in range(0, len(sent), size)]
    assert b"".join(passed) == HEADERS + LAST_CHUNK
    assert answer.relay(b"", lagging=False) == b""


def test_a_lag_begins_between_events_and_they_follow_in_order():
    answer = WatchAnswer()
    answer.relay(HEADERS + chunk(b'{"n"'), lagging=False)
    assert answer.relay(chunk(b":1}\n") + chunk(b'{"n":2}\n'), lagging=True) == chunk(b":1}\n")
    assert answer.relay(chunk(b'{"n":3}\n'), lagging=False) == chunk(b'{"n":2}\n') + chunk(b'{"n":3}\n')
