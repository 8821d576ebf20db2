"""Takes one command to its verdict."""

import asyncio
from collections.abc import Callable

from streamer.backoff import Backoff
from streamer.kube.api import ApiError, KubeError
from streamer.kube.eviction import Verdict
from streamer.kube.pods import LivePod, read_pod
from streamer.model.records import Eviction
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.released import Custodian
from streamer.roles.evictor.surge import Surge

POLL_SECONDS = 1


class Executor:
    def __init__(self, gates: Gates, custodian: Custodian, may_surge: Callable[[], bool]) -> None:
        self._gates = gates
        self._custodian = custodian
        self._may_surge = may_surge

    async def carry_out(self, command: Eviction) -> Verdict:
        """The reads before an eviction are tried again until the command expires. A plain eviction never is."""
        gates = self._gates
        if verdict := self._verdict_at_sight(command):
            return verdict
        surge = Surge(command, gates, self._custodian) if command.method == "surge" else None
        backoff = Backoff()
        while True:
            try:
                async with gates.turn(command.pod):
                    pod = await read_pod(gates.api, command.pod)
                    if not (verdict := gates.check_presence(command, pod)) and pod:
                        verdict = await (surge.step(pod) if surge else self._evict(command, pod))
            except KubeError as error:
                if not error.transient:
                    forbidden = isinstance(error, ApiError) and error.status == 403
                    return Verdict("Failed", str(error), "Forbidden" if forbidden else "BadRequest")
                if late := gates.check_expiry(command):
                    return late._replace(message=f"{late.message}: {error}")
                await backoff.wait(error.retry_after)
                continue
            if verdict:
                return verdict
            await asyncio.sleep(POLL_SECONDS)

    def _verdict_at_sight(self, command: Eviction) -> Verdict | None:
        gates = self._gates
        if verdict := gates.check_form(command):
            return verdict
        if command.method == "surge":
            return None if self._may_surge() else Verdict("Refused", "the evictor runs without --surge", "SurgeOff")
        # If an interrupted attempt got further, the pod has to show how far.
        return None if gates.allowance.was_charged(command.id, command.uid) else gates.check_expiry(command)

    async def _evict(self, command: Eviction, pod: LivePod) -> Verdict:
        gates = self._gates
        verdict = (
            await gates.check_standing(command, pod)
            or await gates.admit(command.id, pod)
            or await gates.evict(pod, f"{command.rule}: {command.message}", command)
        )
        if not verdict.may_have_evicted:
            gates.allowance.refund(command.id)
        return verdict
