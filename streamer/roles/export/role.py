"""Runs the export beside the other roles. They never wait for it, and it does not affect their health."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import structlog
from prometheus_client import Gauge

from streamer.kafka.log import Log
from streamer.kafka.topics import Topics
from streamer.roles.export.relay import Relay
from streamer.roles.export.violations import ViolationExport
from streamer.runtime.lifecycle import Runtime

DRAIN_SECONDS = 3.0
DRAIN_STEP = 0.05
MEASURE_EVERY = 1.0

logger = structlog.get_logger()


@asynccontextmanager
async def exporting(runtime: Runtime, local: Log, remote: Log) -> AsyncIterator[None]:
    """Exports while the block runs, and for a moment afterwards, so that a last result still gets out."""
    cluster = runtime.settings.cluster
    assert cluster is not None
    topics = Topics(runtime.settings.kafka.topics)
    evictions, results = topics.evictions(cluster), topics.results(cluster)
    for topic in (topics.violations, topics.clusters, evictions, results):
        await local.ensure(topic)
    exports: list[ViolationExport | Relay] = [ViolationExport(cluster, topics, local, remote)]
    for source, shared in ((evictions, topics.shared_evictions), (results, topics.shared_results)):
        if shared:
            exports.append(Relay(source, shared, local, remote))
    gauge = Gauge("streamer_export_waiting_records", "Records not yet exported.", registry=runtime.registry)

    async def backlog() -> int:
        return sum([await export.backlog() for export in exports])

    async def measure() -> None:
        while True:
            gauge.set(await backlog())
            await asyncio.sleep(MEASURE_EVERY)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(export.run()) for export in exports]
        tasks.append(group.create_task(measure()))
        try:
            yield
        finally:
            await _drain(backlog)
            for task in tasks:
                task.cancel()


async def _drain(backlog: Callable[[], Awaitable[int]]) -> None:
    for _ in range(round(DRAIN_SECONDS / DRAIN_STEP)):
        await asyncio.sleep(DRAIN_STEP)
        if not await backlog():
            return
    logger.warning("stopping with records that were not exported", records=await backlog())
