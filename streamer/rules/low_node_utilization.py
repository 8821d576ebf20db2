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

_RESOURCES = ("cpu", "memory", "pods")


class LowNodeUtilizationSettings(RuleSettings, frozen=True, kw_only=True):
    thresholds: dict[str, Percentage] = field(default_factory=lambda: dict.fromkeys(_RESOURCES, 20))
    target_thresholds: dict[str, Percentage] = field(default_factory=lambda: dict.fromkeys(_RESOURCES, 50))
    use_deviation_thresholds: bool = False
    number_of_nodes: Count = 0
    nodes: LabelQuery | None = None


class LowNodeUtilization(Rule[LowNodeUtilizationSettings]):
    """The pod takes some of a resource in which its node is above the target, while other nodes are underused.

    A move lowers one node's excess and gives no node any, so the moves come to an end.
    """

    name = "LowNodeUtilization"
    Arguments = LowNodeUtilizationSettings

    def applies(self, group: PodGroup) -> bool:
        return is_replicated(group)

    def evaluate(
        self, cluster: Cluster, group: PodGroup, arguments: LowNodeUtilizationSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        utilization = _utilization(cluster, arguments)
        if not utilization.imbalanced or not utilization.over:
            return ()
        on_full_nodes = (member for member in group.running() if member.host in utilization.over)
        return found([m for m in on_full_nodes if any(name in utilization.over[m.host] for name, _ in taken_by(m))])

    def describe(self, cluster: Cluster, finding: Finding, arguments: LowNodeUtilizationSettings) -> Description:
        over = _utilization(cluster, arguments).over
        unit = " points over the mean" if arguments.use_deviation_thresholds else "%"
        excess = " and ".join(
            f"{name} is above {arguments.target_thresholds[name]:g}{unit}"
            for name in sorted({name for member in finding.members for name in over.get(member.host, ())})
        )
        note = volume_note(cluster, finding.members, lambda member: self.curing_nodes(cluster, member, arguments))
        return Description(
            f"{pods_on(finding.members)}: by requests, {excess} there, while other nodes are underused.{note}"
        )

    def curing_nodes(self, cluster: Cluster, member: PodInfo, arguments: LowNodeUtilizationSettings) -> int:
        return union(host.bit for host in _utilization(cluster, arguments).with_room(member))

    def asks_of_new_node(
        self, cluster: Cluster, member: PodInfo, arguments: LowNodeUtilizationSettings
    ) -> Iterable[Selector]:
        yield arguments.nodes.selector if arguments.nodes else ()


def _utilization(cluster: Cluster, arguments: LowNodeUtilizationSettings) -> Utilization:
    thresholds = Thresholds(
        arguments.nodes.selector if arguments.nodes else (),
        low=tuple(arguments.thresholds.items()),
        high=tuple(arguments.target_thresholds.items()),
        relative=arguments.use_deviation_thresholds,
        few=arguments.number_of_nodes,
    )
    return cluster.utilization(thresholds)
