"""Filters nodes by required anti-affinity: the pod's own, and that of the pods which it would join."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamer.index.cluster import Cluster
from streamer.index.counters import PodCounter
from streamer.index.entries import PodGroup, PodInfo, TermCounters
from streamer.index.nodes import union


class Conflict(NamedTuple):
    term: PodCounter[PodGroup]
    incoming: bool  # The term is another pod's.


def passing(cluster: Cluster, group: PodGroup, reading: TermCounters) -> int:
    nodes = cluster.nodes
    return nodes.all & ~union(nodes.in_domains(key, values) for key, values in closed_domains(group, reading))


def closed_domains(group: PodGroup, reading: TermCounters) -> Iterator[tuple[str, Iterable[str]]]:
    """Yields each topology key with the values that the pod may not join. A terminating pod still repels."""
    for term in reading.anti_affinity:
        yield term.key, term.live.keys() | term.leaving.keys()
    for counter in group.counted_in:
        if counter.repelling_pods is not None:
            yield counter.key, counter.repelling_pods.live.keys() | counter.repelling_pods.leaving.keys()


def is_skipped(group: PodGroup) -> bool:
    """The scheduler drops this filter where no placed pod bears on it, and so misses nominated pods that would."""
    has_terms = group.spec.affinity or group.spec.anti_affinity
    return not has_terms and not any(values for _, values in closed_domains(group, TermCounters()))


def refused_in_place(group: PodGroup, reading: TermCounters) -> dict[Conflict, list[PodInfo]]:
    """Returns the running pods that would be refused where they are, even without the terminating pods."""
    own_terms = reading.anti_affinity
    tests = [(Conflict(term, incoming=False), term.live, term.total, term in group.counted_in) for term in own_terms]
    for counter in group.counted_in:
        if (repelling_pods := counter.repelling_pods) is not None:
            has_it_too = counter in group.readings[-1].anti_affinity
            tests.append((Conflict(counter, incoming=True), repelling_pods.live, repelling_pods.total, has_it_too))
    refused: dict[Conflict, list[PodInfo]] = {}
    own_domains: dict[str, set[str | None]] = {}
    for conflict, counts, total, itself in tests:
        if total == (len(counts) if itself else 0):  # Each is alone in its domain, or there are none.
            continue
        key = conflict.term.key
        if key not in own_domains:
            own_domains[key] = {member.host.labels.get(key) for member in group.members if member.running}
        if shared := {value for value in counts.keys() & own_domains[key] if counts[value] > itself}:
            refused[conflict] = [member for member in group.running() if member.host.labels.get(key) in shared]
    return refused
