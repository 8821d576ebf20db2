"""Finds pods whose node lacks a feature that they need."""

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup
from streamer.rules.messages import listing, pods_on
from streamer.rules.rule import Description, Finding, HardRule, found


class NodeDeclaredFeatures(HardRule):
    """The pod's spec needs a feature that its node does not declare."""

    name = "NodeDeclaredFeatures"

    def applies(self, group: PodGroup) -> bool:
        return bool(group.spec.features)

    def evaluate(self, cluster: Cluster, group: PodGroup, evaluation: Evaluation) -> list[Finding]:
        if not group.misplaced:
            return []
        passing = group.eligible.nodes.by_features
        return found([member for member in group.running() if not member.host.within(passing)])

    def describe(self, cluster: Cluster, finding: Finding) -> Description:
        needed = set(finding.members[0].group.spec.features)
        missing = listing(name for member in finding.members for name in needed.difference(member.host.node.features))
        pods, note = pods_on(finding.members), self.volume_note(cluster, finding)
        return Description(f"{pods} must have {missing}, which status.declaredFeatures there lacks.{note}")
