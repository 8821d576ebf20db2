"""Scores nodes by preferred pod affinity and anti-affinity: the pod's own, and that of placed pods towards it."""

from collections import Counter, defaultdict

from streamer.index.cluster import Cluster
from streamer.index.counters import TermCounter
from streamer.index.entries import NodeInfo, PodGroup
from streamer.index.selectors import PodSelector
from streamer.model.pod import PodTerm

WEIGHT = 2
_REQUIRED_TERM_WEIGHT = 1  # What a placed pod's required affinity to the newcomer is worth.


def counter_of(cluster: Cluster, group: PodGroup, term: PodTerm) -> TermCounter[PodGroup]:
    return cluster.constraints.term(group, term.key, PodSelector.of(term, group.namespace.name).as_misread())


def score(cluster: Cluster, group: PodGroup, hosts: list[NodeInfo]) -> list[int] | None:
    pull: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for term in group.spec.preferred_pods:
        counter = counter_of(cluster, group, term)
        for counts in (counter.live, counter.leaving):
            pull[term.key].update({value: term.weight * count for value, count in counts.items()})
    for other in group.namespace.groups | cluster.constraints.reaching:
        for term in other.spec.affinity + other.spec.preferred_pods:
            if group.matches(PodSelector.of(term, other.namespace.name)):
                for member in other.counted():
                    if term.key in member.host.labels:
                        pull[term.key][member.host.labels[term.key]] += term.weight or _REQUIRED_TERM_WEIGHT
    if not pull:
        return None
    sums = [sum(pull[key][host.labels[key]] for key in pull if key in host.labels) for host in hosts]
    least, span = min(sums), max(sums) - min(sums) or 1
    return [100 * (total - least) // span for total in sums]
