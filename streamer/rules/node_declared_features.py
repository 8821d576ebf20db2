from collections.abc import Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup
from streamer.rules.messages import listing, pods_on
from streamer.rules.rule import EVERY_NODE, Description, Finding, HardRule, HardRuleSettings, found
from streamer.rules.volumes import volume_note


class NodeDeclaredFeatures(HardRule[HardRuleSettings]):
    """The pod's spec needs a feature that its node does not declare."""

    name = "NodeDeclaredFeatures"

    def applies(self, group: PodGroup) -> bool:
        return bool(group.spec.features)

    def evaluate(
        self, cluster: Cluster, group: PodGroup, arguments: HardRuleSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        if not group.misplaced:
            return ()
        passing = group.eligible.nodes.by_features
        return found([member for member in group.running() if not member.host.within(passing)])

    def describe(self, cluster: Cluster, finding: Finding, arguments: HardRuleSettings) -> Description:
        missing = listing(
            feature
            for member in finding.members
            for feature in member.pod.spec.features
            if feature not in member.host.node.features
        )
        note = volume_note(cluster, finding.members, lambda _: EVERY_NODE)
        return Description(
            f"{pods_on(finding.members)} must have {missing}, which status.declaredFeatures there lacks.{note}"
        )
