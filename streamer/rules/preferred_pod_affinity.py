from streamer.index.cluster import Cluster
from streamer.rules.preference import PodPreferenceRule
from streamer.rules.rule import Account, Finding
from streamer.rules.wording import pods_on
from streamer.settings.schema import RuleSettings


class PreferredPodAffinity(PodPreferenceRule):
    """A usable node meets more of the pod's preferred pod affinity, by weight, than its own."""

    name = "PreferredPodAffinity"
    attracts = True

    def describe(self, cluster: Cluster, finding: Finding, arguments: RuleSettings) -> Account:
        wished = self.wording(cluster, finding.members[0].group)
        note = self.volume_note(cluster, finding, arguments)
        return Account(f"{pods_on(finding.members)} would prefer to share {wished}; a usable node allows that.{note}")
