"""Filters by the volumes that two pods may not share, as the scheduler's VolumeRestrictions does."""

from collections.abc import Callable

from streamer.index.entries import NodeInfo, PodGroup, occupies_node
from streamer.model.pod import Pod
from streamer.placement.claims import Claim


def single_pod_claim_taken(group: PodGroup, claims: list[Claim]) -> bool:
    """A ReadWriteOncePod claim that any placed pod names, even a terminating one, closes every node."""
    exclusive = {claim.name for claim in claims if claim.pvc is not None and claim.pvc.single_pod}
    return bool(exclusive) and any(
        occupies_node(member.pod) and not exclusive.isdisjoint(member.pod.claims)
        for other in group.namespace.groups
        for member in other.members
    )


def check_disks(pod: Pod) -> Callable[[NodeInfo], bool] | None:
    def free(host: NodeInfo) -> bool:
        return not any(
            ours.id == theirs.id and not (ours.shareable and theirs.shareable)
            for member in host.members
            for theirs in member.pod.spec.disks
            for ours in pod.spec.disks
        )

    return free if pod.spec.disks else None
