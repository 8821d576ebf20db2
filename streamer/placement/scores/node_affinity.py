"""Scores nodes by preferred node affinity."""

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo, PodGroup

WEIGHT = 2


def term_weights(cluster: Cluster, group: PodGroup) -> list[tuple[int, int]]:
    """Returns each term's weight, and the nodes that earn it."""
    return [(term.weight, cluster.nodes.matching_term(term)) for term in group.spec.preferred_nodes]


def score(cluster: Cluster, group: PodGroup, hosts: list[NodeInfo]) -> list[int] | None:
    terms = term_weights(cluster, group)
    if not terms:
        return None
    sums = [sum(weight for weight, nodes in terms if host.within(nodes)) for host in hosts]
    most = max(sums) or 1
    return [100 * total // most for total in sums]
