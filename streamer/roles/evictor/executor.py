"""Takes one command to its verdict."""

from collections.abc import Callable

from streamer.kube.api import ApiError, KubeError
from streamer.kube.eviction import Verdict
from streamer.kube.pods import LivePod, read_pod
from streamer.kube.workloads import read_owners
from streamer.model.records import Eviction
from streamer.retry import Backoff
from streamer.roles.evictor.facts import check_facts
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.owners import check_availability
from streamer.roles.evictor.released import Custodian
from streamer.roles.evictor.stand_in import StandInOwner
from streamer.roles.evictor.surge import SURGE_OFF, Surge
from streamer.roles.evictor.surge_start import start_surge
from streamer.roles.evictor.surge_states import IN_REPLICA_SET, state_of


class Executor:
    """Evicts a pod itself, and hands a pod that it has released to the custodian."""

    def __init__(
        self, gates: Gates, custodian: Custodian, stand_in: StandInOwner, may_surge: Callable[[], bool]
    ) -> None:
        self._gates = gates
        self._custodian = custodian
        self._stand_in = stand_in
        self._may_surge = may_surge

    async def carry_out(self, command: Eviction) -> Verdict:
        """The reads before an eviction are tried again until the command expires. A plain eviction never is."""
        gates = self._gates
        if verdict := self._verdict_at_sight(command):
            return verdict
        backoff = Backoff()
        while True:
            try:
                async with gates.turn(command.pod):
                    outcome = await self._attempt(command)
            except KubeError as error:
                if not error.transient:
                    forbidden = isinstance(error, ApiError) and error.status == 403
                    return Verdict("Failed", str(error), "Forbidden" if forbidden else "BadRequest")
                if late := gates.check_expiry(command):
                    return late._replace(message=f"{late.message}: {error}")
                await backoff.wait(error.retry_after)
                continue
            return outcome if isinstance(outcome, Verdict) else await self._custodian.await_verdict(command, outcome)

    def _verdict_at_sight(self, command: Eviction) -> Verdict | None:
        gates = self._gates
        if verdict := gates.check_form(command):
            return verdict
        if command.method == "surge":
            return None if self._may_surge() else SURGE_OFF
        # If an interrupted attempt got further, the pod has to show how far.
        return None if gates.allowance.was_charged(command.id, command.uid) else gates.check_expiry(command)

    async def _attempt(self, command: Eviction) -> Verdict | Surge:
        if verdict := self._custodian.verdict_for(command):
            return verdict
        pod = await read_pod(self._gates.api, command.pod)
        if verdict := self._gates.check_presence(command, pod):
            return verdict
        assert pod is not None
        return await (self._surge(command, pod) if command.method == "surge" else self._evict(command, pod))

    async def _surge(self, command: Eviction, pod: LivePod) -> Verdict | Surge:
        gates = self._gates
        if gates.execute and pod.mark and pod.mark.eviction == command.id:
            return self._custodian.follow(pod, recovered=True)
        outcome = await start_surge(gates, self._stand_in, command, pod)
        return outcome if isinstance(outcome, Verdict) else self._custodian.follow(outcome, recovered=False)

    async def _evict(self, command: Eviction, pod: LivePod) -> Verdict:
        verdict = await self._check(command, pod) or await self._gates.evict(
            pod, f"{command.rule}: {command.message}", command.expires.timestamp()
        )
        if not verdict.may_have_evicted:
            self._gates.allowance.refund(command.id)
        return verdict

    async def _check(self, command: Eviction, pod: LivePod) -> Verdict | None:
        gates = self._gates
        if verdict := gates.check_expiry(command) or gates.check_node(command, pod):
            return verdict
        if state_of(pod) not in IN_REPLICA_SET:
            return Verdict("Refused", f"a surge has released the pod: {state_of(pod).value}", "Repeated")
        owners = []
        with gates.optional.skip_if_forbidden("a workload's opt-out and minReadySeconds"):
            async for owner in read_owners(gates.api, pod):
                owners.append(owner)  # One at a time, so that a readable ReplicaSet counts without its Deployment.
        return (
            await gates.check_consent(pod, owners, command.cluster_uid)
            or await check_availability(gates.api, pod, owners, gates.clock())
            or await check_facts(gates.api, command.facts, gates.optional)
            or await gates.admit(command.id, pod)
            or await gates.check_cluster(command.cluster_uid)  # The kill switch again, as those steps can be slow.
        )
