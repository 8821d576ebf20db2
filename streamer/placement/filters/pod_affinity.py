"""Filters nodes by required pod affinity."""

from collections.abc import Iterable

from streamer.index.cluster import Cluster
from streamer.index.counters import TermCounter
from streamer.index.entries import PodGroup, PodInfo, TermCounters


def passing(cluster: Cluster, group: PodGroup, reading: TermCounters, *, with_terminating: bool) -> int:
    nodes = cluster.nodes.all
    first = is_first_of_its_kind(group, reading, with_terminating=with_terminating)
    for term in reading.affinity:
        if first:
            nodes &= cluster.nodes.labelled(term.key)
        else:
            nodes &= cluster.nodes.in_domains(term.key, occupied(term, with_terminating=with_terminating))
    return nodes


def is_first_of_its_kind(group: PodGroup, reading: TermCounters, *, with_terminating: bool) -> bool:
    """A pod that meets its own terms may go anywhere while no other pod meets them."""
    return all(
        term in group.counted_in and not term.live and not (with_terminating and term.leaving)
        for term in reading.affinity
    )


def occupied(term: TermCounter[PodGroup], *, with_terminating: bool) -> Iterable[str]:
    return term.live.keys() | term.leaving.keys() if with_terminating else term.live


def refused_in_place(group: PodGroup, reading: TermCounters) -> list[PodInfo]:
    """Returns the running pods that would be refused where they are, both with and without the terminating pods."""
    terms = reading.affinity
    if not terms:
        return []
    itself = int(terms[0] in group.counted_in)
    refused: dict[PodInfo, None] = {}
    for term in terms:
        key, live = term.key, term.live
        for member in group.members:
            if member.running and live.get(member.host.labels.get(key), 0) <= itself:  # type: ignore[arg-type]
                refused[member] = None
    return [member for member in refused if not _passes_narrowly(member, terms, itself)]


def _passes_narrowly(member: PodInfo, terms: tuple[TermCounter[PodGroup], ...], itself: int) -> bool:
    """Says whether the pod passes as the only one of its kind, or thanks to a pod that is terminating."""
    labels = member.host.labels
    if any(term.key not in labels for term in terms):
        return False
    if itself and all(term.total == 1 for term in terms):
        return True
    return all(term.live.get(labels[term.key], 0) > itself or labels[term.key] in term.leaving for term in terms)
