"""One reader, handing each topic's batches to whoever follows that topic."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streamer.kafka.log import Batch, Log, LogError, MissingTopic, UnsafeTopic
from streamer.kafka.reading import POLL_SECONDS
from streamer.kafka.retry import Complaints
from streamer.kafka.topics import Topic
from streamer.roles.health import Probe
from streamer.roles.processor.turns import SLICE_SECONDS, give_way

PIECE_ENTRIES = 20

Handler = Callable[[Batch], None]


class Cursor:
    """How far a followed topic has been handled."""

    def __init__(self, topic: Topic, position: int, handler: Handler) -> None:
        self.topic = topic
        self.position = position
        self.handler = handler
        self.rewinds = 0
        self._moved = asyncio.Event()

    def take(self, batch: Batch) -> None:
        self.handler(batch)
        self.position = batch.position
        self.rewinds += batch.rewound
        self._moved.set()

    async def catch_up(self, log: Log) -> None:
        """Wait until all that the topic holds now has been handled."""
        rewinds, end = self.rewinds, await log.end(self.topic.name)
        while self.position < end and self.rewinds == rewinds:
            self._moved.clear()
            await self._moved.wait()
        if self.rewinds != rewinds:
            raise LogError(f"the topic {self.topic.name} was recreated while it was being read")


class Feed:
    def __init__(self, log: Log, complaints: Complaints, probe: Probe, recreates: bool) -> None:
        """With `recreates`, a topic that goes missing is ensured again."""
        self._log = log
        self._complaints = complaints
        self._probe = probe
        self._recreates = recreates
        self._reader = log.reader()
        self._cursors: dict[str, Cursor] = {}

    @contextmanager
    def follow(self, topic: Topic, offset: int, handler: Handler) -> Iterator[Cursor]:
        cursor = self._cursors[topic.name] = Cursor(topic, offset, handler)
        self._reader.seek(topic.name, offset)
        try:
            yield cursor
        finally:
            del self._cursors[topic.name]
            self._reader.drop(topic.name)

    def start_over(self, cursor: Cursor) -> None:
        self._reader.seek(cursor.topic.name, 0)
        cursor.take(Batch(cursor.topic.name, (), 0, rewound=True))

    async def run(self) -> None:
        self._probe.ready()
        while True:
            self._probe.progress()
            for topic in await self._hand_out(await self._reader.poll(POLL_SECONDS)):
                try:
                    await self._log.ensure(topic)
                except (LogError, UnsafeTopic) as error:
                    self._complaints.warn(f"{error}; retrying")

    async def close(self) -> None:
        await self._reader.close()

    async def _hand_out(self, batches: list[Batch]) -> list[Topic]:
        """Returns the topics to be ensured. Apart from `run`, where the last cursor would keep a released engine."""
        clock, missing = asyncio.get_running_loop().time, []
        followed = [(batch, cursor, cursor.rewinds) for batch in batches if (cursor := self._cursors.get(batch.topic))]
        began = clock()
        for batch, cursor, rewinds in followed:
            if isinstance(batch.error, MissingTopic) and self._recreates:
                missing.append(cursor.topic)
            elif batch.error:
                self._complaints.warn(f"{batch.error}; retrying")
            else:
                for piece in _pieces(batch):
                    if self._cursors.get(batch.topic) is not cursor or cursor.rewinds != rewinds:
                        break  # Dropped, or started over, while we gave way.
                    cursor.take(piece)
                    if clock() - began > SLICE_SECONDS:
                        await give_way()
                        began = clock()
        if sum(len(batch.entries) for batch in batches) > PIECE_ENTRIES:
            await give_way()
        return missing


def _pieces(batch: Batch) -> Iterator[Batch]:
    """A node's record can take a millisecond, and a lost zone is a thousand of them."""
    entries = batch.entries
    while len(entries) > PIECE_ENTRIES:
        yield Batch(batch.topic, entries[:PIECE_ENTRIES], entries[PIECE_ENTRIES].offset)
        entries = entries[PIECE_ENTRIES:]
    yield batch._replace(entries=entries)
