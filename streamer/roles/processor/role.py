"""The processor role: joins the group, and takes up and releases clusters as the group shares them out."""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial

from streamer.kafka.clusters_table import ClustersTable
from streamer.kafka.log import Batch, Log
from streamer.kafka.topics import Topics
from streamer.retry import ThrottledLogger, retry
from streamer.roles.processor.board import Board
from streamer.roles.processor.feed import Feed
from streamer.roles.processor.heap import Heap
from streamer.roles.processor.metrics import Metrics
from streamer.roles.processor.owned import OwnedCluster
from streamer.roles.processor.shared import Shared
from streamer.roles.runtime import Runtime

READINESS_EVERY = 0.25


class Processor:
    def __init__(
        self, runtime: Runtime, log: Log, *, only: str | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        """With `only`, it stands for that one cluster."""
        self.heap = Heap()
        self._runtime = runtime
        self._log = log
        self._only = only
        self._clock = clock
        self._topics = Topics(runtime.settings.kafka.topics)
        self._register = ClustersTable()
        self._warnings = ThrottledLogger()
        self._owned: dict[str, OwnedCluster] = {}
        self._joined = False
        self._probe = runtime.health.probe("processor", stuck_after=None)
        runtime.on_reload(lambda _: self._see_settings())

    async def run(self) -> None:
        """Until cancelled. Raises UnsafeTopic if one of the topics that the fleet shares would lose data."""
        self._probe.not_ready("waiting for Kafka")
        for topic in (self._topics.violations, self._topics.clusters):
            await retry(partial(self._log.ensure, topic), self._warnings)
        async with AsyncExitStack() as stack:
            shared = self._connect(stack)
            stack.push_async_callback(self._release, self._owned)  # First of all, and so before we leave the group.
            async with asyncio.TaskGroup() as tasks:
                for feed in (shared.events_feed, shared.moves_feed, shared.fleet_feed):
                    tasks.create_task(feed.run())
                tasks.create_task(self._tell_readiness())
                tasks.create_task(self._follow_group(shared))

    def _connect(self, stack: AsyncExitStack) -> Shared:
        runtime, log, topics = self._runtime, self._log, self._topics
        events_feed = Feed(log, self._warnings, runtime.health.probe("processor's events"), recreates=False)
        moves_feed = Feed(log, self._warnings, runtime.health.probe("processor's moves"), recreates=True)
        fleet_feed = Feed(log, self._warnings, runtime.health.probe("processor's shared topics"), recreates=True)
        member = log.join(runtime.settings.kafka.group, topics.names.events_prefix, self._only)

        async def disconnect() -> None:
            await asyncio.gather(member.close(), events_feed.close(), moves_feed.close(), fleet_feed.close())

        stack.push_async_callback(disconnect)
        board = Board()
        return Shared(
            runtime=runtime,
            log=log,
            topics=topics,
            member=member,
            clock=self._clock,
            identity=f"{socket.gethostname()}/{os.getpid()}",
            events_feed=events_feed,
            moves_feed=moves_feed,
            fleet_feed=fleet_feed,
            board=board,
            board_cursor=stack.enter_context(fleet_feed.follow(topics.violations, 0, board.take)),
            register=self._register,
            register_cursor=stack.enter_context(fleet_feed.follow(topics.clusters, 0, self._take_register)),
            warnings=self._warnings,
            metrics=Metrics(runtime.registry, self._clock),
            heap=self.heap,
        )

    async def _follow_group(self, shared: Shared) -> None:
        while True:
            assignment = await shared.member.next_assignment()
            ours = {cluster for topic in assignment.topics if (cluster := self._topics.cluster_of(topic))}
            # After an interruption our commands in hand may have been overtaken by another owner's: start afresh.
            await self._release(cluster for cluster in self._owned if assignment.interrupted or cluster not in ours)
            for cluster in sorted(ours - self._owned.keys()):
                self._owned[cluster] = OwnedCluster(cluster, shared)
            self._joined = True

    async def _release(self, clusters: Iterable[str]) -> None:
        released = [self._owned.pop(cluster) for cluster in list(clusters)]
        for owned in released:
            owned.release()
        if released:
            await asyncio.wait([owned.task for owned in released])

    async def _tell_readiness(self) -> None:
        while True:
            restoring = [cluster for cluster, owned in self._owned.items() if owned.figures.engine is None]
            if not self._joined:
                self._probe.not_ready("joining the group")
            elif restoring:
                self._probe.not_ready(f"restoring {', '.join(restoring)}")
            else:
                self._probe.ready()
            await asyncio.sleep(READINESS_EVERY)

    def _take_register(self, batch: Batch) -> None:
        pauses = dict(self._register.pauses)
        for problem in self._register.take(batch):
            self._warnings.warn(f"an unreadable record is on {batch.topic}", cause=problem)
        if self._register.pauses != pauses:
            for owned in self._owned.values():
                if owned.tenure:
                    owned.tenure.see_pauses()

    def _see_settings(self) -> None:
        for owned in self._owned.values():
            if owned.tenure:
                owned.tenure.see_settings()
