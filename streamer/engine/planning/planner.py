"""Chooses the best next move for a violation, or says why there is none."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from msgspec import UNSET

from streamer.engine.blocked import Blocked, all_of, first_end, nearest_to_moving, report_only
from streamer.engine.planning.budgets import Budgets
from streamer.engine.planning.destinations import Destination, destination, why_no_node_would_be_added
from streamer.engine.planning.effects import PLANNED, Effect, breaks_others, carry_out, effect_of, find_violators
from streamer.engine.planning.protections import WorkloadHealth, blocked_by_node, protections
from streamer.engine.planning.ranking import TieBreak, as_source, as_target, in_order, tie_break
from streamer.engine.planning.surging import can_surge, with_surge_refusal
from streamer.engine.policies import EffectivePolicy, Policies
from streamer.engine.violations import ViolationKey
from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import NodeInfo, PodInfo, is_finished
from streamer.index.simulation import Simulation, simulate
from streamer.model.pod import Pod
from streamer.model.records import Method
from streamer.placement.unknowns import unknowns
from streamer.rules import RULES
from streamer.rules.rule import Finding, Remedy, Rule
from streamer.settings.scopes import Policy

# The bounds of the look ahead, for one violation and one move.
_MOST_MOVES_COMPARED = 8
_MOST_VIOLATORS_COMPARED = 100  # Of more, the first move that works is taken: each comparison evaluates them all.
_MOST_PODS_TRIED = 64
_MOST_TARGETS_WEIGHED = 6
_MOST_FOLLOW_UPS = 32


class Move(NamedTuple):
    violation: ViolationKey
    member: PodInfo
    target: NodeInfo | None
    effect: Effect  # With that of the follow-ups.
    method: Method = "evict"
    without_fit: bool = False
    no_better: tuple[str, ...] = ()
    follow_ups: tuple["Move", ...] = ()  # Of the pods that it would put in violation.
    detour: bool = False  # It helps, but a shortest cure would not make it.
    contenders: tuple[NodeInfo, ...] = ()  # The nodes that the scheduler might choose. `target` is one of them.

    def rank(self) -> tuple[bool, bool, float, int, TieBreak, bool]:
        """Lower is better. A move that serves several rules goes by the name of a hard one."""
        rule = RULES[self.violation.rule]
        gain = self.effect.gain / (1 + len(self.follow_ups))
        return self.without_fit, self.detour, -gain, -rule.priority(self.member), tie_break(self.member), not rule.hard


class Brakes:
    """What holds a pod on the stream only. `check` has none."""

    def first(self, policy: Policy, now: float) -> Blocked | None:
        return None

    def last(self, member: PodInfo, policy: Policy, now: float) -> Blocked | None:
        return None


class Planner:
    def __init__(self, cluster: Cluster, policies: Policies, now: float, brakes: Brakes) -> None:
        self.cluster, self._policies, self.now, self._brakes = cluster, policies, now, brakes
        self._tie_break = cache(tie_break)
        self.budgets = Budgets()
        self.provisioning = False  # A pod has been moved without a fit, and its replacement has no node yet.
        # A plan moves none of its own replacements until its other steps are over. Both sets hold `namespace/name`.
        self.movable_replacements: frozenset[str] = frozenset()  # Planned pods whose turn has come.
        self.real_replacements: Collection[str] = ()  # Those that have landed. Only a hard rule moves them sooner.

    def findings(self, violation: ViolationKey) -> list[Finding]:
        """In the state as it is now supposed to be."""
        workload = self.cluster.workload(violation.namespace, violation.workload)
        return [
            finding
            for group in (workload.groups() if workload else ())
            for rule, arguments in self._policies.of(group).evaluated
            if rule.name == violation.rule
            for finding in rule.evaluate(self.cluster, group, arguments, Evaluation(self.now))
            if finding.topology_key == violation.topology_key
        ]

    def choose(
        self, violation: ViolationKey, among: Collection[str] | None = None, *, ahead: bool = True, surge: bool = True
    ) -> Move | Blocked | None:
        """Returns None where no pod is left to move. `among` names the only pods that may be moved."""
        rule = RULES[violation.rule]
        findings = [
            finding._replace(members=members)
            for finding in self.findings(violation)
            if (members := [member for member in finding.members if self._is_candidate(member.pod, rule, among)])
        ]
        if not findings:
            return None
        findings = [each for each in findings if self._policies.of(each.members[0].group).effective.evicts(rule.name)]
        if not findings:
            return report_only(rule)
        detours = [member for finding in findings for member in rule.detours(finding)]
        members = [member for finding in findings for member in finding.members]
        if not detours:
            return self._best_of(violation, members, ahead, surge)
        roundabout, blocks = set(detours), []
        for some, detour in (([member for member in members if member not in roundabout], False), (detours, True)):
            if some:
                outcome = self._best_of(violation, some, ahead, surge)
                if isinstance(outcome, Move):
                    return outcome._replace(detour=detour)
                blocks.append(outcome)
        return nearest_to_moving(blocks)

    def make(self, simulation: Simulation, move: Move) -> None:
        """Suppose that the move has ended, without its follow-ups."""
        if move.method == "evict":
            self.budgets.spend(move.member, replaced=move.target is not None)
        self.provisioning |= move.without_fit
        self.movable_replacements -= {move.member.pod.full_name}
        carry_out(simulation, move.member, move.target, self.now, replaced=move.target is not None or move.without_fit)

    def _is_candidate(self, pod: Pod, rule: Rule[Any], among: Collection[str] | None) -> bool:
        if among is not None and pod.name not in among:
            return False
        if pod.uid == PLANNED:
            return pod.full_name in self.movable_replacements
        return rule.hard or not self.real_replacements or pod.full_name not in self.real_replacements

    def _best_of(self, violation: ViolationKey, members: list[PodInfo], ahead: bool, surge: bool) -> Move | Blocked:
        rule, health = RULES[violation.rule], WorkloadHealth(members[0].group.controller.workload)
        enough = _MOST_MOVES_COMPARED if len(members) <= _MOST_VIOLATORS_COMPARED else 1
        moves: list[Move] = []
        blocks: list[Blocked] = []
        tried: dict[Hashable, Move | Blocked] = {}
        for member in self._most_troubled_first(rule, members):
            outcome = self._consider(violation, rule, member, health, tried, ahead, surge)
            if isinstance(outcome, Blocked):
                blocks.append(outcome)
            elif outcome.member is member:
                moves.append(outcome)
            if len(moves) == enough or len(tried) >= _MOST_PODS_TRIED:
                break
        return min(moves, key=Move.rank) if moves else nearest_to_moving(blocks)

    def _most_troubled_first(self, rule: Rule[Any], members: list[PodInfo]) -> Iterator[PodInfo]:
        if rule.remedy is Remedy.RESTART:
            yield from sorted(members, key=lambda member: (-rule.priority(member), tie_break(member)))
        elif len(members) <= _MOST_MOVES_COMPARED:
            yield from sorted(members, key=tie_break)
        else:
            found = find_violators(self.cluster, self._policies, {member.group for member in members}, self.now)
            troubles = Counter(chain.from_iterable(found.values()))
            for count in range(max(troubles.values(), default=0), -1, -1):
                yield from in_order([member for member in members if troubles[member] == count], self._tie_break)

    def _consider(
        self,
        violation: ViolationKey,
        rule: Rule[Any],
        member: PodInfo,
        health: WorkloadHealth,
        tried: dict[Hashable, Move | Blocked],
        ahead: bool,
        surge: bool,
    ) -> Move | Blocked:
        """The holds in the contract's order. The move that it returns may be that of an earlier pod, just like it."""
        effective = self._policies.of(member.group).effective
        policy = effective.policy_for(rule.name)
        if blocked := self._brakes.first(policy, self.now):
            return blocked
        held = protections(self.cluster, member, policy, health, self.now)
        budget = self.budgets.refusal(member)
        backoff = self._brakes.last(member, policy, self.now)

        def attempt(method: Method) -> Move | Blocked:
            if blocked := self._obstacle(rule, member, policy, health):
                return blocked
            like = method, budget, backoff is None, as_source(member, hard=rule.hard)
            if like not in tried:
                tried[like] = self._place(violation, rule, member, effective, method, health, ahead)
            return tried[like]

        surge_lifts_all = held.keys() <= {"LastReplica"} and (budget is None or budget.one_more_would_do)
        surge_would_lift = bool(held or budget) and surge_lifts_all and member.pod.ready
        surge_is_the_way = surge_would_lift and can_surge(member) and (surge or not policy.surge)
        outcome: Move | Blocked
        if surge_is_the_way and policy.surge:
            outcome = attempt("surge")
        else:
            outcome = all_of(list(held.values())) if held else attempt("evict")
            if isinstance(outcome, Move) and budget is not None:
                outcome = budget.blocked
            if surge_is_the_way and isinstance(outcome, Blocked) and isinstance(attempt("surge"), Move):
                detail = (
                    f"{outcome.detail}, or --surge would move it without downtime by starting its replacement first"
                )
                outcome = outcome._replace(detail=detail, lifted_by=outcome.lifted_by or "--surge")
            elif surge_would_lift and policy.surge and isinstance(outcome, Blocked):
                outcome = with_surge_refusal(outcome, member)
        return backoff if backoff and isinstance(outcome, Move) else outcome

    def _obstacle(self, rule: Rule[Any], member: PodInfo, policy: Policy, health: WorkloadHealth) -> Blocked | None:
        if blocked := blocked_by_node(member):
            return blocked
        if _is_only_removed(rule, member):
            return None
        if unknown := next(unknowns(self.cluster, member, policy.schedulers), None) or rule.unknown_reason(member):
            return Blocked("Unknown", f"{member.pod.name}: {unknown}")
        return health.blocked_by_owner(member)

    def _place(
        self,
        violation: ViolationKey,
        rule: Rule[Any],
        member: PodInfo,
        effective: EffectivePolicy,
        method: Method,
        health: WorkloadHealth,
        ahead: bool,
    ) -> Move | Blocked:
        if _is_only_removed(rule, member):
            return self._weigh(Move(violation, member, None, self._effect(member, None)), ahead)
        where = destination(self.cluster, member, rule, effective, method)
        if isinstance(where, Destination):
            return self._weigh_each(violation, member, where, method, ahead)
        if where.needs in (None, UNSET) or not getattr(effective.arguments[rule.name], "without_fit", False):
            return where
        if self.provisioning:
            return where._replace(detail=f"{where.detail}; another pod's replacement already waits for a new node")
        if effective.policy.surge and member.pod.ready and can_surge(member):
            method = "surge"
        elif method == "evict" and member.pod.ready and health.ready() <= 1:
            detail = f"{where.detail}; a last Ready pod is moved without a fit only by surge"
            return with_surge_refusal(where._replace(detail=detail), member)
        if why := why_no_node_would_be_added(self.cluster, member, method):
            return where._replace(detail=f"{where.detail}; a move without a fit would not get a node added: {why}")
        return self._weigh(Move(violation, member, None, self._effect(member, None), method, without_fit=True), ahead)

    def _weigh_each(
        self, violation: ViolationKey, member: PodInfo, where: Destination, method: Method, ahead: bool
    ) -> Move | Blocked:
        """The scheduler chooses, so the move must be worth it on each sort of node that it might choose."""
        sorts: dict[Hashable, NodeInfo] = {}
        for host in where.contenders:
            sorts.setdefault(as_target(member.group, host), host)
        moves = []
        for host in islice(sorts.values(), _MOST_TARGETS_WEIGHED):
            move = Move(violation, member, host, self._effect(member, host), method, no_better=tuple(where.no_better))
            outcome = self._weigh(move, ahead)
            if isinstance(outcome, Blocked):
                return outcome
            moves.append(outcome)
        return moves[0]._replace(contenders=tuple(where.contenders))

    def _weigh(self, move: Move, ahead: bool) -> Move | Blocked:
        until = None
        if ahead and move.effect.broken:
            move, until = self._with_follow_ups(move)
        if move.effect.is_worth_it(hard=RULES[move.violation.rule].hard):
            return move
        return breaks_others(move.member.pod.name, move.effect)._replace(until=until)

    def _with_follow_ups(self, move: Move) -> tuple[Move, float | None]:
        """Also returns when time alone may free a follow-up that is held."""
        blocks: list[Blocked] = []
        with self._supposing() as simulation:
            self.make(simulation, move)
            while len(move.follow_ups) < _MOST_FOLLOW_UPS and (follow_up := self._follow_up(move.effect, blocks)):
                self.make(simulation, follow_up)
                move = move._replace(
                    effect=move.effect.then(follow_up.effect), follow_ups=(*move.follow_ups, follow_up)
                )
        return move, first_end(blocks)

    def _follow_up(self, effect: Effect, blocks: list[Blocked]) -> Move | None:
        for violation in sorted({violation for violation, _ in effect.broken}):
            among = {name for other, (_, name) in effect.broken if other == violation}
            if isinstance(outcome := self.choose(violation, among, ahead=False), Move):
                return outcome
            if outcome is not None:
                blocks.append(outcome)
        return None

    def _effect(self, member: PodInfo, target: NodeInfo | None) -> Effect:
        return effect_of(self.cluster, self._policies, member, target, self.now)

    @contextmanager
    def _supposing(self) -> Iterator[Simulation]:
        budgets, provisioning, movable = self.budgets, self.provisioning, self.movable_replacements
        self.budgets = budgets.copy()
        try:
            with simulate(self.cluster) as simulation:
                yield simulation
        finally:
            self.budgets, self.provisioning, self.movable_replacements = budgets, provisioning, movable


def _is_only_removed(rule: Rule[Any], member: PodInfo) -> bool:
    """A finished pod has nothing left to restart."""
    return rule.remedy is Remedy.REMOVE or is_finished(member.pod)
