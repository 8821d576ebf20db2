"""Finds pods that could run beside the pods that they prefer."""

from streamer.rules.preference import PodPreferenceRule


class PreferredPodAffinity(PodPreferenceRule):
    """A usable node meets more of the pod's preferred pod affinity, by weight, than its own."""

    name = "PreferredPodAffinity"
    attracts = True
