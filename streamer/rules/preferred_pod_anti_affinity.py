"""Finds pods that could run apart from the pods that they prefer to avoid."""

from streamer.rules.preference import PodPreferenceRule


class PreferredPodAntiAffinity(PodPreferenceRule):
    """A usable node meets more of the pod's preferred anti-affinity, by weight, than its own."""

    name = "PreferredPodAntiAffinity"
    attracts = False
