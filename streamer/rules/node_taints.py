from collections.abc import Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.eligible_nodes import tolerates
from streamer.index.entries import Group, Member
from streamer.index.nodes import union
from streamer.model.objects import Taint
from streamer.model.taints import is_reserved, is_transient, marks_virtual_node
from streamer.rules.rule import Account, Finding, HardRule, HardRuleSettings, found
from streamer.rules.volumes import volume_note
from streamer.rules.wording import listing, pods_on


class NodeTaintsSettings(HardRuleSettings, frozen=True, kw_only=True):
    include_prefer_no_schedule: bool = False
    included_taints: tuple[str, ...] | None = None  # Each is `key` or `key=value`.
    excluded_taints: tuple[str, ...] = ()


class NodeTaints(HardRule[NodeTaintsSettings]):
    """The node has a NoSchedule taint that the pod does not tolerate."""

    name = "NodeTaints"
    default_mode = "report"
    Arguments = NodeTaintsSettings

    def judge(
        self, cluster: Cluster, group: Group, arguments: NodeTaintsSettings, evaluation: Evaluation
    ) -> Sequence[Finding]:
        if not group.strays and not arguments.include_prefer_no_schedule:
            return ()
        tainted = union(_minded(cluster, group, arguments).values())
        return found([member for member in group.running() if member.host.within(tainted)]) if tainted else ()

    def describe(self, cluster: Cluster, finding: Finding, arguments: NodeTaintsSettings) -> Account:
        hosts = union(member.host.bit for member in finding.members)
        taints = listing(
            f"{taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}"
            for taint, nodes in _minded(cluster, finding.members[0].group, arguments).items()
            if nodes & hosts
        )
        note = volume_note(cluster, finding.members, lambda member: self.helps(cluster, member, arguments))
        return Account(f"{pods_on(finding.members)}: the taint {taints} there is not tolerated.{note}")

    def helps(self, cluster: Cluster, member: Member, arguments: NodeTaintsSettings) -> int:
        return ~union(_minded(cluster, member.group, arguments).values())


def _minded(cluster: Cluster, group: Group, arguments: NodeTaintsSettings) -> dict[Taint, int]:
    return {
        taint: nodes
        for taint, nodes in cluster.nodes.tainted.items()
        if _counts(taint, arguments) and not tolerates(group.spec.tolerations, taint) and not _is_home_of(group, taint)
    }


def _is_home_of(group: Group, taint: Taint) -> bool:
    """The control plane's static pods never pass the scheduler, so they need not tolerate their nodes' taint."""
    return taint.key.startswith("node-role.kubernetes.io/") and any(member.pod.mirror for member in group.members)


def _counts(taint: Taint, arguments: NodeTaintsSettings) -> bool:
    named = arguments.included_taints is not None  # Then only the taints that it lists get past the last test.
    if is_reserved(taint) or (not named and (is_transient(taint) or marks_virtual_node(taint))):
        return False
    names = {taint.key, f"{taint.key}={taint.value}"}
    return (
        (taint.effect == "NoSchedule" or (taint.effect == "PreferNoSchedule" and arguments.include_prefer_no_schedule))
        and names.isdisjoint(arguments.excluded_taints)
        and (arguments.included_taints is None or not names.isdisjoint(arguments.included_taints))
    )
