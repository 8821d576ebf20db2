"""A cluster's commands and landings on their way out, in order."""

import asyncio
from collections.abc import Callable

import structlog

from streamer.kafka import cloudevents
from streamer.model.records import Eviction, Landing
from streamer.retry import retry
from streamer.roles.processor.metrics import Figures
from streamer.roles.processor.ownership import Ownership
from streamer.roles.processor.shared import Shared

MAX_QUEUED = 1000

logger = structlog.get_logger()


class Outbox:
    def __init__(self, shared: Shared, ownership: Ownership, figures: Figures, on_sent: Callable[[], None]) -> None:
        self._shared = shared
        self._ownership = ownership
        self._figures = figures
        self._on_sent = on_sent
        self.queue: asyncio.Queue[Eviction | Landing] = asyncio.Queue(MAX_QUEUED)
        self.undelivered = 0  # Commands that the engine has made, queued yet or not.

    async def run(self) -> None:
        while True:
            record = await self.queue.get()
            if isinstance(record, Landing):
                await self._send_landing(record)
            else:
                await self._send_command(record)
                self.undelivered -= 1
            self._on_sent()

    async def _send_landing(self, landing: Landing) -> None:
        shared, message = self._shared, cloudevents.encode(landing)
        topic = shared.topics.results(landing.cluster).name
        await retry(lambda: shared.log.write(topic, [message]), shared.warnings)
        self._figures.counts["landings", str(landing.helped).lower()] += 1

    async def _send_command(self, command: Eviction) -> None:
        shared, message = self._shared, cloudevents.encode(command)
        details = {"cluster": command.cluster, "pod": command.pod, "rule": command.rule, "eviction": command.id}

        async def attempt() -> None:
            await self._ownership.confirm()
            if shared.clock() >= command.expires.timestamp():
                logger.warning("a command expired before it could be written", **details)
                return
            await shared.log.write(shared.topics.evictions(command.cluster).name, [message])
            self._figures.counts["commands", command.rule] += 1
            logger.info("ordered an eviction", **details)

        with self._ownership.announcing(command):
            await retry(attempt, shared.warnings)
