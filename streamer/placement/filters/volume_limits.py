"""Filters out the nodes that can attach no more volumes of a CSI driver."""

from collections import Counter
from collections.abc import Callable

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo
from streamer.model.objects import CSINode, PersistentVolume
from streamer.model.pod import Pod
from streamer.placement.claims import Claim, claims_of

_MIGRATED_DISKS = {"ebs": "ebs.csi.aws.com", "gce": "pd.csi.storage.gke.io"}

Volume = tuple[str, str]  # A driver and a handle.


def check(cluster: Cluster, pod: Pod, claims: list[Claim]) -> Callable[[NodeInfo], bool] | None:
    wanted = _volumes(pod, claims)

    def within_limits(host: NodeInfo) -> bool:
        csi_node = cluster.unscoped.get(CSINode, host.name)
        if csi_node is None or not csi_node.limits:
            return True
        in_use = {volume for member in host.members for volume in _volumes(member.pod, claims_of(cluster, member.pod))}
        taken = Counter(driver for driver, _ in in_use | _attached(cluster, host))
        new = Counter(driver for driver, _ in wanted - in_use)
        return all(taken[driver] + new[driver] <= limit for driver, limit in csi_node.limits.items() if driver in new)

    return within_limits if wanted else None


def _volumes(pod: Pod, claims: list[Claim]) -> set[Volume]:
    volumes = set()
    for claim in claims:
        if claim.volume is not None:
            if claim.volume.driver is not None:
                volumes.add((claim.volume.driver, claim.volume.handle))
        elif claim.storage_class is not None:
            volumes.add((claim.storage_class.provisioner, f"claim {pod.namespace}/{claim.name}"))
    for disk in pod.spec.disks:
        sort, _, handle = disk.id.partition(":")
        if sort in _MIGRATED_DISKS:
            volumes.add((_MIGRATED_DISKS[sort], handle))
    return volumes


def _attached(cluster: Cluster, host: NodeInfo) -> set[Volume]:
    return {
        (attachment.driver, volume.handle)
        for attachment in cluster.attachments.get(host.name, {}).values()
        if (volume := cluster.unscoped.get(PersistentVolume, attachment.volume or "")) and volume.driver is not None
    }
