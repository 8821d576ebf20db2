from collections.abc import Iterable, Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup, PodInfo
from streamer.model.labels import Selector
from streamer.placement.needs import other_than
from streamer.placement.usable import any_usable
from streamer.rules.rule import Description, Finding, Rule, found, is_replicated
from streamer.rules.volumes import pinned_by_volumes
from streamer.settings.schema import RuleSettings


class SingleNode(Rule[RuleSettings]):
    """A controller's running pods, two or more, all share one node, and another node is usable."""

    name = "SingleNode"
    default_mode = "evict"

    def applies(self, group: PodGroup) -> bool:
        return is_replicated(group)

    def evaluate(
        self, cluster: Cluster, group: PodGroup, arguments: RuleSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        controller = group.controller
        if len(controller.by_host) != 1 or controller.running < 2:
            return ()
        [host] = controller.by_host
        return found(group.running()) if any_usable(cluster, group, evaluation, ~host.bit) else ()

    def describe(self, cluster: Cluster, finding: Finding, arguments: RuleSettings) -> Description:
        member = finding.members[0]
        pinned = pinned_by_volumes(cluster, finding.members, lambda each: ~each.host.bit)
        outlook = "their volumes tie them to that node" if pinned else "another node could take one"
        return Description(
            f"All {member.group.controller.running} replicas run on {member.host.name}, so losing that node loses "
            f"them all; {outlook}."
        )

    def asks_of_new_node(self, cluster: Cluster, member: PodInfo, arguments: RuleSettings) -> Iterable[Selector]:
        yield other_than([member.host])
