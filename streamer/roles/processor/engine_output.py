"""Advances one cluster's engine, and writes what comes out of it: violations, commands, landings and statuses."""

import asyncio
import contextlib
import os
import socket
from functools import partial

import structlog
from msgspec.structs import replace

from streamer.engine.engine import Engine
from streamer.kafka import cloudevents
from streamer.kafka.log import LogError
from streamer.model.records import Eviction, Landing, Status
from streamer.roles.processor.context import ProcessorContext
from streamer.roles.processor.engine_input import CorruptState, EngineInput
from streamer.roles.processor.metrics import ClusterMetrics
from streamer.roles.processor.ownership import Ownership
from streamer.roles.processor.time_slicing import SLICE_SECONDS, RetestStopwatch
from streamer.roles.processor.violations_table import OwnWrites
from streamer.runtime.retry import retry

# So many events at once mean that more are coming. Waiting for those saves evaluating the same pods over and over.
FLOOD, FLOOD_WAIT = 150, 0.05
STATUS_EVERY = 5.0
STATUS_GAP = 0.1  # The least time between two, however much changes.
LONGEST_SLEEP = 5.0  # The engine's times are the wall clock's, which can be set.
MAX_QUEUED = 1000

logger = structlog.get_logger()


class EngineOutput:
    """Advances the engine and writes its output, in three loops so that one slow write holds up no other kind."""

    def __init__(
        self,
        engine: Engine,
        input: EngineInput,
        context: ProcessorContext,
        metrics: ClusterMetrics,
        ownership: Ownership,
    ) -> None:
        self._engine, self._input, self._context = engine, input, context
        self._metrics, self._ownership = metrics, ownership
        self._queue: asyncio.Queue[Eviction | Landing] = asyncio.Queue(MAX_QUEUED)
        self._unsent_commands = 0  # Decided but not yet written, whether or not they are in the queue yet.

    async def advance_engine(self, own_writes: OwnWrites, stopwatch: RetestStopwatch) -> None:
        """Advances the engine and writes violations. Events apply during a slow write, so changes coalesce."""
        context, engine, input = self._context, self._engine, self._input
        summary, busy = engine.status_summary, True
        while True:
            if input.new_events >= FLOOD and not busy:
                await asyncio.sleep(FLOOD_WAIT)
            await self._ownership.confirm_if_due()
            await context.slicer.take_turn(busy)
            stopwatch.flooded = input.new_events >= FLOOD
            arrived = input.begin_advance()
            out_of_time = partial(_is_past, asyncio.get_running_loop().time() + SLICE_SECONDS)
            output = engine.advance(context.clock(), out_of_time)
            busy = out_of_time()
            self._unsent_commands += len(output.evictions)

            if output.violations:
                await context.consumers.write_violations(output.violations, own_writes)
                if arrived is not None:
                    context.metrics.detection.observe(max(0, context.clock() - arrived))
            records: list[Eviction | Landing] = [*output.landings, *output.evictions]
            for record in records:
                await self._queue.put(record)
            if engine.status_summary != summary:
                summary = engine.status_summary
                input.status_due.set()
            if engine.needs_replay:
                raise CorruptState("mismatch", "its state does not match its informer's heartbeats")
            wakeup = engine.next_wakeup
            await _wait(
                input.changed, LONGEST_SLEEP if wakeup is None else min(wakeup - context.clock(), LONGEST_SLEEP)
            )

    async def send_commands_and_landings(self) -> None:
        while True:
            record = await self._queue.get()
            await (self._send_landing(record) if isinstance(record, Landing) else self._send_command(record))
            self._input.status_due.set()

    async def write_statuses(self) -> None:
        context, owner = self._context, f"{socket.gethostname()}/{os.getpid()}"
        while True:
            await asyncio.sleep(STATUS_GAP)
            await self._ownership.confirm()
            self._input.check()
            self._input.status_due.clear()
            status = self._engine.status(context.clock(), owner)
            if self._unsent_commands:
                status = replace(status, pauses=[])  # To acknowledge a pause is to say that no command will follow.
            _log_freshness(self._metrics.status, status)
            self._metrics.status = status
            try:
                await context.log.write(context.topics.clusters.name, [cloudevents.encode(status)])
            except LogError as error:
                context.warnings.failed(error)
            await _wait(self._input.status_due, STATUS_EVERY - STATUS_GAP)

    async def _send_landing(self, landing: Landing) -> None:
        context = self._context
        topic = context.topics.results(landing.cluster).name
        await retry(partial(context.log.write, topic, [cloudevents.encode(landing)]), context.warnings)
        self._metrics.counts["landings", str(landing.helped).lower()] += 1

    async def _send_command(self, command: Eviction) -> None:
        context, message = self._context, cloudevents.encode(command)
        details = {"cluster": command.cluster, "pod": command.pod, "rule": command.rule, "eviction": command.id}

        async def attempt() -> None:
            await self._ownership.confirm()
            if context.clock() >= command.expires.timestamp():
                logger.warning("a command expired before it could be written", **details)
                return
            await context.log.write(context.topics.evictions(command.cluster).name, [message])
            self._metrics.counts["commands", command.rule] += 1
            logger.info("ordered an eviction", **details)

        with self._ownership.announcing(command):
            await retry(attempt, context.warnings)
        self._unsent_commands -= 1


def _is_past(deadline: float) -> bool:
    return asyncio.get_running_loop().time() > deadline


def _log_freshness(before: Status | None, status: Status) -> None:
    was_fresh = before is not None and before.stale is None
    if status.stale is None and not was_fresh:
        logger.info("deciding for a cluster", cluster=status.cluster, nodes=status.nodes, pods=status.pods)
    elif status.stale is not None and was_fresh:
        logger.warning("a cluster is Stale", cluster=status.cluster, cause=status.stale)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    if seconds > 0:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
