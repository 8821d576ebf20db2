"""Defines the `Log` protocol, which the roles use whether the records are on Kafka or in memory.

Only partition 0 is used, so a topic and an offset name a record. Each call makes one attempt, within a deadline,
and raises `LogError` if that fails; streamer.kafka.reading and streamer.runtime.retry add the retries:

    topics = Topics(settings.kafka.topics)
    async with open_log(settings) as log:
        await retry(lambda: log.ensure(topics.results("prod")))
        message = cloudevents.encode(result)
        await retry(lambda: log.write(topics.results("prod").name, [message]))  # A resend keeps its ce_id.
        async for batch in follow(log, topics.evictions("prod"), offset=0):
            ...
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from streamer.kafka.topics import Topic
from streamer.model.errors import StreamerError, TransientError

Headers = Sequence[tuple[str, bytes]]

DEADLINE = 15.0  # Seconds, for any one request.
MAX_MESSAGE_BYTES = 900_000  # Key and value together; brokers take 1 MiB a batch by default.


class LogError(TransientError):
    """A failure that may pass: no broker, a missing permission, a missing topic. Say it and try again."""


class MissingTopic(LogError):
    """Says that the topic does not exist. `Log.ensure` may create it."""

    def __init__(self, topic: str) -> None:
        super().__init__(f"the topic {topic} does not exist; `streamer topics` prints how to create it")


class UnsafeTopic(StreamerError):
    """The topic's settings would lose data. Only an operator can cure that."""


class Oversized(StreamerError):
    """A message is over MAX_MESSAGE_BYTES. Nothing of its call was written, and trying again can't help."""


class Message(NamedTuple):
    """Holds a record that is to be written."""

    key: bytes
    value: bytes | None  # None is a tombstone.
    headers: Headers = ()

    @property
    def size(self) -> int:
        return len(self.key) + len(self.value or b"")


class Entry(Struct, gc=False):
    """Holds a record that was read. aiokafka's records have the same attributes, and are passed on as they are."""

    offset: int
    timestamp: int  # When the log took it, in milliseconds of the log's clock.
    key: bytes | None  # Anybody may have written the record, so it may lack even a key.
    value: bytes | None
    headers: Headers


class Batch(NamedTuple):
    """The next entries of one topic. Compaction leaves gaps, so go by `position`, not by the last entry's offset."""

    topic: str
    entries: Sequence[Entry]
    position: int  # The next offset to be read. All before `end` has been read once this is at least `end`.
    rewound: bool = False  # Our place was gone (a recreated topic, or retention): reading starts over. No entries.
    error: LogError | None = None  # The topic can't be read just now; the reader tries again by itself. No entries.


class LogReader(Protocol):
    """Follows any number of topics, fairly. One task polls it; any task may call `seek` and `drop` meanwhile."""

    def seek(self, topic: str, offset: int) -> None:
        """Read this topic from `offset` on. Zero means from its oldest record."""

    def drop(self, topic: str) -> None:
        """Stop reading this topic, if it is being read."""

    async def poll(self, timeout: float) -> list[Batch]:
        """Returns up to a few hundred entries as soon as there are any, or [] after `timeout`. It always yields."""

    async def close(self) -> None: ...


class Assignment(NamedTuple):
    topics: frozenset[str]
    interrupted: bool  # We were out of the group since the last one, so another member may have held these meanwhile.


class GroupMember(Protocol):
    """Takes part in a consumer group, which assigns topics evenly and moves as few of them as it can."""

    async def next_assignment(self) -> Assignment:
        """Wait until the topics have been assigned again. The member keeps trying to join, and logs why it can't."""

    async def confirm(self, positions: Mapping[str, int], note: str = "") -> bool:
        """Commit these positions. True proves that we hold their topics now, and have since this call began."""

    async def last_note(self, topic: str) -> str:
        """Returns the metadata of the topic's latest offset commit. A member that lost the topic can't change it."""

    async def close(self) -> None:
        """Leave the group, so that the others take over at once."""


class Log(Protocol):
    """Administers, writes and reads topics."""

    async def ensure(self, topic: Topic) -> None:
        """Create the topic if it is missing and we may. Raises UnsafeTopic if it exists with harmful settings."""

    async def verify(self, topic: Topic) -> None:
        """Checks the topic as `ensure` does, but never creates it."""

    async def delete(self, topic: str) -> None:
        """Delete the topic, if it exists."""

    async def topics(self, prefix: str) -> list[str]:
        """The topics with this prefix that we may see, sorted."""

    async def write(self, topic: str, messages: Sequence[Message]) -> list[int]:
        """Append the messages in order, and return each one's offset once all are acknowledged.

        Awaiting this is the back-pressure: nothing is queued beyond the call, so pass many messages at once for speed.
        After a LogError or a cancellation, any leading part of them may have been written. Offsets that don't follow
        on from the last call's mean that somebody else wrote, or that the topic was recreated.
        """

    async def end(self, topic: str) -> int:
        """The offset that the next record will get."""

    async def offset_at(self, topic: str, time: float) -> int:
        """The offset of the first record taken at or after `time` (epoch seconds), else the end."""

    def reader(self) -> LogReader: ...

    def join(self, group: str, prefix: str, cluster: str | None = None) -> GroupMember:
        """Join a group and subscribe to the topics that are `prefix` and a cluster's name, or only to `cluster`'s."""

    async def close(self) -> None: ...


def refuse_oversized(topic: str, messages: Sequence[Message]) -> None:
    for message in messages:
        if message.size > MAX_MESSAGE_BYTES:
            key = message.key[:200].decode(errors="replace")
            raise Oversized(f"{key} takes {message.size} bytes; a record of {topic} may take {MAX_MESSAGE_BYTES}")
