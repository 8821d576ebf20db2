"""The `Log` protocol on Kafka."""

import asyncio
from collections.abc import Sequence

from streamer.kafka.broker.admin import Admin
from streamer.kafka.broker.member import BrokerMember
from streamer.kafka.broker.reader import BrokerReader
from streamer.kafka.broker.writer import Writer
from streamer.kafka.log import Message, refuse_oversized
from streamer.kafka.topics import Topic, events_pattern
from streamer.settings.kafka import KafkaSettings


class BrokerLog:
    def __init__(self, brokers: str, settings: KafkaSettings) -> None:
        self._brokers = brokers
        self._settings = settings
        self._admin = Admin(brokers, settings)
        # Events shrink tenfold. The other topics are read by other people's clients, which may lack a codec.
        self._events_writer = Writer(brokers, settings, self._admin, "zstd")
        self._public_writer = Writer(brokers, settings, self._admin, None)

    async def ensure(self, topic: Topic) -> None:
        await self._admin.ensure(topic)

    async def verify(self, topic: Topic) -> None:
        await self._admin.verify(topic)

    async def delete(self, topic: str) -> None:
        await self._admin.delete(topic)

    async def topics(self, prefix: str) -> list[str]:
        return await self._admin.topics(prefix)

    async def write(self, topic: str, messages: Sequence[Message]) -> list[int]:
        refuse_oversized(topic, messages)
        is_events = topic.startswith(self._settings.topics.events_prefix)
        return await (self._events_writer if is_events else self._public_writer).write(topic, messages)

    async def end(self, topic: str) -> int:
        return await self._admin.end(topic)

    async def offset_at(self, topic: str, time: float) -> int:
        return await self._admin.offset_at(topic, time)

    def reader(self) -> BrokerReader:
        return BrokerReader(self._brokers, self._settings, self._admin)

    def join(self, group: str, prefix: str, cluster: str | None = None) -> BrokerMember:
        return BrokerMember(self._brokers, self._settings, group, events_pattern(prefix, cluster))

    async def close(self) -> None:
        await asyncio.gather(self._events_writer.close(), self._public_writer.close(), self._admin.close())
