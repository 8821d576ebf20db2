"""Keeps the violations topic in memory, and tells this processor's own records from other writers'."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from streamer.kafka.log import Batch, Entry

# Called with a violation's id when somebody else wrote its latest record. The entry is None if it was deleted.
Observer = Callable[[str, Entry | None], None]


class OwnWrites:
    """Tells our own writes for one cluster, as they come back, from other people's, which it reports."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._writing: dict[str, Entry | None] = {}  # With the last record that came while the write was under way.
        self._written: dict[str, int] = {}  # The offset of our last write, until the consumer has reached it.

    def begin_write(self, ids: Sequence[str]) -> None:
        self._writing = dict.fromkeys(ids)

    def end_write(self, offsets: dict[str, int]) -> None:
        arrived, self._writing = self._writing, {}
        self._written.update(offsets)
        for violation_id, entry in arrived.items():
            if entry is not None:
                self.see(violation_id, entry)

    def see(self, violation_id: str, entry: Entry) -> None:
        if violation_id in self._writing:
            self._writing[violation_id] = entry
            return
        ours = self._written.get(violation_id, -1)
        if entry.offset >= ours:
            self._written.pop(violation_id, None)
        if entry.offset > ours:
            self._observer(violation_id, None if entry.value is None else entry)

    def wipe(self, held: Sequence[str]) -> None:
        """Reports every violation as deleted, and forgets our offsets, because the topic was recreated."""
        lost = [*held, *self._written]
        self._written.clear()
        self._writing = dict.fromkeys(self._writing)
        for violation_id in lost:
            self._observer(violation_id, None)


class ViolationsTable:
    """Holds the latest record of each violation, so that a new task need not read the topic again."""

    def __init__(self) -> None:
        self._entries: dict[str, dict[str, Entry]] = {}  # By cluster and id; decoded only by a cluster's owner.
        self._own_writes: dict[str, OwnWrites] = {}

    def take(self, batch: Batch) -> None:
        if batch.rewound:
            for cluster, writes in self._own_writes.items():
                writes.wipe(list(self._entries.get(cluster, ())))
            self._entries.clear()
        for entry in batch.entries:
            cluster, _, violation_id = (entry.key or b"").decode(errors="replace").partition("/")
            held = self._entries.setdefault(cluster, {})
            if entry.value is None:
                held.pop(violation_id, None)
            else:
                held[violation_id] = entry
            if not held:
                del self._entries[cluster]
            if owned := self._own_writes.get(cluster):
                owned.see(violation_id, entry)

    @contextmanager
    def own(self, cluster: str, observer: Observer) -> Iterator[OwnWrites]:
        """Reports each of the cluster's records on the topic, and then other writers' changes while the block runs."""
        for violation_id, entry in self._entries.get(cluster, {}).items():
            observer(violation_id, entry)
        writes = self._own_writes[cluster] = OwnWrites(observer)
        try:
            yield writes
        finally:
            del self._own_writes[cluster]
