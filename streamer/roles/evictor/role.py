"""The evictor's terms as leader."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn

import structlog

from streamer.kafka.log import Log
from streamer.kafka.topics import Topics
from streamer.kube.api import Api
from streamer.kube.lease import MODE_ANNOTATION, Lease, lease_name
from streamer.roles.evictor.ceilings import Allowance
from streamer.roles.evictor.executor import Executor
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.inbox import Inbox
from streamer.roles.evictor.metrics import Metrics
from streamer.roles.evictor.released import Custodian
from streamer.roles.evictor.stand_in import StandInOwner
from streamer.roles.labelled import labelled
from streamer.roles.runtime import Runtime
from streamer.settings.scopes import cluster_scopes

logger = structlog.get_logger()


async def run_evictor(
    runtime: Runtime, log: Log, api: Api, *, execute: bool, clock: Callable[[], float] = time.time
) -> NoReturn:
    """Carry out the commands of the cluster that `runtime.settings.cluster` names, until cancelled."""
    settings = runtime.settings
    assert settings.cluster is not None
    cluster = settings.cluster
    probe = runtime.health.probe("evictor")
    metrics = Metrics(labelled(runtime.registry, cluster))
    metrics.executing.set(execute)
    mode = {MODE_ANNOTATION: "executing" if execute else "dry-run"}
    lease = Lease(api, lease_name("evictor", cluster), settings.timings.lease, clock, mode)
    allowance = Allowance(lease, settings.evictor.ceilings, clock)
    gates = Gates(api, cluster, lease, allowance, clock, execute, settings.evictor.grace_period_seconds)
    stand_in = StandInOwner(api, settings.evictor.surge_binding)

    def may_surge() -> bool:
        """--surge arrives as a scope of its own."""
        return any(scope.surge is True for scope in cluster_scopes(runtime.settings, cluster))

    def waiting(problem: str | None) -> None:
        probe.progress()
        probe.waiting_for = problem

    async def term() -> None:
        allowance.restore()
        custodian = Custodian(gates, metrics, may_surge)
        executor = Executor(gates, custodian, stand_in, may_surge)
        inbox = Inbox(log, Topics(settings.kafka.topics), cluster, lease, executor.carry_out, clock, metrics)
        metrics.leading.set(1)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(custodian.keep_sweeping(probe.progress))
                tasks.create_task(inbox.serve(probe))
        finally:
            metrics.leading.set(0)
            if lease.held:
                await custodian.part()
            metrics.overdue.set(0)
            metrics.retained.set(0)

    if not execute:
        logger.info("this is a dry run: no pod is changed without --execute")
    await lease.lead(term, waiting)
