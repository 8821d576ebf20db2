"""Pods that a surge has released and no longer needs. None is left for ever outside its ReplicaSet."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NoReturn

import structlog

from streamer.kube.api import ApiError, KubeError
from streamer.kube.kill_switch import read_standing
from streamer.kube.pods import LivePod, list_released, read_pod, read_replica_set
from streamer.model.records import LONGEST_LIFETIME
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.metrics import Metrics
from streamer.roles.retry import Trouble

SWEEP_INTERVAL = 15
PARTING_SECONDS = 3

logger = structlog.get_logger()


class Stuck(KubeError):
    """A released pod can be neither given back nor evicted just now."""

    @property
    def transient(self) -> bool:
        return False


class Custodian:
    """It goes by the marks on the pods alone, so it works after a crash and with Kafka down."""

    def __init__(self, gates: Gates, metrics: Metrics) -> None:
        self._gates = gates
        self._api = gates.api
        self._metrics = metrics
        self._trouble = Trouble("recovering released pods")

    async def undo(self, pod: LivePod) -> str:
        """Give the pod back or, where that can't be done, evict it. Says which. The caller holds the pod's turn."""
        if not self._gates.execute:
            raise Stuck(f"{pod.full_name} was released by a surge, and only an evictor with --execute can give it back")
        replica_set = await read_replica_set(self._api, pod)
        if pod.mark and (replica_set is None or replica_set.metadata.deletion_timestamp):
            return await self._finish(pod, "its ReplicaSet is gone")
        try:
            await self._gates.give_back(pod)
        except ApiError as error:
            is_spare = replica_set is not None and replica_set.status.ready_replicas >= replica_set.spec.replicas
            if error.transient or not is_spare:
                raise
            return await self._finish(pod, "it can't be given back, and its ReplicaSet is whole without it")
        self._metrics.given_back.inc()
        logger.info("gave a released pod back", pod=pod.full_name)
        return "the pod was given back"

    async def keep_sweeping(self, progress: Callable[[], None]) -> NoReturn:
        while True:
            progress()
            await self._sweep(everything=False)
            await asyncio.sleep(SWEEP_INTERVAL)

    async def part(self) -> None:
        """Before stopping, since no successor may come. One that does starts the unanswered commands over."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                await self._sweep(everything=True)

    async def _sweep(self, everything: bool) -> None:
        try:
            released = [pod for pod in await list_released(self._api) if not pod.terminating]
            everything = everything or bool(released and (await read_standing(self._api)).paused_by)
        except KubeError as error:
            self._trouble.report(error)
            return
        due = [pod.full_name for pod in released if everything or self._is_overdue(pod)]
        stuck = (await asyncio.gather(*(self._recover(name, everything) for name in due))).count(False)
        self._metrics.overdue.set(stuck)
        if not stuck:
            self._trouble.over()

    async def _recover(self, name: str, even_early: bool) -> bool:
        try:
            async with self._gates.turn(name):
                pod = await read_pod(self._api, name)
                if pod and pod.released and not pod.terminating and (even_early or self._is_overdue(pod)):
                    await self.undo(pod)
        except KubeError as error:
            self._trouble.report(error)
            return False
        return True

    def _is_overdue(self, pod: LivePod) -> bool:
        mark = pod.mark
        return mark is None or not 0 < mark.expires.timestamp() - self._gates.clock() <= LONGEST_LIFETIME

    async def _finish(self, pod: LivePod, why: str) -> str:
        assert pod.mark is not None
        gates = self._gates
        verdict = (
            await gates.check_consent(pod)
            or await gates.admit(pod.mark.eviction, pod)
            or await gates.evict(pod, f"a surge released it, and {why}", None)
        )
        if verdict.outcome not in ("Evicted", "Gone"):
            raise Stuck(f"{pod.full_name} was released by a surge and {why}, but {verdict.message}")
        logger.info("evicted a released pod", pod=pod.full_name, cause=why)
        return f"the pod was evicted because {why}"
