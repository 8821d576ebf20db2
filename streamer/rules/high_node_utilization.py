from collections.abc import Iterable, Sequence

from msgspec import field

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup, PodInfo
from streamer.index.nodes import union
from streamer.index.utilization import Thresholds, Utilization, taken_by
from streamer.model.labels import Selector
from streamer.rules.messages import pods_on
from streamer.rules.rule import Description, Finding, Rule, found, is_replicated
from streamer.rules.volumes import volume_note
from streamer.settings.schema import Count, Percentage, RuleSettings
from streamer.settings.values import LabelQuery


class HighNodeUtilizationSettings(RuleSettings, frozen=True, kw_only=True):
    thresholds: dict[str, Percentage] = field(default_factory=lambda: dict.fromkeys(("cpu", "memory", "pods"), 20))
    number_of_nodes: Count = 0
    only_thresholding_resources: bool = False
    nodes: LabelQuery | None = None


class HighNodeUtilization(Rule[HighNodeUtilizationSettings]):
    """The pod's node is underused, and a node that is not could let it be emptied.

    Pods only ever go from underused nodes to others, so the moves come to an end.
    """

    name = "HighNodeUtilization"
    Arguments = HighNodeUtilizationSettings

    def applies(self, group: PodGroup) -> bool:
        return is_replicated(group)

    def evaluate(
        self, cluster: Cluster, group: PodGroup, arguments: HighNodeUtilizationSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        utilization = _utilization(cluster, arguments)
        members = (
            [member for member in group.running() if member.host in utilization.under] if utilization.imbalanced else []
        )
        if arguments.only_thresholding_resources:
            members = [
                m for m in members if any(name != "pods" and name in arguments.thresholds for name, _ in taken_by(m))
            ]
        return found(members)

    def describe(self, cluster: Cluster, finding: Finding, arguments: HighNodeUtilizationSettings) -> Description:
        limits = ", ".join(f"{name} {percentage:g}%" for name, percentage in sorted(arguments.thresholds.items()))
        note = volume_note(cluster, finding.members, lambda member: self.curing_nodes(cluster, member, arguments))
        return Description(
            f"{pods_on(finding.members)}: requests there are within {limits}, so it could be emptied.{note}"
        )

    def curing_nodes(self, cluster: Cluster, member: PodInfo, arguments: HighNodeUtilizationSettings) -> int:
        return union(host.bit for host in _utilization(cluster, arguments).open)

    def asks_of_new_node(
        self, cluster: Cluster, member: PodInfo, arguments: HighNodeUtilizationSettings
    ) -> Iterable[Selector]:
        return ()  # A new node would be underused itself.


def _utilization(cluster: Cluster, arguments: HighNodeUtilizationSettings) -> Utilization:
    nodes, low = arguments.nodes.selector if arguments.nodes else (), tuple(arguments.thresholds.items())
    return cluster.utilization(Thresholds(nodes, low, few=arguments.number_of_nodes, cordoned_can_be_under=True))
