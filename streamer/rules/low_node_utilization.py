"""Finds the pods of overused nodes while other nodes are underused."""

from collections.abc import Iterable

from msgspec import field

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup, PodInfo
from streamer.index.nodes import union
from streamer.index.utilization import Thresholds, Utilization, taken_by
from streamer.model.labels import Selector
from streamer.rules.messages import pods_on
from streamer.rules.rule import Description, Finding, ReplicaRule, found
from streamer.settings.schema import Count, Percentage, RuleSettings
from streamer.settings.values import LabelQuery

_RESOURCES = ("cpu", "memory", "pods")


class LowNodeUtilizationSettings(RuleSettings, frozen=True, kw_only=True):
    thresholds: dict[str, Percentage] = field(default_factory=lambda: dict.fromkeys(_RESOURCES, 20))
    target_thresholds: dict[str, Percentage] = field(default_factory=lambda: dict.fromkeys(_RESOURCES, 50))
    use_deviation_thresholds: bool = False
    number_of_nodes: Count = 0
    nodes: LabelQuery | None = None


class LowNodeUtilization(ReplicaRule):
    """The pod takes some of a resource in which its node is above the target, while other nodes are underused.

    A move lowers one node's excess and gives no node any, so the moves come to an end.
    """

    name = "LowNodeUtilization"
    Arguments = LowNodeUtilizationSettings
    arguments: LowNodeUtilizationSettings

    def evaluate(self, cluster: Cluster, group: PodGroup, evaluation: Evaluation) -> list[Finding]:
        utilization = self._utilization(cluster)
        if not utilization.imbalanced or not utilization.over:
            return []
        on_full_nodes = (member for member in group.running() if member.host in utilization.over)
        return found([m for m in on_full_nodes if any(name in utilization.over[m.host] for name, _ in taken_by(m))])

    def describe(self, cluster: Cluster, finding: Finding) -> Description:
        over = self._utilization(cluster).over
        unit = " points over the mean" if self.arguments.use_deviation_thresholds else "%"
        excess = " and ".join(
            f"{name} is above {self.arguments.target_thresholds[name]:g}{unit}"
            for name in sorted({name for member in finding.members for name in over.get(member.host, ())})
        )
        pods, note = pods_on(finding.members), self.volume_note(cluster, finding)
        return Description(f"{pods}: by requests, {excess} there, while other nodes are underused.{note}")

    def curing_nodes(self, cluster: Cluster, member: PodInfo) -> int:
        return union(host.bit for host in self._utilization(cluster).with_room(member))

    def asks_of_new_node(self, cluster: Cluster, member: PodInfo) -> Iterable[Selector]:
        yield self.arguments.nodes.selector if self.arguments.nodes else ()

    def _utilization(self, cluster: Cluster) -> Utilization:
        arguments = self.arguments
        nodes = arguments.nodes.selector if arguments.nodes else ()
        low, high = tuple(arguments.thresholds.items()), tuple(arguments.target_thresholds.items())
        relative = arguments.use_deviation_thresholds
        return cluster.utilization(Thresholds(nodes, low, high, relative, few=arguments.number_of_nodes))
