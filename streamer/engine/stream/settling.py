"""A pod moves only when its own violation, and the state of the nodes that allows the move, have lasted `settle`."""

from collections.abc import Iterable, Iterator

from streamer.engine.blocked import Blocked
from streamer.engine.planning.planner import Move
from streamer.engine.policies import EffectivePolicy
from streamer.engine.stream.node_changes import CONDITION, Aspect, NodeChanges
from streamer.engine.violations import ViolationKey
from streamer.index.cluster import Cluster
from streamer.index.entries import PodInfo
from streamer.index.simulation import simulate
from streamer.model.objects import Taint
from streamer.placement.fit import Fit
from streamer.rules import RULES
from streamer.rules.rule import Finding, Remedy
from streamer.settings.values import format_duration

_NOWHERE_TO_GO = ("NoFeasibleNode", "WouldReturn")
_LONG_AGO = float("-inf")


class Settling:
    """Times what a move rests on, and holds the move until all of it has lasted."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.node_changes = NodeChanges()
        self._watching_since = _LONG_AGO
        self._violating_since: dict[ViolationKey, dict[PodInfo, float]] = {}
        self._possible_since: dict[ViolationKey, float | None] = {}  # None while its pods have nowhere to go.

    def start_watching(self, now: float) -> None:
        """After a restore, or a Stale spell. Nobody knows what lasted while we were not looking."""
        self._watching_since = now

    def see_violators(self, violation: ViolationKey, findings: Iterable[Finding], now: float) -> None:
        known = self._violating_since.get(violation, {})
        members = (member for finding in findings for member in finding.members)
        self._violating_since[violation] = {member: known.get(member, now) for member in members}

    def see_outcome(self, violation: ViolationKey, outcome: Move | Blocked | None, now: float) -> None:
        """Takes each of the planner's answers. Room on a node can come and go with no change to the node itself."""
        if isinstance(outcome, Blocked) and outcome.reason in _NOWHERE_TO_GO:
            self._possible_since[violation] = None
        elif isinstance(outcome, Move) and self._possible_since.get(violation, _LONG_AGO) is None:
            self._possible_since[violation] = now

    def forget(self, violation: ViolationKey) -> None:
        self._violating_since.pop(violation, None)
        self._possible_since.pop(violation, None)

    def blocked(self, move: Move, effective: EffectivePolicy, now: float) -> Blocked | None:
        settle = effective.policy.settle
        for since, what in self._conditions(move, effective, now) if settle else ():
            if now < since + settle:
                detail = f"{what} must last {format_duration(settle)} before a pod is moved; --settle sets that"
                return Blocked("Settling", detail, until=since + settle)
        return None

    def _conditions(self, move: Move, effective: EffectivePolicy, now: float) -> Iterator[tuple[float, str]]:
        """Each with the time since which it has held. The costly ones come last."""
        yield max(self._violating_since[move.violation].get(move.member, now), self._watching_since), "a violation"
        if move.target is None and not move.without_fit:
            return
        settle, group = effective.policy.settle, move.member.group
        aspects = self.node_changes.aspects_for(group)
        for aspect in aspects:
            # Somebody may be repairing the nodes one by one, and the pod's own could be next.
            for name, time in self.node_changes.edits(aspect, now - settle, settle) if aspect is not CONDITION else ():
                if self._cluster.nodes.named(name) & group.eligible.nodes.to_stay:
                    what = f"taint {aspect.key}" if isinstance(aspect, Taint) else f"label {aspect}"
                    yield time, f"the {what} has just changed on nodes that the pod may use, and their new state"
        room = "a node has only just become able to take the replacement, and that"
        yield self._possible_since.get(move.violation) or _LONG_AGO, room
        if move.contenders:
            oldest = min(self.node_changes.last_change(host.name, aspects) for host in move.contenders)
            if oldest > now - settle and not self._has_settled_node(move, effective, aspects, now - settle):
                yield oldest, room

    def _has_settled_node(self, move: Move, effective: EffectivePolicy, aspects: list[Aspect], before: float) -> bool:
        """Whether the move would be possible without the nodes that have just changed, or joined."""
        cluster, member, rule = self._cluster, move.member, RULES[move.violation.rule]
        with simulate(cluster) as simulation:
            simulation.remove(member)
            curing = rule.curing_nodes(cluster, member, effective.arguments[rule.name])
            if rule.remedy is Remedy.MOVE:
                curing &= ~member.host.bit
            hosts = Fit(cluster, member, certain=True).feasible(curing)
            return any(self.node_changes.last_change(host.name, aspects) <= before for host in hosts)
