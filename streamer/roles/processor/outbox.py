"""A cluster's commands and landings on their way out, in order, and the proof that we may still send them."""

import asyncio
import math
from collections.abc import Callable

import structlog

from streamer.kafka import cloudevents
from streamer.kafka.retry import persist
from streamer.model.records import Eviction, Landing
from streamer.roles.processor.feed import Cursor
from streamer.roles.processor.metrics import Figures
from streamer.roles.processor.shared import Shared

TRUSTED_FOR = 10.0  # The group gives a silent member's clusters away no sooner.
OLDEST_PROOF = 5.0  # An older answer may have lain unread in a frozen process, while another took over.
CONFIRM_AGAIN_AFTER = 1.0
MAX_QUEUED = 1000

logger = structlog.get_logger()


class Ownership:
    def __init__(self, shared: Shared, events: Cursor) -> None:
        self._member = shared.member
        self._events = events
        self._time = asyncio.get_running_loop().time
        self._confirmed_at = -math.inf

    async def confirm(self) -> None:
        """Returns once a group commit has proved the cluster ours. If it is not, the next assignment cancels us."""
        while True:
            asked_at = self._time()
            if not await self._member.confirm({self._events.topic.name: self._events.position}):
                await asyncio.sleep(CONFIRM_AGAIN_AFTER)
            elif self._time() - asked_at < OLDEST_PROOF:
                self._confirmed_at = asked_at
                return

    async def confirm_if_due(self) -> None:
        """So that a process which was frozen, or cut off, does not write over the new owner's violations."""
        if self._time() - self._confirmed_at > TRUSTED_FOR:
            await self.confirm()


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
        await persist(lambda: shared.log.write(topic, [message]), shared.complaints)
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

        await persist(attempt, shared.complaints)
