"""Usable nodes: those that node affinity, taints, cordon, features and required pod affinity admit, full or not."""

from functools import reduce
from operator import and_

from streamer.index.cluster import Cluster
from streamer.index.groups import Group
from streamer.placement.filters import pod_affinity


def fewest_usable(cluster: Cluster, group: Group, among: int = -1) -> int:
    """How many of those nodes are usable, with or without the terminating pods: whichever are fewer."""
    return min((nodes & among).bit_count() for nodes in _usable(cluster, group))


def any_usable(cluster: Cluster, group: Group, among: int) -> bool:
    """It has the group watch for a change of the answer. `among` may change by no more than the node that changes."""
    count = fewest_usable(cluster, group, among)
    group.watch(cluster.node_changes.within(count))
    return count > 0


def surely_usable(cluster: Cluster, group: Group) -> int:
    """Both with and without the terminating pods. It has the group watch every change of a node."""
    group.watch(cluster.node_changes.within(1))
    return reduce(and_, _usable(cluster, group))


def _usable(cluster: Cluster, group: Group) -> list[int]:
    nodes = group.admission.nodes.to_enter
    if not group.spec.affinity:
        return [nodes]
    return [
        nodes & pod_affinity.admitted(cluster, group, group.readings[0], with_terminating=with_terminating)
        for with_terminating in (True, False)
    ]
