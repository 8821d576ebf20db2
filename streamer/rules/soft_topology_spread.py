from collections.abc import Iterable, Iterator, Sequence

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
from streamer.settings.schema import RuleSettings


class SoftTopologySpread(Rule[RuleSettings]):
    """Under a ScheduleAnyway constraint, the pod's domain is more than maxSkew above one that has a usable node."""

    name = "SoftTopologySpread"

    def applies(self, group: PodGroup) -> bool:
        return any(not spread.hard for spread in group.spec.spreads)

    def evaluate(
        self, cluster: Cluster, group: PodGroup, arguments: RuleSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        findings: list[Finding] = []
        for spread, counter in cluster.constraints.spreads(group, hard=False):
            if counter not in group.counted_in or counter.highest() <= spread.max_skew:
                continue
            lowest = _lowest_usable(cluster, group, counter, evaluation)
            if lowest is not None and counter.highest() > lowest + spread.max_skew:
                crowded = [member for member in group.running() if _beside(member, counter) > lowest + spread.max_skew]
                findings += found(crowded, spread.key, (spread, counter))
        return findings

    def describe(self, cluster: Cluster, finding: Finding, arguments: RuleSettings) -> Description:
        spread, counter = finding.evidence
        counts = domain_counts(counter)
        note = volume_note(cluster, finding.members, in_other_domains(cluster, spread.key))
        return Description(
            f"Pods that match {selected(counter)} sit {in_brief(counts)} by {spread.key}, which puts "
            f"{pods_on(finding.members)} over the preferred maxSkew {spread.max_skew}.{note}",
            counts,
        )

    def curing_nodes(self, cluster: Cluster, member: PodInfo, arguments: RuleSettings) -> int:
        """A domain that is emptier by more than maxSkew, under any of the constraints."""
        nodes = 0
        for counter, fuller in _too_full(cluster, member):
            nodes |= counter.domains.eligible & ~cluster.nodes.in_domains(counter.key, fuller)
        return nodes

    def asks_of_new_node(self, cluster: Cluster, member: PodInfo, arguments: RuleSettings) -> Iterable[Selector]:
        for counter, fuller in _too_full(cluster, member):
            yield Requirement(counter.key, "Exists"), Requirement(counter.key, "NotIn", tuple(fuller))

    def detours(self, finding: Finding) -> list[PodInfo]:
        return without_surplus(finding.members, *finding.evidence)


def _too_full(cluster: Cluster, member: PodInfo) -> Iterator[tuple[SpreadCounter[PodGroup], list[str]]]:
    """For each constraint that a move could ease, the domains that would be no better."""
    for spread, counter in cluster.constraints.spreads(member.group, hard=False):
        most = _beside(member, counter) - spread.max_skew
        if most >= 0:
            yield counter, [value for value, count in counter.live.items() if count > most]


def _beside(member: PodInfo, counter: SpreadCounter[PodGroup]) -> int:
    host = member.host
    return counter.live.get(host.labels[counter.key], 0) if host.within(counter.domains.eligible) else 0


def _lowest_usable(
    cluster: Cluster, group: PodGroup, counter: SpreadCounter[PodGroup], evaluation: Evaluation
) -> int | None:
    nodes = surely_usable(cluster, group, evaluation) & counter.domains.eligible
    if nodes & ~cluster.nodes.in_domains(counter.key, counter.live):
        return 0
    domains = cluster.nodes.domains(counter.key)
    return min((count for value, count in counter.live.items() if domains[value] & nodes), default=None)
