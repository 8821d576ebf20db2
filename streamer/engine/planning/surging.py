"""Decides which pods may run beside their replacement."""

from streamer.engine.blocked import Blocked
from streamer.index.entries import PodInfo
from streamer.model.labels import TEMPLATE_HASH
from streamer.placement.owners import deployment_of


def can_surge(member: PodInfo) -> bool:
    return _is_of_deployment(member) and surge_refusal(member) is None


def surge_refusal(member: PodInfo) -> str | None:
    """Says why this pod of a Deployment may not run beside its replacement."""
    if not _is_of_deployment(member):
        return None
    if member.pod.claims:
        return "two pods may be unable to share its volume claim"
    if not all(disk.shareable for disk in member.pod.spec.disks):
        return "two pods can't share its disk"
    deployment = deployment_of(member.group.controller.workload)
    if deployment is None:
        return None  # The evictor reads the Deployment before it surges.
    if deployment.strategy is None:
        return f"the informer is too old to report the strategy of Deployment/{deployment.name}; upgrade the informer"
    if deployment.strategy != "RollingUpdate":
        return f"Deployment/{deployment.name} has the strategy {deployment.strategy}, which allows no extra pod"
    if deployment.zero_surge:
        return f"Deployment/{deployment.name} has maxSurge 0, which allows no extra pod"
    return None


def with_surge_refusal(blocked: Blocked, member: PodInfo) -> Blocked:
    why = surge_refusal(member)
    if not why or why in blocked.detail:
        return blocked
    return blocked._replace(detail=f"{blocked.detail}. It is not surged: {why}")


def _is_of_deployment(member: PodInfo) -> bool:
    return member.group.controller.workload.name.startswith("Deployment/") and TEMPLATE_HASH in member.pod.labels
