"""Where a pod's replacement would go, or why evicting the pod would be in vain."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamer.engine.holds import Hold
from streamer.engine.policies import Effective
from streamer.index.cluster import Cluster
from streamer.index.groups import Member
from streamer.index.nodes import Host
from streamer.index.simulation import simulate
from streamer.model.labels import TEMPLATE_HASH
from streamer.model.pod import RELEASED_LABEL, Pod
from streamer.model.records import Method
from streamer.placement.fit import Fit
from streamer.placement.forecast import contenders
from streamer.placement.needs import describe_needs, needs_of
from streamer.placement.owners import deployment_of
from streamer.rules.rule import Remedy, Rule

_MOST_NODES_NAMED = 500


class Destination(NamedTuple):
    contenders: list[Host]  # The scheduler might choose any of these, the first most likely. Each of them helps.
    no_better: list[str]  # For a surge: other feasible nodes, which would not.


def can_surge(member: Member) -> bool:
    return _is_of_deployment(member) and surge_refusal(member) is None


def surge_refusal(member: Member) -> str | None:
    """Why this pod of a Deployment may not run beside its replacement."""
    if not _is_of_deployment(member):
        return None
    if member.pod.claims:
        return "two pods may be unable to share its volume claim"
    deployment = deployment_of(member.group.siblings.workload)
    if deployment is None:
        return None  # The evictor reads the Deployment before it surges.
    if deployment.strategy is None:
        return f"the informer is too old to report the strategy of Deployment/{deployment.name}; upgrade the informer"
    if deployment.strategy != "RollingUpdate":
        return f"Deployment/{deployment.name} has the strategy {deployment.strategy}, which allows no extra pod"
    if deployment.zero_surge:
        return f"Deployment/{deployment.name} has maxSurge 0, which allows no extra pod"
    return None


def _is_of_deployment(member: Member) -> bool:
    return member.group.siblings.workload.name.startswith("Deployment/") and TEMPLATE_HASH in member.pod.labels


def destination(
    cluster: Cluster, member: Member, rule: Rule[Any], effective: Effective, method: Method
) -> Destination | Hold:
    pod, group, policy = member.pod, member.group, effective.policy_for(rule.name)
    with simulate(cluster) as simulation:
        simulation.remove(member)
        helpful = rule.helps(cluster, member, effective.arguments[rule.name]) & cluster.nodes.all
        if rule.remedy is Remedy.MOVE:
            helpful &= ~member.host.bit
        gone = Fit(cluster, member, certain=True)
        if next(gone.feasible(helpful), None) is None:
            return _no_feasible_node(cluster, member, rule, gone, helpful)
        if policy.target_nodes is not None:
            listed = helpful & cluster.nodes.matching(policy.target_nodes.selector)
            if next(gone.feasible(listed), None) is None:
                return _no_feasible_node(cluster, member, rule, gone, listed, " among the `targetNodes`")

        if method == "surge":
            helpful &= gone.candidates
            with _beside(cluster, member, _released(pod)) as overlap:
                if next(overlap.feasible(helpful), None) is None:
                    return _no_feasible_node(cluster, member, rule, overlap, helpful, " while the old pod still runs")
                likely = contenders(cluster, group, overlap, policy, ~helpful)
                others = islice(overlap.feasible(~helpful & ~member.host.bit), _MOST_NODES_NAMED)
                return _vain(member, likely, helpful) or Destination(likely, [host.name for host in others])

        likely = feared = contenders(cluster, group, gone, policy, ~helpful)
        # Most controllers make the replacement while the old pod is terminating, and it still draws and repels.
        if not rule.hard and helpful != cluster.nodes.all and getattr(pod.owner, "kind", None) != "StatefulSet":
            with _beside(cluster, member, replace(pod, terminating=True)) as overlap:
                feared = likely + contenders(cluster, group, overlap, policy, ~helpful)
        return _vain(member, feared, helpful) or Destination(likely, [])


@contextmanager
def _beside(cluster: Cluster, member: Member, old_pod: Pod) -> Iterator[Fit]:
    with simulate(cluster) as simulation:
        simulation.add(old_pod)
        yield Fit(cluster, member, certain=True)


def _released(pod: Pod) -> Pod:
    """It keeps its labels until the replacement is Available, so every selector still counts it."""
    return replace(pod, labels=pod.labels | {RELEASED_LABEL: pod.labels[TEMPLATE_HASH]}, released=True)


def _vain(member: Member, likely: list[Host], helpful: int) -> Hold | None:
    no_better = [host for host in likely if not host.within(helpful)]
    if not no_better:
        return None
    where = f"back on {member.host.name}" if member.host in no_better else "on a node that is no better"
    return Hold(
        "WouldReturn",
        f"a better node is feasible, but the scheduler might put the replacement of {member.pod.name} {where}; "
        "a hard rule or a weightier preference in the pod's spec would lift this",
    )


def _no_feasible_node(
    cluster: Cluster, member: Member, rule: Rule[Any], fit: Fit, helpful: int, when: str = ""
) -> Hold:
    needs = needs_of(cluster, member, rule.asks_of_new_node(member))
    filters = fit.refusing(helpful)
    why = f"each is refused by {' or '.join(filters)}" if filters else "there is no other node that would cure it"
    detail = f"no node takes the replacement of {member.pod.name}{when}: {why}; {describe_needs(needs)}"
    return Hold("NoFeasibleNode", detail, needs=needs)
