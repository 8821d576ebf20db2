"""Reads everything that a processor needs from Kafka, for all the clusters that it owns."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from streamer.kafka import cloudevents
from streamer.kafka.clusters_table import ClustersTable
from streamer.kafka.log import Batch, Log
from streamer.kafka.topics import Topics
from streamer.model.records import Violation
from streamer.roles.processor.consumer import SharedConsumer, Subscription
from streamer.roles.processor.violations_table import OwnWrites, ViolationsTable
from streamer.runtime.health import Health
from streamer.runtime.retry import ThrottledLogger, retry


class Consumers:
    """Runs the processor's three consumers, and keeps the two fleet-wide topics as tables.

    Each fetch names every topic of its consumer, so the busy events topics are kept apart from the many quiet ones.
    """

    def __init__(
        self, log: Log, topics: Topics, health: Health, warnings: ThrottledLogger, on_pauses: Callable[[], None]
    ) -> None:
        self._log, self._warnings, self._on_pauses = log, warnings, on_pauses
        self.events = SharedConsumer(log, warnings, health.probe("processor's events"), recreates=False)
        self.moves = SharedConsumer(log, warnings, health.probe("processor's moves"), recreates=True)
        self._fleet = SharedConsumer(log, warnings, health.probe("processor's shared topics"), recreates=True)
        self.violations = ViolationsTable()
        self.clusters = ClustersTable()
        self._stack = ExitStack()
        self._violations = self._stack.enter_context(self._fleet.subscribe(topics.violations, 0, self.violations.take))
        self._clusters = self._stack.enter_context(self._fleet.subscribe(topics.clusters, 0, self._take_clusters))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for consumer in (self.events, self.moves, self._fleet):
                tasks.create_task(consumer.run())

    async def close(self) -> None:
        self._stack.close()
        await asyncio.gather(self.events.close(), self.moves.close(), self._fleet.close())

    async def catch_up(self, *subscriptions: Subscription) -> None:
        """Waits for these in turn, and then for both tables, to reach the end that each topic has by then."""
        for subscription in (*subscriptions, self._violations, self._clusters):
            await retry(partial(subscription.catch_up, self._log), self._warnings)

    async def write_violations(self, violations: list[Violation], own_writes: OwnWrites) -> None:
        """Writes them so that the table knows them as ours when they come back."""
        keyed = [(one.id, message) for one in violations for message in cloudevents.encode_violation(one)]
        ids, messages = [violation_id for violation_id, _ in keyed], [message for _, message in keyed]
        own_writes.begin_write(ids)
        read_up_to = self._violations.position
        offsets = await retry(partial(self._log.write, self._violations.topic.name, messages), self._warnings)
        if offsets[0] < min(read_up_to, self._violations.position):
            self._fleet.start_over(self._violations)  # The topic was recreated, and the consumer has not noticed.
        own_writes.end_write(dict(zip(ids, offsets, strict=True)))

    def _take_clusters(self, batch: Batch) -> None:
        pauses = dict(self.clusters.pauses)
        for problem in self.clusters.take(batch):
            self._warnings.warn(f"an unreadable record is on {batch.topic}", cause=problem)
        if self.clusters.pauses != pauses:
            self._on_pauses()
