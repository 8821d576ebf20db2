"""The life of one engine: restored from the topics, then deciding until it is cancelled or can't be trusted."""

import asyncio
import contextlib
from contextlib import ExitStack
from functools import partial

import structlog
from msgspec.structs import replace

from streamer.engine.engine import Engine
from streamer.kafka import cloudevents
from streamer.kafka.log import LogError, UnsafeTopic
from streamer.kafka.topics import HISTORY
from streamer.model.records import Status, Violation
from streamer.retry import retry
from streamer.roles.processor.board import Section
from streamer.roles.processor.feed import Cursor
from streamer.roles.processor.intake import Intake, Rebuild
from streamer.roles.processor.metrics import Figures
from streamer.roles.processor.outbox import Outbox
from streamer.roles.processor.ownership import Ownership
from streamer.roles.processor.shared import Shared
from streamer.roles.processor.turns import SLICE_SECONDS, RetestStopwatch

# So many events at once mean that more are coming. Waiting for those saves judging the same groups over and over.
FLOOD, FLOOD_WAIT = 150, 0.05
STATUS_EVERY = 5.0
STATUS_GAP = 0.1  # The least time between two, however much changes.
LONGEST_SLEEP = 5.0  # The engine's times are the wall clock's, which can be set.

logger = structlog.get_logger()


class Tenure:
    def __init__(self, cluster: str, shared: Shared, figures: Figures, poison: set[int]) -> None:
        self._cluster = cluster
        self._shared = shared
        self._figures = figures
        self._stopwatch = RetestStopwatch(shared.metrics.clusters.__len__)
        self._engine = Engine(cluster, shared.runtime.settings, stopwatch=self._stopwatch)
        self._intake = Intake(cluster, self._engine, shared, figures, poison)
        self._loop = asyncio.get_running_loop()

    def see_settings(self) -> None:
        self._intake.tell(lambda engine: engine.configure(self._shared.runtime.settings))

    def see_pauses(self) -> None:
        self._intake.tell(lambda engine: engine.see_pauses(self._shared.register.pauses_of(self._cluster)))
        self._intake.status_due.set()

    async def run(self) -> None:
        with ExitStack() as following:
            following.callback(self._shared.heap.discard, self._engine)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._intake.raise_failure())
                ownership = Ownership(self._shared, await self._replay(following))
                self._engine.expect_commands(await ownership.inherit())
                section = following.enter_context(self._shared.board.own(self._cluster, self._intake.violation))
                self._go_live()
                outbox = Outbox(self._shared, ownership, self._figures, self._intake.status_due.set)
                tasks.create_task(outbox.run())
                tasks.create_task(self._report(ownership, outbox))
                tasks.create_task(self._decide(ownership, outbox, section))

    async def _replay(self, following: ExitStack) -> Cursor:
        shared, intake = self._shared, self._intake
        events, evictions, results = shared.topics.of_cluster(self._cluster)
        await retry(self._check_topics, shared.warnings)
        began, since = self._loop.time(), shared.clock() - HISTORY
        intake.replay_end = await retry(partial(shared.log.end, events.name), shared.warnings)
        with shared.heap.restoring():
            cursors = [following.enter_context(shared.events_feed.follow(events, 0, intake.events))]
            for topic, handler in ((evictions, intake.evictions), (results, intake.results)):
                offset = await retry(partial(shared.log.offset_at, topic.name, since), shared.warnings)
                cursors.append(following.enter_context(shared.moves_feed.follow(topic, offset, handler)))
            # The events take longest. The other ends are asked for afterwards, and so include a former owner's last.
            for cursor in (*cursors, shared.board_cursor, shared.register_cursor):
                await retry(partial(cursor.catch_up, shared.log), shared.warnings)
        self._figures.restore_seconds = self._loop.time() - began
        return cursors[0]

    async def _check_topics(self) -> None:
        events, *others = self._shared.topics.of_cluster(self._cluster)
        try:
            await self._shared.log.verify(events)  # Creating it would bring a forgotten cluster back.
            for topic in others:
                await self._shared.log.ensure(topic)
        except UnsafeTopic as error:
            raise LogError(f"not taking up {self._cluster}: {error}") from None

    def _go_live(self) -> None:
        if status := self._shared.register.statuses.get(self._cluster):
            self._engine.inherit(status)
        self.see_pauses()
        self._engine.restored(self._shared.clock())
        self._intake.go_live()
        self._figures.engine = self._engine
        logger.info("restored a cluster", cluster=self._cluster, seconds=round(self._figures.restore_seconds or 0, 2))

    async def _decide(self, ownership: Ownership, outbox: Outbox, section: Section) -> None:
        """While a write is under way events go on being applied, so a slow broker makes changes coalesce, not queue."""
        shared, engine, intake = self._shared, self._engine, self._intake
        condition, busy = engine.condition, True
        while True:
            if intake.unjudged >= FLOOD and not busy:
                await asyncio.sleep(FLOOD_WAIT)
            await ownership.confirm_if_due()
            await shared.turns.take(busy)
            intake.check()
            intake.news.clear()
            self._stopwatch.flooded = intake.unjudged >= FLOOD
            arrived, intake.oldest_unjudged, intake.unjudged = intake.oldest_unjudged, None, 0
            out_of_time = partial(self._is_past, self._loop.time() + SLICE_SECONDS)
            output = engine.advance(shared.clock(), out_of_time)
            busy = out_of_time()
            outbox.undelivered += len(output.evictions)

            if output.violations:
                await self._publish(output.violations, section)
                if arrived is not None:
                    shared.metrics.detection.observe(max(0, shared.clock() - arrived))
            for landing in output.landings:
                await outbox.queue.put(landing)
            for command in output.evictions:
                await outbox.queue.put(command)
            if engine.condition != condition:
                condition = engine.condition
                intake.status_due.set()
            if engine.needs_replay:
                raise Rebuild("mismatch", "its state does not match its informer's heartbeats")
            wakeup = engine.next_wakeup
            await _wait(intake.news, LONGEST_SLEEP if wakeup is None else min(wakeup - shared.clock(), LONGEST_SLEEP))

    def _is_past(self, deadline: float) -> bool:
        return self._loop.time() > deadline

    async def _publish(self, violations: list[Violation], section: Section) -> None:
        shared = self._shared
        keyed = [(one.id, message) for one in violations for message in cloudevents.encode_violation(one)]
        ids, messages = [violation_id for violation_id, _ in keyed], [message for _, message in keyed]
        section.begin_write(ids)
        read_up_to = shared.board_cursor.position
        offsets = await retry(lambda: shared.log.write(shared.topics.violations.name, messages), shared.warnings)
        if offsets[0] < min(read_up_to, shared.board_cursor.position):
            shared.fleet_feed.start_over(shared.board_cursor)  # The topic was recreated behind the reader's back.
        section.end_write(dict(zip(ids, offsets, strict=True)))

    async def _report(self, ownership: Ownership, outbox: Outbox) -> None:
        shared, intake = self._shared, self._intake
        while True:
            await asyncio.sleep(STATUS_GAP)
            await ownership.confirm()
            intake.check()
            intake.status_due.clear()
            status = self._engine.status(shared.clock(), shared.identity)
            if outbox.undelivered:
                status = replace(status, pauses=[])  # To acknowledge a pause is to say that no command will follow.
            _log_freshness(self._figures.status, status)
            self._figures.status = status
            try:
                await shared.log.write(shared.topics.clusters.name, [cloudevents.encode(status)])
            except LogError as error:
                shared.warnings.failed(error)
            await _wait(intake.status_due, STATUS_EVERY - STATUS_GAP)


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
