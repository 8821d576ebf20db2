from collections.abc import Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import Group
from streamer.rules.rule import EVERY_NODE, Account, Finding, HardRule, HardRuleSettings, found
from streamer.rules.volumes import volume_note
from streamer.rules.wording import listing, pods_on


class NodeDeclaredFeatures(HardRule[HardRuleSettings]):
    """The pod's spec needs a feature that its node does not declare."""

    name = "NodeDeclaredFeatures"

    def applies(self, group: Group) -> bool:
        return bool(group.spec.features)

    def judge(
        self, cluster: Cluster, group: Group, arguments: HardRuleSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        if not group.strays:
            return ()
        admitted = group.admission.nodes.by_features
        return found([member for member in group.running() if not member.host.within(admitted)])

    def describe(self, cluster: Cluster, finding: Finding, arguments: HardRuleSettings) -> Account:
        missing = listing(
            feature
            for member in finding.members
            for feature in member.pod.spec.features
            if feature not in member.host.node.features
        )
        note = volume_note(cluster, finding.members, lambda _: EVERY_NODE)
        return Account(
            f"{pods_on(finding.members)} must have {missing}, which status.declaredFeatures there lacks.{note}"
        )
