"""Carries out one command, and gives its result."""

from collections.abc import Callable

from streamer.kube.api import ApiError, KubeError
from streamer.kube.eviction import CommandResult
from streamer.kube.pods import LivePod, read_pod
from streamer.kube.workloads import read_owners
from streamer.model.records import Eviction
from streamer.roles.evictor.consistent_reads import check_facts
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.owner_checks import check_availability
from streamer.roles.evictor.surge import SURGE_OFF, Surge
from streamer.roles.evictor.surge_controller import SurgeController
from streamer.roles.evictor.surge_start import start_surge
from streamer.roles.evictor.surge_states import IN_REPLICA_SET, state_of
from streamer.roles.evictor.temporary_owner import TemporaryOwner
from streamer.runtime.retry import Backoff


class CommandExecutor:
    """Evicts a pod itself, and hands a pod that it has released to the SurgeController."""

    def __init__(
        self, gates: Gates, surges: SurgeController, temporary_owner: TemporaryOwner, may_surge: Callable[[], bool]
    ) -> None:
        self._gates = gates
        self._surges = surges
        self._temporary_owner = temporary_owner
        self._may_surge = may_surge

    async def execute(self, command: Eviction) -> CommandResult:
        """Retries the reads before an eviction until the command expires. It never retries a plain eviction."""
        gates = self._gates
        if result := self._check_command(command):
            return result
        backoff = Backoff()
        while True:
            try:
                async with gates.pod_lock(command.pod):
                    outcome = await self._attempt(command)
            except KubeError as error:
                if not error.transient:
                    forbidden = isinstance(error, ApiError) and error.status == 403
                    return CommandResult("Failed", str(error), "Forbidden" if forbidden else "BadRequest")
                if late := gates.check_expiry(command):
                    return late._replace(message=f"{late.message}: {error}")
                await backoff.wait(error.retry_after)
                continue
            return outcome if isinstance(outcome, CommandResult) else await self._surges.await_result(command, outcome)

    def _check_command(self, command: Eviction) -> CommandResult | None:
        """Makes the checks that need no API call."""
        gates = self._gates
        if result := gates.check_form(command):
            return result
        if command.method == "surge":
            return None if self._may_surge() else SURGE_OFF
        # An interrupted attempt may have evicted the pod before the expiry, and only the pod can show that.
        return None if gates.quota.was_charged(command.id, command.uid) else gates.check_expiry(command)

    async def _attempt(self, command: Eviction) -> CommandResult | Surge:
        if result := self._surges.result_for(command):
            return result
        pod = await read_pod(self._gates.api, command.pod)
        if result := self._gates.check_presence(command, pod):
            return result
        assert pod is not None
        return await (self._surge(command, pod) if command.method == "surge" else self._evict(command, pod))

    async def _surge(self, command: Eviction, pod: LivePod) -> CommandResult | Surge:
        gates = self._gates
        if gates.execute and pod.surge_annotation and pod.surge_annotation.eviction == command.id:
            return self._surges.track(pod, recovered=True)
        outcome = await start_surge(gates, self._temporary_owner, command, pod)
        return outcome if isinstance(outcome, CommandResult) else self._surges.track(outcome, recovered=False)

    async def _evict(self, command: Eviction, pod: LivePod) -> CommandResult:
        result = await self._check_eviction(command, pod) or await self._gates.evict(
            pod, f"{command.rule}: {command.message}", command.expires.timestamp()
        )
        if not result.may_have_evicted:
            self._gates.quota.refund(command.id)
        return result

    async def _check_eviction(self, command: Eviction, pod: LivePod) -> CommandResult | None:
        gates = self._gates
        if result := gates.check_expiry(command) or gates.check_node(command, pod):
            return result
        if state_of(pod) not in IN_REPLICA_SET:
            return CommandResult("Refused", f"a surge has released the pod: {state_of(pod).value}", "Repeated")
        owners = []
        with gates.optional.skip_if_forbidden("a workload's opt-out and minReadySeconds"):
            async for owner in read_owners(gates.api, pod):
                owners.append(owner)  # One at a time, so that a readable ReplicaSet counts without its Deployment.
        return (
            await gates.check_switch_and_opt_outs(pod, owners, command.cluster_uid)
            or await check_availability(gates.api, pod, owners, gates.clock())
            or await check_facts(gates.api, command.facts, gates.optional)
            or await gates.charge_quota(command.id, pod)
            or await gates.check_kill_switch(command.cluster_uid)  # Again, since the steps above can be slow.
        )
