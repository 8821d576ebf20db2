"""Makes a surge's replacement the pod that its ReplicaSet deletes first, for as long as the move may be undone."""

import structlog

from streamer.kube.api import ApiError
from streamer.kube.pods import LivePod
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.surge_view import SurgeView

COST_ANNOTATION = "controller.kubernetes.io/pod-deletion-cost"
# The replacement gets this, with the value `UID,COST`: the released pod's UID, and its own earlier cost, if any.
REPLACES_ANNOTATION = "streamer.io/replaces"
LOWEST_COST = str(-(2**31))

logger = structlog.get_logger()


async def lower_cost(gates: Gates, view: SurgeView) -> None:
    """Gives the oldest new pod the lowest cost, unless this surge has already lowered one."""
    if _lowered(view):
        return
    for pod in view.new_pods:
        annotations = pod.metadata.annotations
        if REPLACES_ANNOTATION not in annotations:  # Otherwise it belongs to another surge.
            note = f"{view.pod.metadata.uid},{annotations.get(COST_ANNOTATION, '')}"
            await _annotate(gates, pod, {COST_ANNOTATION: LOWEST_COST, REPLACES_ANNOTATION: note})
            return


async def restore_cost(gates: Gates, view: SurgeView) -> None:
    for pod in _lowered(view):
        annotations = pod.metadata.annotations
        changes: dict[str, str | None] = {REPLACES_ANNOTATION: None}
        if annotations.get(COST_ANNOTATION) == LOWEST_COST:  # A cost that somebody has set since then stays.
            changes[COST_ANNOTATION] = annotations[REPLACES_ANNOTATION].partition(",")[2] or None
        await _annotate(gates, pod, changes)


def _lowered(view: SurgeView) -> list[LivePod]:
    prefix = f"{view.pod.metadata.uid},"
    return [pod for pod in view.siblings if pod.metadata.annotations.get(REPLACES_ANNOTATION, "").startswith(prefix)]


async def _annotate(gates: Gates, pod: LivePod, annotations: dict[str, str | None]) -> None:
    """Ignores a refusal, which must not keep the released pod from being evicted or given back."""
    try:
        await gates.patch(pod, {"annotations": annotations}, if_unchanged=False)
    except ApiError as error:
        if error.transient:
            raise
        logger.debug("cannot set a replacement's deletion cost", pod=pod.full_name, cause=str(error))
