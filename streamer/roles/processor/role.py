"""Joins the consumer group, and runs a task for each cluster that the group assigns to this processor."""

import asyncio
import time
from collections.abc import Callable, Iterable
from functools import partial

from streamer.kafka.log import Log
from streamer.kafka.topics import Topics
from streamer.roles.processor.consumers import Consumers
from streamer.roles.processor.context import ProcessorContext
from streamer.roles.processor.gc_tuning import GcTuner
from streamer.roles.processor.metrics import ProcessorMetrics
from streamer.roles.processor.task import ClusterTask, TaskState
from streamer.roles.processor.time_slicing import TimeSlicer
from streamer.runtime.lifecycle import Runtime
from streamer.runtime.retry import ThrottledLogger, retry

READINESS_EVERY = 0.25


class Processor:
    """Follows the group's assignments. With `only`, it joins the group for that one cluster."""

    def __init__(
        self, runtime: Runtime, log: Log, *, only: str | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        self._runtime, self._log, self._only, self._clock = runtime, log, only, clock
        self.gc = GcTuner()
        self.tasks: dict[str, ClusterTask] = {}
        self._joined = False
        self._probe = runtime.health.probe("processor", stuck_after=None)
        runtime.on_reload(lambda _: self._for_each_task(ClusterTask.see_settings))

    async def run(self) -> None:
        """Runs until cancelled. Raises UnsafeTopic if one of the topics that the fleet shares would lose data."""
        runtime, log, warnings = self._runtime, self._log, ThrottledLogger()
        topics = Topics(runtime.settings.kafka.topics)
        self._probe.not_ready("waiting for Kafka")
        for topic in (topics.violations, topics.clusters):
            await retry(partial(log.ensure, topic), warnings)
        consumers = Consumers(
            log, topics, runtime.health, warnings, partial(self._for_each_task, ClusterTask.see_pauses)
        )
        member = log.join(runtime.settings.kafka.group, topics.names.events_prefix, self._only)
        metrics = ProcessorMetrics(runtime.registry, self._clock)
        context = ProcessorContext(
            runtime, self._clock, log, topics, warnings, member, consumers, metrics, self.gc, TimeSlicer()
        )
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(consumers.run())
                tasks.create_task(self._report_readiness())
                tasks.create_task(self._follow_assignments(context))
        finally:
            try:
                await self._close_tasks(self.tasks)  # Before we leave the group.
            finally:
                await asyncio.gather(member.close(), consumers.close())

    async def _follow_assignments(self, context: ProcessorContext) -> None:
        while True:
            assignment = await context.member.next_assignment()
            ours = {cluster for topic in assignment.topics if (cluster := context.topics.cluster_of(topic))}
            # After an interruption another owner's commands may have overtaken ours, so every task starts afresh.
            await self._close_tasks(name for name in self.tasks if assignment.interrupted or name not in ours)
            for cluster in sorted(ours - self.tasks.keys()):
                self.tasks[cluster] = ClusterTask(cluster, context)
            self._joined = True

    async def _close_tasks(self, clusters: Iterable[str]) -> None:
        closed = [self.tasks.pop(cluster) for cluster in list(clusters)]
        for task in closed:
            task.close()
        if closed:
            await asyncio.wait([task.finished for task in closed])

    async def _report_readiness(self) -> None:
        while True:
            restoring = [cluster for cluster, task in self.tasks.items() if task.state is not TaskState.RUNNING]
            if not self._joined:
                self._probe.not_ready("joining the group")
            elif restoring:
                self._probe.not_ready(f"restoring {', '.join(restoring)}")
            else:
                self._probe.ready()
            await asyncio.sleep(READINESS_EVERY)

    def _for_each_task(self, call: Callable[[ClusterTask], None]) -> None:
        for task in self.tasks.values():
            call(task)
