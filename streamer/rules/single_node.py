from collections.abc import Iterable, Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import Group, Member
from streamer.model.labels import Selector
from streamer.placement.needs import other_than
from streamer.placement.usable import any_usable
from streamer.rules.rule import Account, Finding, Rule, found, is_replicated
from streamer.rules.volumes import pinned_by_volumes
from streamer.settings.schema import RuleSettings


class SingleNode(Rule[RuleSettings]):
    """A controller's running pods, two or more, all share one node, and another node is usable."""

    name = "SingleNode"
    default_mode = "evict"

    def applies(self, group: Group) -> bool:
        return is_replicated(group)

    def judge(
        self, cluster: Cluster, group: Group, arguments: RuleSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        siblings = group.siblings
        if len(siblings.by_host) != 1 or siblings.running < 2:
            return ()
        [host] = siblings.by_host
        return found(group.running()) if any_usable(cluster, group, evaluation, ~host.bit) else ()

    def describe(self, cluster: Cluster, finding: Finding, arguments: RuleSettings) -> Account:
        member = finding.members[0]
        pinned = pinned_by_volumes(cluster, finding.members, lambda each: ~each.host.bit)
        outlook = "their volumes tie them to that node" if pinned else "another node could take one"
        return Account(
            f"All {member.group.siblings.running} replicas run on {member.host.name}, so losing that node loses "
            f"them all; {outlook}."
        )

    def asks_of_new_node(self, cluster: Cluster, member: Member, arguments: RuleSettings) -> Iterable[Selector]:
        yield other_than([member.host])
