"""Reads the events topic back before the informer writes to it."""

import asyncio
import random
from collections.abc import Callable
from contextlib import aclosing
from typing import NamedTuple

import structlog

from streamer.kafka import cloudevents
from streamer.kafka.log import Entry, Log
from streamer.kafka.reading import read_back
from streamer.kafka.topics import Topic
from streamer.model.heartbeat import HEARTBEAT_KEY, Heartbeat
from streamer.model.ledger import Ledger
from streamer.roles.informer.metrics import InformerMetrics
from streamer.settings.schema import Timings

logger = structlog.get_logger()


class TopicState(NamedTuple):
    ledger: Ledger
    end: int
    rival: Heartbeat | None  # Another cluster's newest heartbeat, unless it is old and one of ours follows it.


class TopicReader:
    """Finds what the events topic holds, and waits while another cluster (a twin) writes under the same name."""

    def __init__(
        self,
        log: Log,
        topic: Topic,
        cluster_uid: str,
        timings: Timings,
        clock: Callable[[], float],
        metrics: InformerMetrics,
    ) -> None:
        self._log = log
        self._topic = topic
        self._cluster_uid = cluster_uid
        self._timings = timings
        self._clock = clock
        self._metrics = metrics
        self._last_before_silence: Heartbeat | None = None
        self.twin: str | None = None  # The UID of the cluster that we are giving way to.

    async def read(self) -> TopicState:
        """What the topic holds. Returns only once we may write to it."""
        await self._log.ensure(self._topic)
        while True:
            found = await self._read(0)
            if found.rival is None or found.rival == self._last_before_silence:
                return found
            await self._wait_for_silence(found)

    async def _read(self, offset: int) -> TopicState:
        ledger, rival = Ledger(), None
        async with aclosing(read_back(self._log, self._topic.name, offset)) as batches:
            async for batch in batches:
                offset = batch.position
                for entry in batch.entries:
                    if entry.key == HEARTBEAT_KEY:
                        rival = self._rival_after(entry, rival)
                    elif entry.key is not None:
                        ledger.record(entry.key, entry.value)
        return TopicState(ledger, offset, rival)

    def _rival_after(self, entry: Entry, rival: Heartbeat | None) -> Heartbeat | None:
        try:
            heartbeat = cloudevents.decode(entry, Heartbeat)
        except cloudevents.Unreadable:
            return rival  # Our next heartbeat replaces it.
        if heartbeat.cluster_uid != self._cluster_uid:
            return heartbeat
        # Twins that started together would each find their own heartbeat last, so a fresh rival counts even then.
        return rival if rival and self._freshness(rival) > 0 else None

    async def _wait_for_silence(self, found: TopicState) -> None:
        """Wait until the rival has fallen silent. A heartbeat that looks old may just come from a slow clock."""
        try:
            while rival := found.rival:
                if self._freshness(rival) > 0 or self.twin:
                    logger.error(
                        "a twin cluster writes under this name, so nothing is published; give each its own --cluster",
                        topic=self._topic.name,
                        our_uid=self._cluster_uid,
                        their_uid=rival.cluster_uid,
                        their_informer=rival.informer,
                    )
                self.twin, self._last_before_silence = rival.cluster_uid, rival
                self._metrics.twin.set(1)
                wait = max(min(self._freshness(rival), self._timings.stale_after), 2 * self._timings.heartbeat)
                await asyncio.sleep(wait + random.uniform(0, self._timings.heartbeat / 2))
                found = await self._read(found.end)
            logger.info("the other cluster of this name is silent; taking over its topic", their_uid=self.twin)
        except BaseException:
            self._last_before_silence = None
            raise
        finally:
            self.twin = None
            self._metrics.twin.set(0)

    def _freshness(self, heartbeat: Heartbeat) -> float:
        """For how many more seconds it counts."""
        return heartbeat.time.timestamp() + self._timings.stale_after - self._clock()
