"""Follows every released pod, so that none is left outside its ReplicaSet for longer than it must be."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NoReturn

from streamer.kube.api import KubeError, one_line
from streamer.kube.eviction import Verdict
from streamer.kube.lease import LeaseLost
from streamer.kube.pods import LivePod, list_released
from streamer.model.records import Eviction
from streamer.retry import OutageLogger
from streamer.roles.evictor.deletion_cost import restore_cost
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.metrics import Metrics
from streamer.roles.evictor.surge import Surge
from streamer.roles.evictor.surge_states import IN_REPLICA_SET, MOVING, State, state_of
from streamer.roles.evictor.surge_view import read_view

STEP_INTERVAL = 1
SWEEP_INTERVAL = 15
PARTING_SECONDS = 3
PARTING_INTERVAL = 0.3
PATIENCE_SECONDS = 5  # After a command's expiry, for a pod that can't be given back at once.
VERDICTS_KEPT = 1000


class Custodian:
    """Lasts for one term. It goes by the marks on the pods alone, so it works after a crash and with Kafka down."""

    def __init__(self, gates: Gates, metrics: Metrics, may_surge: Callable[[], bool]) -> None:
        self._gates = gates
        self._metrics = metrics
        self._may_surge = may_surge
        self._surges: dict[str, Surge] = {}  # By the pod's UID.
        self._unstarted: asyncio.Queue[Surge] = asyncio.Queue()
        self._failures: dict[Surge, KubeError] = {}  # Of each one's last step.
        self._verdicts: dict[tuple[str, str], Verdict] = {}  # By command and pod; a surge may end before we read it.
        self._stepped = asyncio.Event()
        self._outage = OutageLogger("looking for released pods")

    def follow(self, pod: LivePod, *, recovered: bool) -> Surge:
        """The caller holds the pod's turn, and has read the pod during it."""
        surge = self._surges.get(pod.metadata.uid)
        if surge and (surge.verdict or state_of(surge.pod) in IN_REPLICA_SET) and state_of(pod) in MOVING:
            surge.supersede()
        if surge is None or surge.done:
            surge = Surge(pod, self._gates, self._metrics, self._may_surge, recovered=recovered)
            self._surges[pod.metadata.uid] = surge
            self._unstarted.put_nowait(surge)
        surge.pod = pod
        return surge

    def verdict_for(self, command: Eviction) -> Verdict | None:
        return self._verdicts.get((command.id, command.uid))

    async def await_verdict(self, command: Eviction, surge: Surge) -> Verdict:
        while not (verdict := self.verdict_for(command) or self._verdict_meanwhile(command, surge)):
            await self._stepped.wait()
        return verdict

    async def keep_sweeping(self, progress: Callable[[], None]) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._sweep_regularly(progress))
            while True:
                tasks.create_task(self._drive(await self._unstarted.get()))

    async def part(self) -> None:
        """Before stopping, since no successor may come."""

        async def wind_up(surge: Surge) -> None:
            while not surge.done and state_of(surge.pod) is not State.RETAINED:
                await self._step(surge, parting=True)
                if not surge.done:
                    await asyncio.sleep(PARTING_INTERVAL)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                for error in await asyncio.gather(*map(wind_up, self._surges.values()), return_exceptions=True):
                    if error and not isinstance(error, LeaseLost):
                        raise error

    def _verdict_meanwhile(self, command: Eviction, surge: Surge) -> Verdict | None:
        if surge.eviction not in (None, command.id):
            renewal = one_line(surge.eviction or "")
            return Verdict("Expired", f"the move goes on under command {renewal}, which renews this one")
        if surge.verdict:
            return surge.verdict
        if self._gates.clock() < command.expires.timestamp() + PATIENCE_SECONDS:
            return None
        failure = self._failures.get(surge)
        if failure is None and surge.ending is None:  # A recovered surge may have more time than its command.
            return None
        cause = f": {failure}" if failure else ""
        ending = surge.ending or Verdict("Expired", "the command expired")
        return ending._replace(message=f"{ending.message}; the pod may still be released{cause}")

    async def _drive(self, surge: Surge) -> None:
        outage = OutageLogger("ending a surge", pod=surge.pod.full_name)
        while not surge.done:
            if failure := await self._step(surge):
                outage.failed(failure)
            else:
                outage.succeeded()
            if failure and not failure.transient and surge.verdict and state_of(surge.pod) in IN_REPLICA_SET:
                await asyncio.sleep(SWEEP_INTERVAL)  # Only the marks are left, and we may no longer patch.
            elif not surge.done:
                await asyncio.sleep(max(STEP_INTERVAL, failure.retry_after if failure else 0))
        if self._surges.get(surge.pod.metadata.uid) is surge:
            del self._surges[surge.pod.metadata.uid]
        self._failures.pop(surge, None)
        self._count()

    async def _step(self, surge: Surge, *, parting: bool = False) -> KubeError | None:
        async with self._gates.turn(surge.pod.full_name):
            eviction = surge.eviction
            try:
                if not surge.done:
                    await surge.step(parting=parting)
                self._failures.pop(surge, None)
            except KubeError as error:
                self._failures[surge] = error
            if surge.verdict and (eviction := surge.eviction or eviction):
                self._verdicts.setdefault((eviction, surge.pod.metadata.uid), surge.verdict)
                if len(self._verdicts) > VERDICTS_KEPT:
                    del self._verdicts[next(iter(self._verdicts))]
        self._count()
        self._stepped.set()
        self._stepped = asyncio.Event()
        return self._failures.get(surge)

    def _count(self) -> None:
        outside = [surge for surge in self._surges.values() if state_of(surge.pod) not in IN_REPLICA_SET]
        self._metrics.retained.set(sum(state_of(surge.pod) is State.RETAINED for surge in outside))
        self._metrics.overdue.set(sum(surge in self._failures for surge in outside))

    async def _sweep_regularly(self, progress: Callable[[], None]) -> NoReturn:
        """Only a predecessor's pods are unknown to us, and the cache may lag, so the first sweeps come quickly."""
        pause = STEP_INTERVAL
        while True:
            progress()
            try:
                await self._sweep()
                self._outage.succeeded()
            except KubeError as error:
                self._outage.failed(error)
            pause = min(2 * pause, SWEEP_INTERVAL)
            await asyncio.sleep(pause)

    async def _sweep(self) -> None:
        gates = self._gates
        released = await list_released(gates.api)
        if not gates.execute:
            return self._report_overdue(released)
        for pod in released:
            if not pod.terminating and pod.metadata.uid not in self._surges:
                self.follow(pod, recovered=True)  # A stale copy does no harm, as each step reads the pod again.
        for pod in released:
            if pod.terminating:  # The evictor that evicted it may have stopped before this.
                await restore_cost(gates, await read_view(gates.api, pod, gates.clock()))
        return None

    def _report_overdue(self, released: list[LivePod]) -> None:
        overdue = [
            pod.full_name
            for pod in released
            if not pod.terminating
            and state_of(pod) not in IN_REPLICA_SET
            and (pod.mark is None or pod.mark.expires.timestamp() <= self._gates.clock())
        ]
        self._metrics.overdue.set(len(overdue))
        if overdue:
            raise KubeError(f"a surge released {overdue[0]}, and only an evictor with --execute can give it back")
