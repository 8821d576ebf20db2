"""Reads topics to their end, or follows one. Use `contextlib.aclosing` if you may leave a generator early."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from itertools import islice

from streamer.kafka.log import DEADLINE, Batch, Entry, Log, LogError, LogReader, MissingTopic
from streamer.kafka.topics import Topic
from streamer.runtime.retry import ThrottledLogger, retry

POLL_SECONDS = 1.0
CONCURRENT_REQUESTS = 16


@asynccontextmanager
async def open_reader(log: Log, offsets: Mapping[str, int]) -> AsyncIterator[LogReader]:
    """Gives a reader that is positioned at these topics' offsets, and closes it afterwards."""
    reader = log.reader()
    try:
        for topic, offset in offsets.items():
            reader.seek(topic, offset)
        yield reader
    finally:
        await reader.close()


async def read_back(log: Log, topic: str, offset: int = 0) -> AsyncGenerator[Batch]:
    """Reads one topic from `offset` to its present end. The last batch's `position` is where to go on from."""
    async with aclosing(read_back_topics(log, {topic: offset})) as batches:
        async for batch in batches:
            if batch.rewound:
                raise LogError(f"the topic {topic} was recreated or cut while it was being read")
            yield batch


async def read_back_topics(log: Log, offsets: dict[str, int]) -> AsyncGenerator[Batch]:
    """Reads each topic to its present end, or a little past it, and advances `offsets`. Each gives a batch or more."""
    ends = await look_up_offsets(log.end, offsets)
    unfinished = {topic for topic in offsets if offsets[topic] < ends[topic]}
    for topic in sorted(offsets.keys() - unfinished):
        yield Batch(topic, (), ends[topic])
    clock = asyncio.get_running_loop().time
    deadline = clock() + DEADLINE
    async with open_reader(log, {topic: offsets[topic] for topic in unfinished}) as reader:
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


async def look_up_offsets(look_up: Callable[[str], Awaitable[int]], topics: Iterable[str]) -> dict[str, int]:
    """Looks up an offset for each topic, a few at a time. A fleet has hundreds of topics, too many for one by one."""
    offsets: dict[str, int] = {}
    waiting = iter(topics)
    while some := list(islice(waiting, CONCURRENT_REQUESTS)):
        found = await asyncio.gather(*map(look_up, some)) if len(some) > 1 else [await look_up(some[0])]
        offsets.update(zip(some, found, strict=True))
    return offsets


async def read_latest(log: Log, topic: str, prefix: bytes = b"") -> dict[bytes, Entry]:
    """Returns the latest entry of each key with this prefix, as full compaction would leave them."""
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
    """Yields the topic from `offset` on, for ever. It logs and retries failures, and recreates a deleted topic.

    An empty batch comes every POLL_SECONDS while there is nothing to read. Mind `Batch.rewound`.
    """
    warnings = ThrottledLogger()
    async with open_reader(log, {topic.name: offset}) as reader:
        while True:
            for batch in await reader.poll(POLL_SECONDS) or [Batch(topic.name, (), offset)]:
                offset = batch.position
                if isinstance(batch.error, MissingTopic):
                    await retry(lambda: log.ensure(topic), warnings)
                elif batch.error:
                    warnings.failed(batch.error)
                else:
                    yield batch
