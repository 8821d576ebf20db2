"""Required anti-affinity: the pod's own, and that of the pods which it would join."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamer.index.cluster import Cluster
from streamer.index.counters import TermCounter
from streamer.index.groups import Group, Member, Reading
from streamer.index.nodes import union


class Conflict(NamedTuple):
    term: TermCounter
    incoming: bool  # The term is another pod's.


def admitted(cluster: Cluster, group: Group, reading: Reading) -> int:
    nodes = cluster.nodes
    return nodes.all & ~union(nodes.in_domains(key, values) for key, values in closed_domains(group, reading))


def closed_domains(group: Group, reading: Reading) -> Iterator[tuple[str, Iterable[str]]]:
    """By key, the values that the pod may not join. A terminating pod still repels."""
    for term in reading.anti_affinity:
        yield term.key, term.live.keys() | term.leaving.keys()
    for counter in group.counted_in:
        if isinstance(counter, TermCounter) and counter.holders is not None:
            yield counter.key, counter.holders.live.keys() | counter.holders.leaving.keys()


def is_skipped(group: Group) -> bool:
    """The scheduler drops this filter where no placed pod bears on it, and so misses nominated pods that would."""
    spec = group.spec
    return not (spec.affinity or spec.anti_affinity or any(values for _, values in closed_domains(group, Reading())))


def refused_in_place(group: Group, reading: Reading) -> dict[Conflict, list[Member]]:
    """The running pods that would be refused where they are, even without the terminating pods."""
    refused: dict[Conflict, list[Member]] = {}
    for term in reading.anti_affinity:
        if members := _beside_another(group, term.key, term.live, term.total, term in group.counted_in):
            refused[Conflict(term, incoming=False)] = members
    for counter in group.counted_in:
        if isinstance(counter, TermCounter) and (holders := counter.holders) is not None:
            holds_it_too = counter in group.readings[-1].anti_affinity
            if members := _beside_another(group, counter.key, holders.live, holders.total, holds_it_too):
                refused[Conflict(counter, incoming=True)] = members
    return refused


def _beside_another(group: Group, key: str, counts: dict[str, int], total: int, itself: bool) -> list[Member]:
    if total == (len(counts) if itself else 0):
        return []
    return [
        m for m in group.members if m.running and key in m.host.labels and counts.get(m.host.labels[key], 0) > itself
    ]
