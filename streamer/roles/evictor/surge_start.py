"""A command's part in a surge: it releases the pod, or gives a released one more time."""

import structlog
from msgspec.structs import replace

from streamer.kube.api import ApiError, one_line
from streamer.kube.eviction import Verdict, verdict_of
from streamer.kube.pods import LivePod
from streamer.model.records import Eviction
from streamer.roles.evictor import surge_states
from streamer.roles.evictor.facts import check_facts
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.stand_in import StandInOwner
from streamer.roles.evictor.surge_states import IN_REPLICA_SET, MOVING, Patch, state_of
from streamer.roles.evictor.surge_view import read_view

logger = structlog.get_logger()


async def start_surge(gates: Gates, stand_in: StandInOwner, command: Eviction, pod: LivePod) -> Verdict | LivePod:
    """The verdict that ends the command, or the pod with the command's mark on it."""
    if verdict := gates.check_expiry(command) or gates.check_node(command, pod):
        return verdict
    view = await read_view(gates.api, pod, gates.clock())
    if verdict := await gates.check_consent(pod, view.owners, command.cluster_uid):
        return verdict
    if state_of(pod) not in IN_REPLICA_SET:
        return await _renew(gates, command, pod)
    if command.renews is not None:
        return Verdict("Refused", "the move that this command renews is over, or never began", "Repeated")
    if verdict := view.check_start():
        return verdict
    patch = surge_states.release(pod, await stand_in.read(), view.mark_for(command))
    refusal = await check_facts(gates.api, command.facts, gates.optional) or await gates.admit(command.id, pod)
    outcome = refusal or await _patch(gates, command, pod, patch)
    if isinstance(outcome, Verdict):
        gates.allowance.refund(command.id)
    else:
        logger.info("released a pod; waiting for its replacement", eviction=command.id, pod=command.pod)
    return outcome


async def _renew(gates: Gates, command: Eviction, pod: LivePod) -> Verdict | LivePod:
    """The pod was counted against the ceilings when it was released."""
    mark = pod.mark
    if mark is None or state_of(pod) not in MOVING:
        return Verdict("Refused", f"an earlier surge of the pod is ending: {state_of(pod).value}", "Repeated")
    if mark.expires >= command.expires:
        return Verdict("Refused", f"command {one_line(mark.eviction)} is already moving the pod", "Repeated")
    renewed = replace(mark, eviction=command.id, expires=command.expires)
    return await _patch(gates, command, pod, surge_states.renew(renewed))


async def _patch(gates: Gates, command: Eviction, pod: LivePod, patch: Patch) -> Verdict | LivePod:
    """Raises KubeError where a fresh look at the pod may help, or has to show whether the patch was made."""
    if late := gates.check_expiry(command):
        return late
    try:
        patched = await gates.patch(pod, patch)
    except ApiError as error:
        verdict = verdict_of(error)
        if error.transient and verdict.reason != "Admission":
            raise
        return verdict
    if gates.execute:
        return patched
    return Verdict("DryRun", "the API server would release the pod; pass --execute to the evictor to do it")
