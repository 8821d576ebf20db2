"""Reading one topic. Wrap these generators in `contextlib.aclosing` if you may leave them early."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from streamer.kafka.log import DEADLINE, Batch, Entry, Log, LogError, MissingTopic
from streamer.kafka.topics import Topic
from streamer.retry import ThrottledLogger, retry

POLL_SECONDS = 1.0


async def read_back(log: Log, topic: str, offset: int = 0) -> AsyncGenerator[Batch]:
    """All from `offset` to the topic's present end, perhaps a little more; LogError if that can't be had.

    At least one batch comes, and the last one's `position` is where to go on from.
    """
    end = await log.end(topic)
    if offset >= end:
        yield Batch(topic, (), end)
        return
    clock = asyncio.get_running_loop().time
    reader = log.reader()
    try:
        reader.seek(topic, offset)
        deadline = clock() + DEADLINE
        while offset < end:
            for batch in await reader.poll(POLL_SECONDS):
                if batch.error:
                    raise batch.error
                if batch.rewound:
                    raise LogError(f"the topic {topic} was recreated or cut while it was being read")
                offset = batch.position
                yield batch
                deadline = clock() + DEADLINE
            if clock() > deadline:
                raise LogError(f"reading {topic} made no progress for {DEADLINE:.0f} s")
    finally:
        await reader.close()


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
