"""Administers topics, and looks up their offsets."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.protocol.metadata import MetadataRequest

from streamer.kafka.broker.client import LazyClient
from streamer.kafka.broker.connector import denied
from streamer.kafka.log import LogError, MissingTopic, UnsafeTopic
from streamer.kafka.topics import Topic
from streamer.settings.kafka import KafkaSettings

# A new topic takes a moment to reach every broker.
PROPAGATION_ATTEMPTS = 50
PROPAGATION_WAIT = 0.1


class Admin:
    """Creates, checks, lists and deletes topics, and looks up their offsets."""

    def __init__(self, brokers: str, settings: KafkaSettings) -> None:
        self._may_create = settings.create_topics
        self._admin = LazyClient(brokers, settings, AIOKafkaAdminClient, lambda admin: admin.close())
        # A consumer that reads nothing: one that does would answer only after its long poll.
        self._offsets = LazyClient(brokers, settings, AIOKafkaConsumer)

    async def ensure(self, topic: Topic) -> None:
        try:
            await self.verify(topic)
        except MissingTopic:
            if not self._may_create:
                raise
            await self._create(topic)

    async def verify(self, topic: Topic) -> None:
        partitions = await self.partitions(topic.name)
        async with self._admin.attempt(f"describe {topic.name}") as admin:
            [response] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic.name)])
        code, message, _, _, entries = response.resources[0]
        _check(code, "DescribeConfigs", topic.name, message)
        if why := topic.why_unsafe(partitions, {name: value for name, value, *_ in entries if value is not None}):
            raise UnsafeTopic(f"the topic {why}")

    async def partitions(self, topic: str) -> int:
        """Returns the topic's number of partitions. Callers also use its error to learn why a topic can't be used."""
        async with self._admin.attempt(f"describe {topic}") as admin:
            # `describe_topics` would have a broker that creates topics on demand create this one, uncompacted.
            response = await admin._send_request(MetadataRequest([topic], allow_auto_topic_creation=False))
        code, _, _, partitions = response.topics[0]
        _check(code, "Describe", topic)
        return len(partitions)

    async def delete(self, topic: str) -> None:
        async with self._admin.attempt(f"delete {topic}") as admin:
            response = await admin.delete_topics([topic])
        _, code = response.topic_error_codes[0]
        if code != errors.UnknownTopicOrPartitionError.errno:
            _check(code, "Delete", topic)

    async def topics(self, prefix: str) -> list[str]:
        async with self._admin.attempt("list the topics") as admin:
            return sorted(name for name in await admin.list_topics() if name.startswith(prefix))

    async def start(self, topic: str) -> int:
        return int(await self._offset(topic, lambda consumer, partition: consumer.beginning_offsets([partition])))

    async def end(self, topic: str) -> int:
        return int(await self._offset(topic, lambda consumer, partition: consumer.end_offsets([partition])))

    async def offset_at(self, topic: str, time: float) -> int:
        end = await self.end(topic)  # First, so that a record which comes between the two requests is not skipped.
        milliseconds = max(0, int(time * 1000))
        found = await self._offset(
            topic, lambda consumer, partition: consumer.offsets_for_times({partition: milliseconds})
        )
        return end if found is None else int(found.offset)

    async def close(self) -> None:
        await asyncio.gather(self._admin.close(), self._offsets.close())

    async def _offset(self, topic: str, ask: Any) -> Any:
        await self.partitions(topic)  # For a missing topic, aiokafka would retry until its timeout.
        partition = TopicPartition(topic, 0)
        async with self._offsets.attempt(f"give an offset of {topic}") as consumer:
            return (await ask(consumer, partition))[partition]

    async def _create(self, topic: Topic) -> None:
        # The empty assignments let the replication factor be -1, the broker's default.
        wanted = NewTopic(topic.name, 1, -1, replica_assignments={}, topic_configs=dict(topic.config))
        async with self._admin.attempt(f"create {topic.name}") as admin:
            response = await admin.create_topics([wanted])
        _, code, message = response.topic_errors[0]
        if code != errors.TopicAlreadyExistsError.errno:
            _check(code, "Create", topic.name, message)
        for _ in range(PROPAGATION_ATTEMPTS):
            try:
                return await self.verify(topic)
            except MissingTopic:
                await asyncio.sleep(PROPAGATION_WAIT)
        raise MissingTopic(topic.name)


def _check(code: int, operation: str, topic: str, message: str | None = None) -> None:
    if code == errors.UnknownTopicOrPartitionError.errno:
        raise MissingTopic(topic)
    if code in (errors.TopicAuthorizationFailedError.errno, errors.ClusterAuthorizationFailedError.errno):
        raise denied(operation, "topic", topic)
    if code:
        raise LogError(f"Kafka refused {operation} on the topic {topic}: {message or errors.for_code(code).__name__}")
