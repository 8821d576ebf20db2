"""Scores nodes by ScheduleAnyway constraints, or by the scheduler's default ones for a pod that has none."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo, PodGroup
from streamer.model.labels import HOSTNAME, ZONE, matches
from streamer.model.objects import Service
from streamer.placement.owners import BUILT_IN_OWNERS, owner_object

WEIGHT = 2
_DEFAULT_SKEWS = {HOSTNAME: 3, ZONE: 5}


class _Counts(NamedTuple):
    key: str
    max_skew: int
    by_value: Mapping[str, int]


def score(cluster: Cluster, group: PodGroup, hosts: list[NodeInfo]) -> list[int] | None:
    if group.spec.spreads:
        soft = cluster.constraints.spreads(group, hard=False)
        constraints = [_Counts(spread.key, spread.max_skew, counter.live) for spread, counter in soft]
        scored = [host for host in hosts if all(counts.key in host.labels for counts in constraints)]
    else:
        constraints, scored = _default_counts(group), hosts
    if not constraints or not scored:
        return None
    sums = [0.0] * len(scored)
    for key, max_skew, by_value in constraints:
        values = [host.labels.get(key) for host in scored]
        weight = math.log((len(scored) if key == HOSTNAME else len({value or "" for value in values})) + 2)
        for at, value in enumerate(values):
            if value is not None:
                sums[at] += by_value.get(value, 0) * weight + max_skew - 1
    raw = {host: math.floor(total + 0.5) for host, total in zip(scored, sums, strict=True)}
    least, most = min(raw.values()), max(raw.values())
    return [0 if host not in raw else 100 * (most + least - raw[host]) // most if most else 100 for host in hosts]


def _default_counts(group: PodGroup) -> list[_Counts]:
    selected = _selected_groups(group)
    if selected is None:
        return []
    eligible = group.eligible.nodes.by_affinity
    by_host = Counter(member.host for other in selected for member in other.members if member.running)
    constraints = []
    for key, max_skew in _DEFAULT_SKEWS.items():
        by_value: Counter[str] = Counter()
        for host, count in by_host.items():
            if key in host.labels and host.within(eligible):
                by_value[host.labels[key]] += count
        constraints.append(_Counts(key, max_skew, by_value))
    return constraints


def _selected_groups(group: PodGroup) -> Iterable[PodGroup] | None:
    """Returns the groups that the pod's Services and its owner all select. An unseen owner selects its own pods."""
    services = (service for service in group.namespace.each(Service) if matches(service.selector, group.labels))
    selector = tuple(requirement for service in services for requirement in service.selector)
    owner = group.controller.owner
    if owner is not None and owner.kind in BUILT_IN_OWNERS:
        seen = owner_object(group.controller)
        if seen is None or seen.selector is None:
            return [other for other in group.controller.groups if matches(selector, other.labels)]
        selector = seen.selector + selector
    return group.namespace.matching(selector) if selector else None
