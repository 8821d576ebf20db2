import asyncio
from contextlib import ExitStack

import pytest

from streamer.kafka.log import Message
from streamer.kafka.memory import MemoryLog
from streamer.roles.processor import consumer
from streamer.runtime.health import Health
from streamer.runtime.retry import ThrottledLogger
from tests.support.processor_world import TOPICS

TOPIC = TOPICS.events("prod")


@pytest.mark.parametrize("interruption", ["follow anew", "start over"])
async def test_the_rest_of_a_batch_is_dropped_when_its_topic_is_read_from_the_start(monkeypatch, interruption):
    monkeypatch.setattr(consumer, "SLICE_SECONDS", -1)
    log, offsets, following = MemoryLog(), [], ExitStack()
    await log.ensure(TOPIC)
    await log.write(TOPIC.name, [Message(b"%d" % number, b"") for number in range(90)])
    reading = consumer.SharedConsumer(log, ThrottledLogger(), Health().probe("feed"), recreates=False)

    def follow():
        handler = lambda batch: offsets.extend(entry.offset for entry in batch.entries)  # noqa: E731
        return following.enter_context(reading.subscribe(TOPIC, 0, handler))

    subscription, running = follow(), asyncio.create_task(reading.run())
    while not offsets:  # noqa: ASYNC110
        await asyncio.sleep(0)
    assert subscription.position == consumer.PIECE_ENTRIES
    if interruption == "start over":
        reading.start_over(subscription)
    else:
        following.close()
        subscription = follow()
    await asyncio.wait_for(subscription.catch_up(log), 30)
    running.cancel()

    assert offsets == [*range(consumer.PIECE_ENTRIES), *range(90)]


async def test_a_burst_of_slow_records_holds_up_no_other_topic(monkeypatch):
    monkeypatch.setattr(consumer, "SLICE_SECONDS", -1)  # Each piece uses up its slice.
    log, other, handled = MemoryLog(), TOPICS.events("other"), []
    for topic in (TOPIC, other):
        await log.ensure(topic)
    await log.write(TOPIC.name, [Message(b"%d" % number, b"") for number in range(1500)])
    reading = consumer.SharedConsumer(log, ThrottledLogger(), Health().probe("feed"), recreates=False)

    def note(batch):
        handled.append(batch.topic)

    with reading.subscribe(TOPIC, 0, note) as burst, reading.subscribe(other, 0, note):
        running = asyncio.create_task(reading.run())
        async with asyncio.timeout(30):
            while len(handled) < 2:  # noqa: ASYNC110
                await asyncio.sleep(0)
        await log.write(other.name, [Message(b"news", b"")])
        await asyncio.wait_for(burst.catch_up(log), 30)
        running.cancel()

    assert handled.index(other.name) <= 4
