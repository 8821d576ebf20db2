"""Scores a node higher the fewer untolerated PreferNoSchedule taints it has."""

from streamer.index.cluster import Cluster
from streamer.index.eligible_nodes import tolerates
from streamer.index.entries import NodeInfo, PodGroup

WEIGHT = 3


def score(cluster: Cluster, group: PodGroup, hosts: list[NodeInfo]) -> list[int] | None:
    untolerated = [
        nodes
        for taint, nodes in cluster.nodes.tainted.items()
        if taint.effect == "PreferNoSchedule" and not tolerates(group.spec.tolerations, taint)
    ]
    if not untolerated:
        return None
    counts = [sum(map(host.within, untolerated)) for host in hosts]
    most = max(counts) or 1
    return [100 - 100 * count // most for count in counts]
