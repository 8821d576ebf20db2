"""Finds topology spread constraints that are met and yet keep no pods apart."""

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup
from streamer.rules.rule import Description, Finding, Remedy, Rule, found


class IneffectiveSpread(Rule):
    """A hard spread without minDomains sees only one domain, with more than maxSkew pods in it."""

    name = "IneffectiveSpread"
    default_mode = "report"
    remedy = Remedy.NONE

    def applies(self, group: PodGroup) -> bool:
        return bool(group.spreads)

    def evaluate(self, cluster: Cluster, group: PodGroup, evaluation: Evaluation) -> list[Finding]:
        findings: list[Finding] = []
        for spread, counter in group.spreads:
            if spread.min_domains is None and len(counter.live) == 1 and counter.total > spread.max_skew:
                evaluation.depend_on(counter.domains)
                if counter.domains.size == 1:
                    inside = [member for member in group.running() if member.host.within(counter.domains.eligible)]
                    findings += found(inside, spread.key, counter)
        return findings

    def describe(self, cluster: Cluster, finding: Finding) -> Description:
        [(value, count)] = finding.evidence.live.items()
        return Description(
            f"The spread by {finding.topology_key} sees only one domain, {value}, so it holds with all {count} pods "
            "there and keeps nothing apart. Add `minDomains: 2` (or as many as you need) to the constraint, or write a "
            "required podAntiAffinity: surplus pods then stay Pending, which makes an autoscaler add nodes.",
            {value: count},
        )
