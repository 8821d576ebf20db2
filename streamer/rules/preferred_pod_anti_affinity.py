from streamer.index.cluster import Cluster
from streamer.rules.messages import pods_on
from streamer.rules.preference import PodPreferenceRule
from streamer.rules.rule import Description, Finding
from streamer.settings.schema import RuleSettings


class PreferredPodAntiAffinity(PodPreferenceRule):
    """A usable node meets more of the pod's preferred anti-affinity, by weight, than its own."""

    name = "PreferredPodAntiAffinity"
    attracts = False

    def describe(self, cluster: Cluster, finding: Finding, arguments: RuleSettings) -> Description:
        preferred = self.terms_in_words(cluster, finding.members[0].group)
        note = self.volume_note(cluster, finding, arguments)
        return Description(
            f"{pods_on(finding.members)} would prefer not to share {preferred}; a usable node allows that.{note}"
        )
