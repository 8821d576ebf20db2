"""Checks opt-outs and minReadySeconds on the live objects, since an older informer does not publish them all."""

from streamer.kube.api import Api, Call, find
from streamer.kube.eviction import CommandResult
from streamer.kube.pods import LiveObject, LivePod, list_active
from streamer.kube.workloads import LiveWorkload
from streamer.model.pod import OPT_OUT_ANNOTATION
from streamer.roles.evictor.permissions import OptionalChecks


async def check_opt_outs(
    api: Api, pod: LivePod, owners: list[LiveWorkload], optional: OptionalChecks
) -> CommandResult | None:
    if pod.metadata.opted_out:
        return _opted_out("the pod")
    for owner in owners:
        if owner.opted_out:
            return _opted_out(str(owner))
    with optional.skip_if_forbidden("a namespace's opt-out"):
        namespace = await find(api, Call("get", "Namespace", name=pod.metadata.namespace), LiveObject)
        if namespace and namespace.metadata.opted_out:
            return _opted_out(f"namespace {pod.metadata.namespace}")
    return None


async def check_availability(api: Api, pod: LivePod, owners: list[LiveWorkload], now: float) -> CommandResult | None:
    """Refuses where the processor may have counted on pods that are Ready but not yet Available."""
    seconds = max((owner.spec.min_ready_seconds for owner in owners), default=0)
    if not seconds or not pod.ready:
        return None
    controller = owners[0]
    matching = await list_active(api, pod.metadata.namespace, controller.selector)
    pods = [each for each in matching if (its := each.metadata.controller) and its.uid == controller.metadata.uid]
    available = sum(each.is_available(seconds, now) for each in pods)
    wanted = max(len(pods), controller.spec.replicas)
    if available == sum(each.ready for each in pods) or (available > 1 and wanted - available <= wanted / 10):
        return None
    message = f"only {available} of the {wanted} pods of {owners[-1]} have been Ready for its minReadySeconds"
    return CommandResult("Refused", message, "Outdated")


def _opted_out(subject: str) -> CommandResult:
    return CommandResult("Refused", f"{subject} has the annotation {OPT_OUT_ANNOTATION}", "OptOut")
