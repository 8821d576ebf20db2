"""The informer's terms as leader, and its heartbeats."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from typing import Literal, NoReturn

from streamer.kafka.log import Log
from streamer.kafka.topics import Topics
from streamer.kube.api import Api, KubeError
from streamer.kube.kill_switch import read_cluster_uid
from streamer.kube.lease import MODE_ANNOTATION, Lease, LeaseObserver, lease_name
from streamer.kube.slimming import Slimmer
from streamer.model.errors import StreamerError
from streamer.model.heartbeat import Heartbeat
from streamer.model.records import moment
from streamer.roles.informer.cluster_watcher import ClusterWatcher
from streamer.roles.informer.metrics import InformerMetrics
from streamer.roles.informer.publisher import Publisher
from streamer.roles.informer.topic_reader import TopicReader
from streamer.runtime.lifecycle import Runtime
from streamer.runtime.metric_labels import labelled
from streamer.runtime.retry import OutageLogger, retry

EvictorMode = Literal["executing", "dry-run"]
_MODES: dict[str | None, EvictorMode] = {"executing": "executing", "dry-run": "dry-run"}


async def run_informer(runtime: Runtime, log: Log, api: Api, clock: Callable[[], float] = time.time) -> NoReturn:
    """Publish the cluster that `runtime.settings.cluster` names, until cancelled."""
    await _Informer(runtime, log, api, clock).run()


class _Informer:
    """Runs the watches and the publisher while it holds the Lease, and sends the heartbeats."""

    def __init__(self, runtime: Runtime, log: Log, api: Api, clock: Callable[[], float]) -> None:
        self._settings = settings = runtime.settings
        assert settings.cluster is not None
        self._cluster = settings.cluster
        self._log = log
        self._api = api
        self._clock = clock
        self._probe = runtime.health.probe("informer")
        self._metrics = InformerMetrics(labelled(runtime.registry, self._cluster))
        self._lease = Lease(api, lease_name("informer", self._cluster), settings.timings.lease, clock)
        self._heartbeat_due = asyncio.Event()
        self._evictor: EvictorMode | None = None

    async def run(self) -> NoReturn:
        await self._lease.lead(self._lead, self._waiting)

    def _waiting(self, problem: str | None) -> None:
        self._probe.progress()
        self._probe.waiting_for = problem

    async def _lead(self) -> None:
        """Nothing is carried over from an earlier term: another informer may have led in between."""
        settings, metrics = self._settings, self._metrics
        self._probe.not_ready("starting")
        metrics.leading.set(1)
        try:
            outage = OutageLogger("reading the cluster's UID")
            uid = await retry(
                partial(read_cluster_uid, self._api), outage, on=(StreamerError, OSError), progress=self._probe.progress
            )
            topic = Topics(settings.kafka.topics).events(self._cluster)
            reader = TopicReader(self._log, topic, uid, settings.timings, self._clock, metrics)
            publisher = Publisher(self._log, topic.name, self._cluster, reader, self._lease.confirm, metrics)
            slimmer = Slimmer(settings.informer.features)
            async with asyncio.TaskGroup() as tasks:
                confirm_every = settings.timings.heartbeat / 2  # So that each heartbeat confirms the one before.
                watcher = ClusterWatcher(
                    self._api, slimmer, publisher, tasks, self._heartbeat_due.set, metrics, confirm_every
                )
                tasks.create_task(publisher.run(watcher.relist))
                tasks.create_task(self._observe_evictor())
                while True:
                    self._send_heartbeat(uid, watcher, publisher, reader.twin)
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(settings.timings.heartbeat):
                            await self._heartbeat_due.wait()
                    self._heartbeat_due.clear()
        finally:
            metrics.reset()

    def _send_heartbeat(self, uid: str, watcher: ClusterWatcher, publisher: Publisher, twin: str | None) -> None:
        states, now, confirmed_ago = watcher.states(), self._clock(), watcher.confirmed_ago
        heartbeat = Heartbeat(
            time=moment(now),
            cluster_uid=uid,
            informer=self._lease.identity,
            kinds=states,
            kill_switch=watcher.kill_switch,
            evictor=self._evictor,
            confirmed_until=None if confirmed_ago is None else moment(now - confirmed_ago),
        )
        publisher.put_heartbeat(heartbeat)
        for kind, state in states.items():
            self._metrics.watch_healthy.labels(kind).set(state.healthy)
            self._metrics.objects.labels(kind).set(state.tally.count)
        unhealthy = next((f"{kind}: {state.problem}" for kind, state in states.items() if state.problem), None)
        self._waiting(f"a twin with the UID {twin} writes under this name" if twin else publisher.problem or unhealthy)

    async def _observe_evictor(self) -> NoReturn:
        observer = LeaseObserver(self._api, lease_name("evictor", self._cluster))
        outage = OutageLogger("reading the evictor's Lease")
        while True:
            try:
                mode = _MODES.get((await observer.holders_annotations()).get(MODE_ANNOTATION))
                outage.succeeded()
            except KubeError as error:
                mode = None
                outage.failed(error)
            if mode != self._evictor:
                self._evictor = mode
                self._heartbeat_due.set()
            await asyncio.sleep(self._settings.timings.heartbeat)
