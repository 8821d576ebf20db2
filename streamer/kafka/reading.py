"""Reads topics to their end, or follows one. Use `contextlib.aclosing` if you may leave a generator early."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Iterable
from contextlib import aclosing
from itertools import islice

from streamer.kafka.log import DEADLINE, Batch, Entry, Log, LogError, MissingTopic
from streamer.kafka.topics import Topic
from streamer.runtime.retry import ThrottledLogger, retry

POLL_SECONDS = 1.0
CONCURRENT_REQUESTS = 16


async def read_back(log: Log, topic: str, offset: int = 0) -> AsyncGenerator[Batch]:
    """Reads one topic from `offset` to its present end. The last batch's `position` is where to go on from."""
    async with aclosing(read_back_topics(log, {topic: offset})) as batches:
        async for batch in batches:
            if batch.rewound:
                raise LogError(f"the topic {topic} was recreated or cut while it was being read")
            yield batch


async def read_back_topics(log: Log, offsets: dict[str, int]) -> AsyncGenerator[Batch]:
    """Reads each topic to its present end, or a little past it, and advances `offsets`. Each gives a batch or more."""
    ends = dict(zip(offsets, await gather_bounded(map(log.end, offsets)), strict=True))
    unfinished = {topic for topic in offsets if offsets[topic] < ends[topic]}
    for topic in sorted(offsets.keys() - unfinished):
        yield Batch(topic, (), ends[topic])
    clock = asyncio.get_running_loop().time
    reader, deadline = log.reader(), clock() + DEADLINE
    try:
        for topic in unfinished:
            reader.seek(topic, offsets[topic])
        while unfinished:
            for batch in await reader.poll(POLL_SECONDS):
                if batch.error:
                    raise batch.error
                offsets[batch.topic] = batch.position
                if batch.position >= ends[batch.topic]:
                    unfinished.discard(batch.topic)
                    reader.drop(batch.topic)
                yield batch
                deadline = clock() + DEADLINE
            if clock() > deadline:
                raise LogError(f"reading {min(unfinished)} made no progress for {DEADLINE:.0f} s")
    finally:
        await reader.close()


async def gather_bounded(requests: Iterable[Awaitable[int]]) -> list[int]:
    """Awaits a few requests at a time. A fleet has hundreds of topics, so one at a time would take long."""
    answers: list[int] = []
    waiting = iter(requests)
    while some := list(islice(waiting, CONCURRENT_REQUESTS)):
        answers += await asyncio.gather(*some) if len(some) > 1 else [await some[0]]  # One needs no task.
    return answers


async def read_latest(log: Log, topic: str, prefix: bytes = b"") -> dict[bytes, Entry]:
    """What full compaction would leave of the keys with this prefix."""
    latest: dict[bytes, Entry] = {}
    async with aclosing(read_back(log, topic)) as batches:
        async for batch in batches:
            for entry in batch.entries:
                if entry.key is None or not entry.key.startswith(prefix):
                    continue
                if entry.value is None:
                    latest.pop(entry.key, None)
                else:
                    latest[entry.key] = entry
    return latest


async def follow(log: Log, topic: Topic, offset: int = 0) -> AsyncGenerator[Batch]:
    """The topic from `offset` on, for ever. Failures are logged and outlasted, and a deleted topic is ensured again.

    An empty batch comes every POLL_SECONDS while there is nothing to read. Mind `Batch.rewound`.
    """
    warnings = ThrottledLogger()
    reader = log.reader()
    try:
        reader.seek(topic.name, offset)
        while True:
            for batch in await reader.poll(POLL_SECONDS) or [Batch(topic.name, (), offset)]:
                offset = batch.position
                if isinstance(batch.error, MissingTopic):
                    await retry(lambda: log.ensure(topic), warnings)
                elif batch.error:
                    warnings.failed(batch.error)
                else:
                    yield batch
    finally:
        await reader.close()
