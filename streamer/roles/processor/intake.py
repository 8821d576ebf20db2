"""Hands one cluster's records to its engine. These run on the shared feeds, so no exception may leave them."""

import asyncio
from collections.abc import Callable, Sequence

from streamer.engine.engine import Engine
from streamer.kafka.cloudevents import Unreadable, decode
from streamer.kafka.log import MAX_MESSAGE_BYTES, Batch, Entry
from streamer.model.heartbeat import HEARTBEAT_KEY
from streamer.model.records import Eviction, Landing, Result, Violation
from streamer.roles.processor.metrics import Figures
from streamer.roles.processor.shared import Shared

MAX_HELD_BACK = 2000


class Rebuild(Exception):
    """The engine's state can't be trusted. `cause` is a metric's label."""

    def __init__(self, cause: str, why: str) -> None:
        super().__init__(why)
        self.cause = cause


class Intake:
    def __init__(self, cluster: str, engine: Engine, shared: Shared, figures: Figures, poison: set[int]) -> None:
        self._cluster = cluster
        self._engine = engine
        self._shared = shared
        self._figures = figures
        self._poison = poison  # Offsets of events on which an earlier engine raised.
        self.live = False  # The replays are over.
        self.replay_end = 0  # Where the events topic ended when the replays began.
        self._held_back: list[Entry] = []
        self.news = asyncio.Event()
        self.status_due = asyncio.Event()
        self.unjudged = 0  # Events since the last `advance`.
        self.oldest_unjudged: float | None = None  # When the log took the first of them.
        self._failure: Exception | None = None
        self._failed = asyncio.Event()

    async def raise_failure(self) -> None:
        await self._failed.wait()
        self.check()

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def events(self, batch: Batch) -> None:
        if batch.rewound:
            self._poison.clear()
            self._fail(Rebuild("recreated", f"the topic {batch.topic} was recreated or cut"))
        self._apply_events(batch.entries if self.live else self._hold_back(batch.entries))

    def go_live(self) -> None:
        self.live = True
        held, self._held_back = self._held_back, []
        self._apply_events(held)

    def _hold_back(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Returns those to apply now. The latest heartbeat past the replay's end waits, with all that follows it.

        It counts only once the engine is restored, and the next may be seconds away.
        """
        if not entries or entries[-1].offset < self.replay_end:
            return entries
        waiting = [*self._held_back, *entries]
        beats = (at for at, entry in enumerate(waiting) if entry.key == HEARTBEAT_KEY)
        cut = max((at for at in beats if waiting[at].offset >= self.replay_end), default=len(waiting))
        if len(waiting) - cut > MAX_HELD_BACK:
            cut = len(waiting)
        self._held_back = waiting[cut:]
        return waiting[:cut]

    def _apply_events(self, entries: Sequence[Entry]) -> None:
        if self._poison:
            entries = [entry for entry in entries if entry.offset not in self._poison]
        if self._failure or not entries:
            return
        now, apply = self._shared.clock(), self._engine.apply_event
        try:
            for entry in entries:
                if not apply(entry.key or b"", entry.value, now):
                    self._skip("events", entry, "it is no slim object or heartbeat")
        except Exception as error:
            # The next engine leaves it out. The heartbeats then don't match, and the cluster shows as Stale.
            self._poison.add(entry.offset)
            self._fail(error)
        self._figures.counts["events_applied",] += len(entries)
        if self.live:
            self._figures.lag = max(0, now - entries[-1].timestamp / 1000)
            self.oldest_unjudged = self.oldest_unjudged or entries[0].timestamp / 1000
            self.unjudged += len(entries)
            self.news.set()

    def evictions(self, batch: Batch) -> None:
        self._records("evictions", batch, Eviction)

    def results(self, batch: Batch) -> None:
        self._records("results", batch, Result, Landing)

    def violation(self, violation_id: str, entry: Entry | None) -> None:
        seen = None
        if entry is not None:
            try:
                seen = decode(entry, Violation)
                if (seen.cluster, seen.id) != (self._cluster, violation_id):
                    raise Unreadable("its key names another violation")
                if len(violation_id) + len(entry.value or b"") > MAX_MESSAGE_BYTES // 2:
                    raise Unreadable("it is too large to be written again as Stale or resolved")
            except Unreadable as error:
                self._skip("violations", entry, str(error))
                seen = None
        self.tell(lambda engine: engine.see_violation(violation_id, seen if seen and seen.state == "open" else None))

    def tell(self, change: Callable[[Engine], None]) -> None:
        try:
            change(self._engine)
        except Exception as error:
            self._fail(error)
        self.news.set()

    def _records(self, topic: str, batch: Batch, *kinds: type[Eviction | Result | Landing]) -> None:
        for entry in batch.entries:
            try:
                record = decode(entry, *kinds)
                if record.cluster != self._cluster:
                    raise Unreadable("it names another cluster")
            except Unreadable as error:
                self._skip(topic, entry, str(error))
            else:
                self._apply(record)
        self.status_due.set()

    def _apply(self, record: Eviction | Result | Landing) -> None:
        match record:
            case Eviction():
                self.tell(lambda engine: engine.apply_eviction(record))
            case Landing():
                self.tell(lambda engine: engine.apply_landing(record))
            case Result():
                self.tell(lambda engine: engine.apply_result(record))
                if self.live:
                    self._figures.counts["command_results", record.outcome] += 1

    def _skip(self, topic: str, entry: Entry, why: str) -> None:
        self._figures.counts["unreadable_records", topic] += 1
        text = f"skipped an unreadable record among the {topic} of {self._cluster}"
        self._shared.warnings.warn(text, cluster=self._cluster, offset=entry.offset, cause=why)

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._failed.set()
