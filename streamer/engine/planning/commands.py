"""Turns a planned move into an eviction command."""

from streamer.engine.planning.planner import Move, Planner
from streamer.engine.violations import digest, largest
from streamer.index.cluster import Cluster
from streamer.index.entries import PodGroup
from streamer.model.pod import controller_of, revision_of
from streamer.model.records import Eviction, moment


def reason_for(planner: Planner, move: Move) -> str:
    """Words the command's message. Call it before the move is simulated, while the counts that led to it stand."""
    findings = [finding for finding in planner.findings(move.violation) if move.member in finding.members]
    reason = move.rule.describe(planner.cluster, largest(findings)).message
    if move.without_fit:
        return f"{reason} No node has room: the replacement is to wait, so that an autoscaler adds one."
    return f"{reason} The replacement is expected on {move.target.name}." if move.target else reason


def command_for(cluster: str, move: Move, reason: str, *, nonce: str, now: float, expires: float) -> Eviction:
    """Builds the command. `nonce` makes its id differ from that of other commands for the same pod."""
    pod = move.member.pod
    return Eviction(
        id=digest(cluster, pod.full_name, pod.uid, nonce),
        cluster=cluster,
        rule=move.violation.rule,
        violation=move.violation.id(cluster),
        workload=move.violation.workload,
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


def circumstances_of(cluster: Cluster, group: PodGroup) -> str:
    """Returns a hash that changes with the group's template, and with the nodes that its pods may move to."""
    nodes = sorted(host.name for host in cluster.nodes.each(group.eligible.nodes.to_enter))
    return digest(getattr(group.controller.owner, "name", ""), revision_of(group.labels) or "", *nodes)
