"""Finds the usable nodes, which are those that could run a pod, whether or not they are full.

Node affinity, taints, cordon, features and required pod affinity admit the pod there, the node has the pod's operating
system, and it would have room if it were empty.
"""

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation, node_changes
from streamer.index.entries import PodGroup
from streamer.model.pod import PodSpec, Resources
from streamer.placement.filters import pod_affinity
from streamer.placement.platforms import of_another_os


def fewest_usable(cluster: Cluster, group: PodGroup, among: int = -1) -> int:
    """Counts the usable nodes among those, with or without the terminating pods: whichever gives fewer."""
    return min((nodes & among).bit_count() for nodes in _usable(cluster, group))


def any_usable(cluster: Cluster, group: PodGroup, evaluation: Evaluation, among: int) -> bool:
    """Says whether one of those nodes is usable. A change to a node may add or remove only that node from `among`."""
    count = fewest_usable(cluster, group, among)
    evaluation.depend_on(node_changes(count))
    return count > 0


def surely_usable(cluster: Cluster, group: PodGroup, evaluation: Evaluation) -> int:
    """Returns the nodes that are usable both with and without the terminating pods."""
    evaluation.depend_on(node_changes(1))
    usable = _usable(cluster, group)
    return usable[0] & usable[-1]


def _usable(cluster: Cluster, group: PodGroup) -> list[int]:
    nodes = group.eligible.nodes.to_enter
    if unsuited := cluster.capacities.too_small_for(_asked_of_the_node(group.spec)) | of_another_os(cluster, group):
        nodes &= ~unsuited
    if not group.spec.affinity:
        return [nodes]
    return [
        nodes & pod_affinity.passing(cluster, group, group.readings[0], with_terminating=with_terminating)
        for with_terminating in (True, False)
    ]


def _asked_of_the_node(spec: PodSpec) -> Resources:
    """An extended resource that comes through a resource claim is in no node's allocatable amounts."""
    if "extendedResourceClaimStatus" in spec.opaque:
        return tuple((name, amount) for name, amount in spec.requests if "/" not in name)
    return spec.requests
