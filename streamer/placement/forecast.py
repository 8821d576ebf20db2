"""Forecasts which of the feasible nodes the scheduler would choose."""

from itertools import islice

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo, PodGroup
from streamer.placement.fit import Fit
from streamer.placement.scores import node_affinity, pod_affinity, resources, spread, taints
from streamer.settings.scopes import Policy

# The scheduler scores every feasible node only up to this many; past it, a share of them that changes each time.
ALWAYS_SCORED = 100
# So there a node counts as within its reach only if this many of our own sample are at least as good.
_SURE_TO_BE_SEEN = 5
_ENOUGH_FOR_A_GUESS = 14  # Where any feasible node would do. It gives a step of 7, which zones don't fall in with.


def points(cluster: Cluster, group: PodGroup, hosts: list[NodeInfo], policy: Policy) -> list[list[int]]:
    """Sums the weighted default scores, once for each way in which releases score. Kubernetes 1.34's comes first.

    Image locality is not visible to us; the margin stands for it.
    """
    totals = [0] * len(hosts)
    for weight, scores in (
        (taints.WEIGHT, taints.score(cluster, group, hosts)),
        (node_affinity.WEIGHT, node_affinity.score(cluster, group, hosts)),
        (spread.WEIGHT, spread.score(cluster, group, hosts)),
        (pod_affinity.WEIGHT, pod_affinity.score(cluster, group, hosts)),
        (resources.WEIGHT, resources.allocation(group, hosts, pack=policy.fit_strategy == "MostAllocated")),
    ):
        totals = _added(totals, weight, scores)
    balances = (resources.balance(group, hosts), resources.balance(group, hosts, by_change=True))
    return [_added(totals, resources.WEIGHT, balance) for balance in balances]


def _added(totals: list[int], weight: int, scores: list[int] | None) -> list[int]:
    return totals if scores is None else [total + weight * score for total, score in zip(totals, scores, strict=True)]


def contenders(cluster: Cluster, group: PodGroup, fit: Fit, policy: Policy, unwanted: int) -> list[NodeInfo]:
    """Returns the feasible nodes that score within the margin of the best in any Kubernetes release, best first.

    Where it could not score them all, a sample is evaluated, in which `unwanted` nodes are sure to have their place.
    """
    hosts = list(islice(fit.passing(cluster.nodes.scattered(fit.candidates)), ALWAYS_SCORED + 1))
    sampled = len(hosts) > ALWAYS_SCORED
    if sampled:
        doubtful = list(islice(fit.passing(cluster.nodes.scattered(fit.candidates & unwanted)), ALWAYS_SCORED))
        hosts = list(dict.fromkeys(hosts + doubtful)) if doubtful else hosts[:: ALWAYS_SCORED // _ENOUGH_FOR_A_GUESS]
    if not hosts:
        return []
    likely: list[NodeInfo] = []
    for scores in points(cluster, group, hosts, policy):
        ranked = sorted(zip(scores, hosts, strict=True), key=lambda pair: (-pair[0], pair[1].name))
        best = ranked[_SURE_TO_BE_SEEN - 1 if sampled else 0][0]
        likely += [host for score, host in ranked if score >= best - policy.margin]
    return list(dict.fromkeys(likely))
