"""Reads the events topic back before the informer writes to it."""

import asyncio
import random
from contextlib import aclosing
from typing import NamedTuple

import structlog

from streamer.kafka import cloudevents
from streamer.kafka.log import Entry
from streamer.kafka.reading import read_back
from streamer.model.heartbeat import HEARTBEAT_KEY, Heartbeat
from streamer.model.ledger import Ledger
from streamer.roles.informer.context import InformerContext

logger = structlog.get_logger()


class TopicState(NamedTuple):
    ledger: Ledger
    end: int
    foreign: Heartbeat | None  # Another cluster's newest heartbeat, unless it is old and one of ours follows it.


class TopicReader:
    """Finds what the events topic holds, and waits while another cluster (a twin) writes under the same name."""

    def __init__(self, context: InformerContext, cluster_uid: str) -> None:
        self._log, self._topic, self._metrics = context.log, context.topic, context.metrics
        self._clock, self._timings = context.clock, context.settings.timings
        self._cluster_uid = cluster_uid
        self._last_before_silence: Heartbeat | None = None
        self.twin: str | None = None  # The UID of the cluster that we are giving way to.

    async def read(self) -> TopicState:
        """What the topic holds. Returns only once we may write to it."""
        await self._log.ensure(self._topic)
        while True:
            found = await self._read(0)
            if found.foreign is None or found.foreign == self._last_before_silence:
                return found
            await self._wait_for_silence(found)

    async def _read(self, offset: int) -> TopicState:
        ledger, foreign = Ledger(), None
        async with aclosing(read_back(self._log, self._topic.name, offset)) as batches:
            async for batch in batches:
                offset = batch.position
                for entry in batch.entries:
                    if entry.key == HEARTBEAT_KEY:
                        foreign = self._foreign_after(entry, foreign)
                    elif entry.key is not None:
                        ledger.record(entry.key, entry.value)
        return TopicState(ledger, offset, foreign)

    def _foreign_after(self, entry: Entry, foreign: Heartbeat | None) -> Heartbeat | None:
        try:
            heartbeat = cloudevents.decode(entry, Heartbeat)
        except cloudevents.Unreadable:
            return foreign  # Our next heartbeat replaces it.
        if heartbeat.cluster_uid != self._cluster_uid:
            return heartbeat
        # Twins that start together each find their own heartbeat last, so a fresh foreign one still counts.
        return foreign if foreign and self._seconds_fresh(foreign) > 0 else None

    async def _wait_for_silence(self, found: TopicState) -> None:
        """Wait until the twin has fallen silent. A heartbeat that looks old may just come from a slow clock."""
        try:
            while foreign := found.foreign:
                if self._seconds_fresh(foreign) > 0 or self.twin:
                    logger.error(
                        "a twin cluster writes under this name, so nothing is published; give each its own --cluster",
                        topic=self._topic.name,
                        our_uid=self._cluster_uid,
                        their_uid=foreign.cluster_uid,
                        their_informer=foreign.informer,
                    )
                self.twin, self._last_before_silence = foreign.cluster_uid, foreign
                self._metrics.twin.set(1)
                wait = max(min(self._seconds_fresh(foreign), self._timings.stale_after), 2 * self._timings.heartbeat)
                await asyncio.sleep(wait + random.uniform(0, self._timings.heartbeat / 2))
                found = await self._read(found.end)
            logger.info("the other cluster of this name is silent; taking over its topic", their_uid=self.twin)
        except BaseException:
            self._last_before_silence = None
            raise
        finally:
            self.twin = None
            self._metrics.twin.set(0)

    def _seconds_fresh(self, heartbeat: Heartbeat) -> float:
        """Returns how long it is until the heartbeat is stale."""
        return heartbeat.time.timestamp() + self._timings.stale_after - self._clock()
