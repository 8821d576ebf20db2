"""Finds failed pods that nobody has removed."""

from streamer.index.cluster import Cluster
from streamer.model.pod import Pod
from streamer.rules.messages import listing
from streamer.rules.pod_states import TimedRule, aged_at, exited_with, is_in, names, reasons_of
from streamer.rules.rule import Description, Finding, Remedy
from streamer.settings.schema import RuleSettings
from streamer.settings.values import Duration


class FailedPodsSettings(RuleSettings, frozen=True, kw_only=True):
    min_age: Duration = Duration(3600)
    reasons: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    including_init_containers: bool = False


class FailedPods(TimedRule):
    """The pod is in the phase Failed, and still there."""

    name = "FailedPods"
    remedy = Remedy.REMOVE
    Arguments = FailedPodsSettings
    arguments: FailedPodsSettings

    def due_at(self, pod: Pod) -> float | None:
        init = self.arguments.including_init_containers
        if pod.phase != "Failed" or not is_in(self.arguments.reasons, pod, init=init):
            return None
        return aged_at(pod, self.arguments.min_age) if exited_with(self.arguments.exit_codes, pod, init=init) else None

    def describe(self, cluster: Cluster, finding: Finding) -> Description:
        reasons = listing(reason for member in finding.members for reason in reasons_of(member.pod, init=True))
        return Description(f"{names(finding.members)} failed{f' ({reasons})' if reasons else ''} and can be removed.")
