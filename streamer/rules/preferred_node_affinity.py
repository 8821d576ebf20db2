from streamer.index.cluster import Cluster
from streamer.index.entries import Group, Member
from streamer.model.labels import Selector, describe
from streamer.placement.needs import new_node_could_match
from streamer.placement.scores.node_affinity import preferences
from streamer.rules.preference import PreferenceRule, Wishes
from streamer.rules.rule import Account, Finding
from streamer.rules.wording import pods_on
from streamer.settings.schema import RuleSettings


class PreferredNodeAffinity(PreferenceRule):
    """A usable node meets more of the pod's preferred node affinity, by weight, than its own."""

    name = "PreferredNodeAffinity"

    def applies(self, group: Group) -> bool:
        return bool(group.spec.preferred_nodes)

    def wishes(self, cluster: Cluster, member: Member) -> Wishes:
        return preferences(cluster, member.group)

    def asked_by_terms(self, cluster: Cluster, group: Group) -> list[tuple[int, Selector]]:
        return [(term.weight, term.labels) for term in group.spec.preferred_nodes if new_node_could_match(term)]

    def might_gain(self, cluster: Cluster, group: Group) -> list[Member]:
        ideal = cluster.nodes.all
        for _, nodes in preferences(cluster, group):
            ideal &= nodes
        return [member for member in group.running() if not member.host.within(ideal)]

    def describe(self, cluster: Cluster, finding: Finding, arguments: RuleSettings) -> Account:
        terms = finding.members[0].group.spec.preferred_nodes
        wished = ", ".join(f"{describe(term.labels + term.fields)} (weight {term.weight})" for term in terms)
        note = self.volume_note(cluster, finding, arguments)
        return Account(
            f"{pods_on(finding.members)} would prefer a node with {wished}; a usable node offers more.{note}"
        )
