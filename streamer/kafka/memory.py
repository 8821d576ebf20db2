"""Implements the log in memory, for `streamer run` and simulations. It waits only on the loop, so fake time works."""

import asyncio
import bisect
import contextlib
import re
import time
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

from streamer.kafka.assignor import assign_visible
from streamer.kafka.log import Assignment, Batch, Entry, Message, MissingTopic, refuse_oversized
from streamer.kafka.topics import HISTORY, Topic, events_pattern

POLL_ENTRIES = 200
CLEAN_EVERY = 1000  # A topic is cleaned when it has grown by this many entries, or by half if that is more.
MAX_RETAINED = 100_000  # Entries of a topic that is not compacted.
MISSING_TOPIC_WAIT = 1.0


class _Partition:
    """Holds one topic's records, and applies compaction or retention."""

    def __init__(self, compacted: bool) -> None:
        self.compacted = compacted
        self.entries: list[Entry] = []
        self.start = 0
        self.end = 0
        self.clean_at = CLEAN_EVERY

    def index_of(self, offset: int) -> int:
        return bisect.bisect_left(self.entries, offset, key=attrgetter("offset"))

    def clean(self, now: float, slowest_reader: int) -> None:
        if self.compacted:
            latest = {entry.key: entry for entry in self.entries}
            # A reader that is only a little behind misses nothing, and none misses a deletion.
            recent = max(slowest_reader, self.end - MAX_RETAINED)
            self.entries = [
                entry
                for entry in self.entries
                if entry.offset >= recent
                or (latest[entry.key] is entry and (entry.value is not None or entry.offset >= slowest_reader))
            ]
        else:
            self.entries = [
                entry for entry in self.entries[-MAX_RETAINED:] if entry.timestamp >= (now - HISTORY) * 1000
            ]
            self.start = self.entries[0].offset if self.entries else self.end
        self.clean_at = len(self.entries) + max(CLEAN_EVERY, len(self.entries) // 2)


class MemoryLog:
    """Implements a `Log` that roles may share. Closing it loses nothing, so a simulated role can restart on it."""

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self.partitions: dict[str, _Partition] = {}
        self.readers: list[MemoryReader] = []
        self.members: list[MemoryMember] = []
        self.notes: dict[tuple[str, str], str] = {}  # By group and topic.

    async def ensure(self, topic: Topic) -> None:
        if topic.name not in self.partitions:
            self.partitions[topic.name] = _Partition(topic.compacted)
            self.rebalance()

    async def verify(self, topic: Topic) -> None:
        self._partition(topic.name)

    async def delete(self, topic: str) -> None:
        if self.partitions.pop(topic, None):
            self.rebalance()
            self._wake_readers(topic)

    async def topics(self, prefix: str) -> list[str]:
        return sorted(name for name in self.partitions if name.startswith(prefix))

    async def write(self, topic: str, messages: Sequence[Message]) -> list[int]:
        refuse_oversized(topic, messages)
        await asyncio.sleep(0)
        partition = self._partition(topic)
        offsets = range(partition.end, partition.end + len(messages))
        timestamp = int(self._clock() * 1000)
        partition.entries += [Entry(at, timestamp, *message) for at, message in zip(offsets, messages, strict=True)]
        partition.end = offsets.stop
        if len(partition.entries) >= partition.clean_at:
            self.clean(topic)
        self._wake_readers(topic)
        return list(offsets)

    async def end(self, topic: str) -> int:
        return self._partition(topic).end

    async def offset_at(self, topic: str, time: float) -> int:
        partition = self._partition(topic)
        return next((entry.offset for entry in partition.entries if entry.timestamp >= int(time * 1000)), partition.end)

    def reader(self) -> "MemoryReader":
        self.readers.append(MemoryReader(self))
        return self.readers[-1]

    def join(self, group: str, prefix: str, cluster: str | None = None) -> "MemoryMember":
        self.members.append(MemoryMember(self, group, events_pattern(prefix, cluster)))
        self.rebalance()
        return self.members[-1]

    async def close(self) -> None:
        """There is no connection to close."""

    def clean(self, topic: str) -> None:
        """Compact the topic, or apply its retention, now."""
        partition = self.partitions[topic]
        positions = [reader.positions[topic] for reader in self.readers if topic in reader.positions]
        partition.clean(self._clock(), min(positions, default=partition.end))

    def rebalance(self) -> None:
        for group in dict.fromkeys(member.group for member in self.members):
            members = {f"{place:06}": member for place, member in enumerate(self.members) if member.group == group}
            visible = {name: list(filter(member.pattern.match, self.partitions)) for name, member in members.items()}
            for name, share in assign_visible(visible, {name: member.held for name, member in members.items()}).items():
                members[name].assign(frozenset(share))

    def _partition(self, topic: str) -> _Partition:
        if topic not in self.partitions:
            raise MissingTopic(topic)
        return self.partitions[topic]

    def _wake_readers(self, topic: str) -> None:
        for reader in self.readers:
            if topic in reader.positions:
                reader.wake_up.set()


class MemoryReader:
    """Implements `LogReader` for a `MemoryLog`."""

    def __init__(self, log: MemoryLog) -> None:
        self._log = log
        self.positions: dict[str, int] = {}
        self.wake_up = asyncio.Event()
        self._missing_until: dict[str, float] = {}

    def seek(self, topic: str, offset: int) -> None:
        self.positions[topic] = offset
        self.wake_up.set()

    def drop(self, topic: str) -> None:
        self.positions.pop(topic, None)
        self._missing_until.pop(topic, None)

    async def poll(self, timeout: float) -> list[Batch]:
        await asyncio.sleep(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while True:
                    for topic in self.positions:
                        if batch := self._next(topic):
                            del self.positions[topic]  # It goes to the back of the queue.
                            self.positions[topic] = batch.position
                            return [batch]
                    self.wake_up.clear()
                    await self.wake_up.wait()
        return []

    async def close(self) -> None:
        if self in self._log.readers:
            self._log.readers.remove(self)

    def _next(self, topic: str) -> Batch | None:
        position = self.positions[topic]
        partition = self._log.partitions.get(topic)
        if partition is None:
            now = asyncio.get_running_loop().time()
            if now < self._missing_until.get(topic, now):
                return None
            self._missing_until[topic] = now + MISSING_TOPIC_WAIT
            return Batch(topic, (), position, error=MissingTopic(topic))
        was_missing = self._missing_until.pop(topic, None) is not None
        if position and (was_missing or not partition.start <= position <= partition.end):
            return Batch(topic, (), 0, rewound=True)
        if position == partition.end:
            return None
        first = partition.index_of(position)
        entries = partition.entries[first : first + POLL_ENTRIES]
        return Batch(topic, entries, entries[-1].offset + 1 if len(entries) == POLL_ENTRIES else partition.end)


class MemoryMember:
    """Implements `GroupMember` for a `MemoryLog`. A simulation can also expel it from the group."""

    def __init__(self, log: MemoryLog, group: str, pattern: str) -> None:
        self._log = log
        self.group = group
        self.pattern = re.compile(pattern)
        self.held: frozenset[str] = frozenset()
        self._changed = asyncio.Event()
        self._interrupted = False

    def assign(self, topics: frozenset[str]) -> None:
        self.held = topics
        self._changed.set()

    async def next_assignment(self) -> Assignment:
        await self._changed.wait()
        self._changed.clear()
        interrupted, self._interrupted = self._interrupted, False
        return Assignment(self.held, interrupted)

    async def confirm(self, positions: Mapping[str, int], note: str = "") -> bool:
        holds = self in self._log.members and self.held.issuperset(positions)
        if holds:
            self._log.notes |= {(self.group, topic): note for topic in positions}
        return holds

    async def last_note(self, topic: str) -> str:
        return self._log.notes.get((self.group, topic), "")

    async def close(self) -> None:
        if self in self._log.members:
            self.expel()

    def expel(self) -> None:
        """Removes this member without telling it, as a broker does when its session times out."""
        self._log.members.remove(self)
        self._log.rebalance()

    def rejoin(self) -> None:
        self._interrupted = True
        self._log.members.append(self)
        self._log.rebalance()
