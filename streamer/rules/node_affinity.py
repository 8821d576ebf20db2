from collections.abc import Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup
from streamer.model.labels import describe
from streamer.rules.messages import pods_on
from streamer.rules.rule import EVERY_NODE, Description, Finding, HardRule, HardRuleSettings, found
from streamer.rules.volumes import volume_note


class NodeAffinity(HardRule[HardRuleSettings]):
    """Required node affinity or nodeSelector no longer matches."""

    name = "NodeAffinity"

    def applies(self, group: PodGroup) -> bool:
        return bool(group.spec.node_selector) or group.spec.node_affinity is not None

    def evaluate(
        self, cluster: Cluster, group: PodGroup, arguments: HardRuleSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        if not group.misplaced:
            return ()
        passing = group.eligible.nodes.by_affinity
        return found([member for member in group.running() if not member.host.within(passing)])

    def describe(self, cluster: Cluster, finding: Finding, arguments: HardRuleSettings) -> Description:
        spec = finding.members[0].group.spec
        wanted = [describe(spec.node_selector)] if spec.node_selector else []
        if spec.node_affinity is not None:
            terms = [term.labels + term.fields for term in spec.node_affinity]
            wanted.append(" or ".join(describe(term or None) for term in terms) or "nothing")
        note = volume_note(cluster, finding.members, lambda _: EVERY_NODE)
        return Description(
            f"{pods_on(finding.members)} must run on a node with {' and '.join(wanted)}, which fails there.{note}"
        )
