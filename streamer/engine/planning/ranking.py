"""Decides which pod goes first, and which pods and nodes the planner need not tell apart."""

import heapq
from collections.abc import Callable, Hashable, Iterator

from streamer.index.counters import PodCounter, SpreadCounter, TermCounter
from streamer.index.entries import NodeInfo, PodGroup, PodInfo
from streamer.model.labels import HOSTNAME, ZONE
from streamer.model.pod import created_at

_QOS_ORDER = {"BestEffort": 0, "Burstable": 1, "Guaranteed": 2}

TieBreak = tuple[bool, int, int, int, float, str, str]


def tie_break(member: PodInfo) -> TieBreak:
    """Sorts unready pods first, and then by lower priority, QoS class and deletion cost, by youth and by name."""
    pod, youth = member.pod, -created_at(member.pod)
    return pod.ready, pod.spec.priority, _QOS_ORDER[pod.spec.qos], pod.deletion_cost, youth, pod.namespace, pod.name


def in_order(members: list[PodInfo], key: Callable[[PodInfo], TieBreak]) -> Iterator[PodInfo]:
    """Yields the pods in order. The first nearly always serves, so the rest are sorted only when asked for."""
    yield from heapq.nsmallest(1, members, key=key)
    yield from sorted(members, key=key)[1:]


def as_source(member: PodInfo, *, hard: bool) -> Hashable:
    """Returns a key that is equal for pods whose leaving has the same effect. For a soft rule, the node counts too."""
    group, pod = member.group, member.pod
    if not member.running:
        return member
    host, counters = member.host, group.counted_in + group.reads
    place = (*(host.labels.get(counter.key) for counter in counters), _traits(group, host)) if hard else host
    passing = tuple(map(host.within, group.eligible.nodes))
    return group, pod.claims, pod.pin, pod.ready, place, passing


def as_target(group: PodGroup, host: NodeInfo) -> Hashable:
    """Returns a key that is equal for nodes on which the replacement would have the same effect on other pods."""
    return _traits(group, host), *(_place_in(counter, host) for counter in group.counted_in)


def _traits(group: PodGroup, host: NodeInfo) -> Hashable:
    eligible = [host.within(c.domains.eligible) for c in group.counted_in if isinstance(c, SpreadCounter)]
    return host.labels.get(ZONE), group.controller.by_host.get(host, 0), *eligible


def _place_in(counter: PodCounter[PodGroup], host: NodeInfo) -> Hashable:
    value = host.labels.get(counter.key)
    if counter.key != HOSTNAME or value is None:
        return value
    awaited = isinstance(counter, TermCounter) and any(counter in member.group.reads for member in host.members)
    return value if awaited or value in counter.live else 0
