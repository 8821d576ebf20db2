"""A planned move as an eviction command."""

from streamer.engine.cases import account_of, digest
from streamer.engine.planning.planner import Move, Planner
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.index.entries import Group
from streamer.model.pod import controller_of, revision_of
from streamer.model.records import Eviction, moment


def reason_for(cluster: Cluster, policies: Policies, planner: Planner, move: Move) -> str:
    """To be asked before the move is made, while the counts that led to it still stand."""
    findings = [finding for finding in planner.findings(move.case) if move.member in finding.members]
    reason = account_of(cluster, policies, move.case, findings).message
    if move.without_fit:
        return f"{reason} No node has room: the replacement is to wait, so that an autoscaler adds one."
    return f"{reason} The replacement is expected on {move.target.name}." if move.target else reason


def command_for(cluster: str, move: Move, reason: str, *, attempt: str, now: float, expires: float) -> Eviction:
    """`attempt` tells this command from others for the same pod."""
    pod = move.member.pod
    return Eviction(
        id=digest(cluster, pod.full_name, pod.uid, attempt),
        cluster=cluster,
        rule=move.case.rule,
        violation=move.case.id(cluster),
        workload=move.case.workload,
        pod=pod.full_name,
        uid=pod.uid,
        node=pod.node,
        target=move.target.name if move.target else None,
        message=reason,
        issued=moment(now),
        expires=moment(expires),
        method=move.method,
        controller=controller_of(pod),
        without_fit=move.without_fit,
        no_better=list(move.no_better),
    )


def circumstances_of(cluster: Cluster, group: Group) -> str:
    """Changes with the group's template, and with the nodes that it may enter."""
    nodes = sorted(host.name for host in cluster.nodes.each(group.admission.nodes.to_enter))
    return digest(getattr(group.siblings.owner, "name", ""), revision_of(group.labels) or "", *nodes)
