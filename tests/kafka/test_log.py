"""The log's contract, held against memory and against a real broker."""

import asyncio
import time
import uuid
from contextlib import aclosing, asynccontextmanager

import pytest

from streamer.kafka import open_log
from streamer.kafka.log import MAX_MESSAGE_BYTES, Message, MissingTopic, Oversized
from streamer.kafka.reading import follow, read_back, read_latest
from streamer.kafka.topics import Topic
from streamer.runtime.retry import retry
from streamer.settings.schema import Settings

PATIENCE = 60
EVENTS = "streamer.events."
ONE, TWO = Topic(EVENTS + "one", compacted=True), Topic("streamer.results.two", compacted=False)


@pytest.fixture(params=["memory", pytest.param("broker", marks=pytest.mark.stack)])
async def log(request):
    brokers = request.getfixturevalue("broker").brokers if request.param == "broker" else None
    async with open_log(Settings(brokers=brokers)) as log:
        yield log


def numbered(count, size=10):
    return [Message(b"%d" % number, b"x" * size, [("n", b"%d" % number)]) for number in range(count)]


async def everything(log, topic, offset=0):
    return [entry async for batch in read_back(log, topic, offset) for entry in batch.entries]


@asynccontextmanager
async def reading(log):
    reader = log.reader()
    yield reader
    await reader.close()


async def poll_for(reader, matches):
    async with asyncio.timeout(PATIENCE):
        while True:
            for batch in await reader.poll(1):
                if matches(batch):
                    return batch


async def assigned(member, count):
    async with asyncio.timeout(PATIENCE):
        while len((assignment := await member.next_assignment()).topics) != count:
            pass
    return assignment


@pytest.mark.parametrize("topic", [ONE, TWO])
async def test_what_is_written_is_read_back_in_order(log, topic):
    await log.ensure(topic)
    await log.ensure(topic)
    assert await everything(log, topic.name) == []
    messages = [*numbered(2000, size=700), Message(b"0", None), Message(b"big", b"x" * (MAX_MESSAGE_BYTES - 3))]

    assert await log.write(topic.name, messages[:5]) == [0, 1, 2, 3, 4]
    async with aclosing(follow(log, topic)) as batches:
        read = list((await anext(batch async for batch in batches if batch.entries)).entries)
        assert await log.write(topic.name, messages[5:]) == list(range(5, 2002))
        while len(read) < len(messages):
            read += (await anext(batches)).entries

    assert [(e.key, e.value, list(e.headers)) for e in read] == [(m.key, m.value, list(m.headers)) for m in messages]
    assert await log.end(topic.name) == 2002
    assert [entry.offset for entry in await everything(log, topic.name, 2000)] == [2000, 2001]
    assert set(await read_latest(log, topic.name, b"")) == {m.key for m in messages} - {b"0"}


async def test_an_oversized_message_refuses_its_whole_call(log):
    await log.ensure(ONE)
    with pytest.raises(Oversized, match="big takes"):
        await log.write(ONE.name, [*numbered(1), Message(b"big", b"x" * MAX_MESSAGE_BYTES)])
    assert await log.write(ONE.name, numbered(1)) == [0]


async def test_a_missing_topic_is_named(log):
    for call in (log.write(ONE.name, numbered(1)), log.end(ONE.name), everything(log, ONE.name)):
        with pytest.raises(MissingTopic, match=ONE.name):
            await call
    await log.delete(ONE.name)
    assert await log.topics(EVENTS) == []


async def test_offsets_are_found_by_time(log):
    await log.ensure(TWO)
    await log.write(TWO.name, numbered(3))
    assert await log.offset_at(TWO.name, time.time() - 60) == 0
    assert await log.offset_at(TWO.name, time.time() + 60) == 3


async def test_a_recreated_topic_is_read_from_its_start_and_holds_up_no_other(log):
    for topic in (ONE, TWO):
        await log.ensure(topic)
    await log.write(ONE.name, numbered(3))
    async with reading(log) as reader:
        reader.seek(ONE.name, 0)
        reader.seek(TWO.name, 0)
        await poll_for(reader, lambda batch: batch.position == 3)

        await log.delete(ONE.name)
        await poll_for(reader, lambda batch: isinstance(batch.error, MissingTopic))
        with pytest.raises(MissingTopic):
            await log.write(ONE.name, numbered(1))
        await log.write(TWO.name, numbered(1))
        assert (await poll_for(reader, lambda batch: batch.entries)).topic == TWO.name

        await retry(lambda: log.ensure(ONE))
        assert await log.write(ONE.name, numbered(5)) == [0, 1, 2, 3, 4]
        await poll_for(reader, lambda batch: batch.rewound)
        assert len((await poll_for(reader, lambda batch: batch.entries)).entries) == 5


async def test_a_position_past_the_end_starts_over(log):
    await log.ensure(ONE)
    await log.write(ONE.name, numbered(2))
    async with reading(log) as reader:
        reader.seek(ONE.name, 50)
        assert (await poll_for(reader, lambda batch: True)).rewound
        assert [entry.offset for entry in (await poll_for(reader, lambda batch: True)).entries] == [0, 1]


async def test_a_replay_does_not_starve_another_topic(log):
    for topic in (ONE, TWO):
        await log.ensure(topic)
    await log.write(ONE.name, [Message(b"%d" % number, uuid.uuid4().hex.encode() * 20) for number in range(20_000)])
    async with reading(log) as reader:
        assert await reader.poll(0.1) == []
        reader.seek(ONE.name, 0)
        reader.seek(TWO.name, 0)
        await poll_for(reader, lambda batch: batch.entries)
        await log.write(TWO.name, numbered(1))
        await poll_for(reader, lambda batch: batch.topic == TWO.name)
        assert (await poll_for(reader, lambda batch: batch.topic == ONE.name)).position < 10_000


async def test_a_group_shares_topics_evenly_and_moves_few(log):
    names = [f"{EVENTS}c{number}" for number in range(4)]
    for name in [*names, "streamer.events2.other"]:
        await log.ensure(Topic(name, compacted=True))
    group = str(uuid.uuid4())
    first = log.join(group, EVENTS)
    assert await assigned(first, 4) == (set(names), False)
    assert await first.last_note(names[0]) == ""
    assert await first.confirm(dict.fromkeys(names, 0), "in time")

    second = log.join(group, EVENTS)
    kept, moved = await assigned(first, 2), await assigned(second, 2)
    assert kept.topics | moved.topics == set(names)
    assert not kept.interrupted
    assert await first.confirm(dict.fromkeys(kept.topics, 0))
    assert not await first.confirm(dict.fromkeys(moved.topics, 0), "too late")
    assert [await second.last_note(topic) for topic in moved.topics] == ["in time", "in time"]

    await second.close()
    await assigned(first, 4)
    await log.ensure(Topic(EVENTS + "new", compacted=True))
    assert await assigned(first, 5) == ({*names, EVENTS + "new"}, False)
    await first.close()
    assert not await first.confirm({names[0]: 0})
