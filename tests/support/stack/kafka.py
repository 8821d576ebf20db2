"""A real Kafka broker, read and written through confluent-kafka so that the product's client never checks itself."""

import contextlib
import json
import math
import shutil
import time
import uuid
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, ResourceType

from tests.support.stack import tools
from tests.support.stack.processes import LOOPBACK, Process, free_port, scratch_folder
from tests.support.stack.waiting import wait_until

START_TIMEOUT = 180
REQUEST_TIMEOUT = 60
JVM_OPTIONS = ["-Xms64m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
CLUSTER_ID = "c3RyZWFtZXItdGVzdHMtMQ"

PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,  # A killed broker cannot come back sooner.
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "log.segment.delete.delay.ms": 1000,
    "num.network.threads": 2,
    "num.io.threads": 2,
    "background.threads": 2,
}
BROKERS_DEFAULT = -1  # As a replication factor.
QUICK_COMPACTION = {"max.compaction.lag.ms": 100, "delete.retention.ms": 100}


class Record(NamedTuple):
    key: str | None
    value: bytes | None  # None in a tombstone
    headers: dict[str, str]
    partition: int
    offset: int

    @property
    def json(self):
        return None if self.value is None else json.loads(self.value)


def results(futures):
    return [future.result(REQUEST_TIMEOUT) for future in futures.values()]


class Kafka:
    """One broker on loopback. `brokers` is its address, and stays the same across restarts."""

    heap = "512m"

    def __init__(self, properties=None):
        self.folder = scratch_folder("kafka")
        self.brokers = f"{LOOPBACK}:{free_port()}"
        self.process = None
        self.outages = []  # [start, end] of each `restart`
        self._properties = {**PROPERTIES, **(properties or {})}
        self._listeners = {"PLAINTEXT": ("PLAINTEXT", self.brokers)}
        self.controller = f"{LOOPBACK}:{free_port()}"
        self._file = self.folder / "server.properties"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        java = [tools.java(), *JVM_OPTIONS, f"-Xmx{self.heap}", "-cp", tools.kafka_jars() / "*"]
        if not self._file.exists():
            self._write_properties()
            command = [*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._file]
            formatting = Process("format", command, self.folder)
            assert formatting.wait(START_TIMEOUT) == 0, formatting.tail()
        self.process = Process("kafka", [*java, "kafka.Kafka", self._file], self.folder)
        self.process.wait_for_log("Kafka Server started", START_TIMEOUT)
        self.admin = AdminClient(self._client())

    def kill(self):
        self.process.kill()

    def kill_one(self):
        self.kill()

    def restart(self):
        """kill -9 of one broker, then start on the same data."""
        self.outages.append(outage := [time.time(), math.inf])
        self.kill_one()
        self.start()
        outage[1] = time.time()

    def reset(self):
        """Leave the broker running, with no topics and no consumer group that has lost its members."""
        self.process.resume()
        if not self.process.running:
            self.start()
        self.delete_topics(*self.topics())
        for group in self.admin.list_consumer_groups().result(REQUEST_TIMEOUT).valid:
            with contextlib.suppress(KafkaException):  # A killed member stays until its session times out.
                results(self.admin.delete_consumer_groups([group.group_id]))

    def topics(self) -> list[str]:
        return sorted(name for name in self.admin.list_topics(timeout=REQUEST_TIMEOUT).topics if name[:2] != "__")

    def create_topic(self, topic, config=None, partitions=1):
        config = {key: str(value) for key, value in (config or {}).items()}
        results(self.admin.create_topics([NewTopic(topic, partitions, BROKERS_DEFAULT, config=config)]))
        wait_until(lambda: topic in self.topics(), what=f"topic {topic}")

    def delete_topics(self, *topics):
        if topics:
            results(self.admin.delete_topics(list(topics)))
            wait_until(lambda: not set(topics) & set(self.topics()), what=f"the deletion of {topics}")

    def topic_config(self, topic) -> dict[str, str]:
        [entries] = results(self.admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]))
        return {name: entry.value for name, entry in entries.items()}

    def configure_topic(self, topic, config):
        entries = [ConfigEntry(k, str(v), incremental_operation=AlterConfigOpType.SET) for k, v in config.items()]
        change = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        results(self.admin.incremental_alter_configs([change]))

    def compact_quickly(self, topic):
        """Have a compacted topic cleaned within seconds. Keep writing: the newest segment is never cleaned."""
        self.configure_topic(topic, QUICK_COMPACTION)

    def produce(self, topic, key, value, headers=None):
        """Write one record and wait for its acknowledgement. A dict is sent as JSON."""
        producer = Producer(self._client({"message.max.bytes": 100 << 20, "message.timeout.ms": 30_000}))
        errors = []
        value = json.dumps(value) if isinstance(value, dict) else value
        producer.produce(topic, value, key, headers=headers or {}, on_delivery=lambda error, _: errors.append(error))
        producer.flush()
        if errors != [None]:
            raise KafkaException(*errors)

    def read(self, topic) -> list[Record]:
        """Every record now in the topic; none if there is no such topic."""
        with contextlib.closing(_Reader(self, topic)) as reader:
            return reader.catch_up()

    def follow(self, topic) -> "_Reader":
        """A reader whose `catch_up()` gives what is new each time. Close it."""
        return _Reader(self, topic)

    def latest(self, topic) -> dict[str, Record]:
        """What full compaction would leave: each key's last record, unless that is a tombstone."""
        last = {record.key: record for record in self.read(topic)}
        return {key: record for key, record in last.items() if record.value is not None}

    def wait_for(self, topic, matches=lambda record: True, timeout=60) -> Record:
        """The first record, old or new, that `matches`. The topic need not exist yet."""
        seen = []

        def found():
            seen.extend(fresh := reader.catch_up())
            return next(filter(matches, fresh), None)

        with contextlib.closing(_Reader(self, topic)) as reader:
            try:
                return wait_until(found, timeout, f"a matching record on {topic}")
            except TimeoutError as error:
                error.add_note("\n".join([f"The last of {len(seen)} records:", *map(repr, seen[-10:])]))
                raise

    def _client(self, options=None):
        return {"bootstrap.servers": self.brokers, "reconnect.backoff.max.ms": 500, "log_level": 0, **(options or {})}

    def _write_properties(self):
        listeners = {**self._listeners, "CONTROLLER": ("PLAINTEXT", self.controller)}
        properties = {
            "log.dirs": self.folder / "data",
            "controller.quorum.voters": f"1@{self.controller}",
            "listeners": ",".join(f"{name}://{address}" for name, (_, address) in listeners.items()),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, (kind, _) in listeners.items()),
            **self._properties,
        }
        self._file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))


class _Reader:
    """Reads a topic from its beginning, outside any consumer group."""

    def __init__(self, kafka, topic):
        options = {"group.id": str(uuid.uuid4()), "enable.auto.commit": False, "auto.offset.reset": "earliest"}
        self._consumer = Consumer(kafka._client({**options, "enable.partition.eof": True, "fetch.wait.max.ms": 50}))
        self._topic = topic
        self._unfinished = None  # the partitions whose end has not been reached, once the topic exists

    def close(self):
        self._consumer.close()

    def catch_up(self) -> list[Record]:
        """The records since the last call. The first call that finds the topic reads to its end."""
        if self._unfinished is None:
            partitions = self._consumer.list_topics(self._topic, REQUEST_TIMEOUT).topics[self._topic].partitions
            if not partitions:
                return []
            self._consumer.assign([TopicPartition(self._topic, number, OFFSET_BEGINNING) for number in partitions])
            self._unfinished = set(partitions)
        records = []
        while (message := self._consumer.poll(REQUEST_TIMEOUT if self._unfinished else 0)) is not None:
            if not message.error():
                records.append(_record(message))
            elif message.error().code() == KafkaError._PARTITION_EOF:
                self._unfinished.discard(message.partition())
            else:
                raise KafkaException(message.error())
        if self._unfinished:
            raise TimeoutError(f"{self._topic} could not be read to its end")
        return records


def _record(message) -> Record:
    def text(raw):
        return None if raw is None else raw.decode(errors="replace")

    headers = {name: text(value) for name, value in message.headers() or ()}
    return Record(text(message.key()), message.value(), headers, message.partition(), message.offset())
