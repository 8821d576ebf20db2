"""Finds pods that are spread less evenly than a ScheduleAnyway constraint asks."""

from collections.abc import Iterable, Iterator

from streamer.index.cluster import Cluster
from streamer.index.counters import SpreadCounter
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup, PodInfo
from streamer.model.labels import Requirement, Selector
from streamer.placement.filters.spread import without_surplus
from streamer.placement.usable import surely_usable
from streamer.rules.messages import domain_counts, in_brief, pods_on, selected
from streamer.rules.rule import Description, Finding, Rule, found
from streamer.rules.volumes import in_other_domains, volume_note


class SoftTopologySpread(Rule):
    """Under a ScheduleAnyway constraint, the pod's domain is more than maxSkew above one that has a usable node."""

    name = "SoftTopologySpread"

    def applies(self, group: PodGroup) -> bool:
        return any(not spread.hard for spread in group.spec.spreads)

    def evaluate(self, cluster: Cluster, group: PodGroup, evaluation: Evaluation) -> list[Finding]:
        findings: list[Finding] = []
        for spread, counter in cluster.constraints.spreads(group, hard=False):
            if counter not in group.counted_in or counter.highest() <= spread.max_skew:
                continue
            lowest = _lowest_count(cluster, counter, surely_usable(cluster, group, evaluation))
            if lowest is not None and counter.highest() > lowest + spread.max_skew:
                crowded = [each for each in group.running() if _own_count(each, counter) > lowest + spread.max_skew]
                findings += found(crowded, spread.key, (spread, counter))
        return findings

    def describe(self, cluster: Cluster, finding: Finding) -> Description:
        spread, counter = finding.evidence
        counts = domain_counts(counter)
        note = volume_note(cluster, finding.members, in_other_domains(cluster, spread.key))
        return Description(
            f"Pods that match {selected(counter)} sit {in_brief(counts)} by {spread.key}, which puts "
            f"{pods_on(finding.members)} over the preferred maxSkew {spread.max_skew}.{note}",
            counts,
        )

    def curing_nodes(self, cluster: Cluster, member: PodInfo) -> int:
        """Returns the nodes of the domains that are emptier by more than maxSkew, under any of the constraints."""
        nodes = 0
        for counter, fuller in _too_full(cluster, member):
            nodes |= counter.domains.eligible & ~cluster.nodes.in_domains(counter.key, fuller)
        return nodes

    def asks_of_new_node(self, cluster: Cluster, member: PodInfo) -> Iterable[Selector]:
        for counter, fuller in _too_full(cluster, member):
            yield Requirement(counter.key, "Exists"), Requirement(counter.key, "NotIn", tuple(fuller))

    def detours(self, finding: Finding) -> list[PodInfo]:
        return without_surplus(finding.members, *finding.evidence)


def _too_full(cluster: Cluster, member: PodInfo) -> Iterator[tuple[SpreadCounter[PodGroup], list[str]]]:
    """Yields, for each constraint that a move could ease, the domains that would be no better."""
    for spread, counter in cluster.constraints.spreads(member.group, hard=False):
        most = _own_count(member, counter) - spread.max_skew
        if most >= 0:
            yield counter, [value for value, count in counter.live.items() if count > most]


def _lowest_count(cluster: Cluster, counter: SpreadCounter[PodGroup], usable: int) -> int | None:
    nodes = usable & counter.domains.eligible
    if nodes & ~cluster.nodes.in_domains(counter.key, counter.live):
        return 0
    domains = cluster.nodes.domains(counter.key)
    return min((count for value, count in counter.live.items() if domains[value] & nodes), default=None)


def _own_count(member: PodInfo, counter: SpreadCounter[PodGroup]) -> int:
    host = member.host
    return counter.live.get(host.labels[counter.key], 0) if host.within(counter.domains.eligible) else 0
