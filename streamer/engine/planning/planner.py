"""Chooses the best next move for a violation, or says why there is none."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from msgspec import UNSET

from streamer.engine.cases import Case
from streamer.engine.holds import Hold, all_of, first_end, nearest_to_moving, report_only
from streamer.engine.planning.budgets import Budgets
from streamer.engine.planning.destinations import Destination, destination, why_no_node_would_be_added
from streamer.engine.planning.effects import PLANNED, Effect, breaks_others, carry_out, effect_of, offenders
from streamer.engine.planning.protections import Standing, node_hold, protections
from streamer.engine.planning.ranking import TieBreak, as_source, as_target, in_order, tie_break
from streamer.engine.planning.surging import can_surge, with_surge_refusal
from streamer.engine.policies import Effective, Policies
from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import Host, Member, is_finished
from streamer.index.simulation import Simulation, simulate
from streamer.model.pod import Pod
from streamer.model.records import Method
from streamer.placement.unknowns import unknowns
from streamer.rules import RULES
from streamer.rules.rule import Finding, Remedy, Rule
from streamer.settings.scopes import Policy

# The bounds of the look ahead, for one violation and one move.
_MOST_MOVES_COMPARED = 8
_MOST_VIOLATORS_COMPARED = 100  # Of more, the first move that works is taken: each comparison judges them all.
_MOST_PODS_TRIED = 64
_MOST_TARGETS_WEIGHED = 6
_MOST_FOLLOW_UPS = 32


class Move(NamedTuple):
    case: Case
    member: Member
    target: Host | None
    effect: Effect  # With that of the follow-ups.
    method: Method = "evict"
    without_fit: bool = False
    no_better: tuple[str, ...] = ()
    follow_ups: tuple["Move", ...] = ()  # Of the pods that it would put in violation.
    detour: bool = False  # It helps, but a shortest cure would not make it.
    contenders: tuple[Host, ...] = ()  # The nodes that the scheduler might choose. `target` is one of them.

    def rank(self) -> tuple[bool, bool, float, int, TieBreak, bool]:
        """Lower is better. A move that serves several rules goes by the name of a hard one."""
        rule = RULES[self.case.rule]
        gain = self.effect.gain / (1 + len(self.follow_ups))
        return self.without_fit, self.detour, -gain, -rule.relief(self.member), tie_break(self.member), not rule.hard


class Brakes:
    """What holds a pod on the stream only. `check` has none."""

    def first(self, policy: Policy, now: float) -> Hold | None:
        return None

    def last(self, member: Member, policy: Policy, now: float) -> Hold | None:
        return None


class Planner:
    def __init__(self, cluster: Cluster, policies: Policies, now: float, brakes: Brakes) -> None:
        self.cluster, self._policies, self.now, self._brakes = cluster, policies, now, brakes
        self._tie_break = cache(tie_break)
        self.budgets = Budgets()
        self.provisioning = False  # A pod has been moved without a fit, and its replacement has no node yet.
        # A plan moves none of its own replacements until its other steps are over. Both sets hold `namespace/name`.
        self.movable_replacements: frozenset[str] = frozenset()  # Planned pods whose turn has come.
        self.real_replacements: Collection[str] = ()  # Those that the stream has seen land, whose turn has not.

    def findings(self, case: Case) -> list[Finding]:
        """In the state as it is now supposed to be."""
        workload = self.cluster.workload(case.namespace, case.workload)
        return [
            finding
            for group in (workload.groups() if workload else ())
            for rule, arguments in self._policies.of(group).judged
            if rule.name == case.rule
            for finding in rule.judge(self.cluster, group, arguments, Evaluation(self.now))
            if finding.key == case.key
        ]

    def choose(
        self, case: Case, among: Collection[str] | None = None, *, ahead: bool = True, surge: bool = True
    ) -> Move | Hold | None:
        """Returns None where no pod is left to move. `among` names the only pods that may be moved."""
        findings = [
            finding._replace(members=members)
            for finding in self.findings(case)
            if (members := [member for member in finding.members if self._is_candidate(member.pod, among)])
        ]
        if not findings:
            return None
        rule = RULES[case.rule]
        findings = [each for each in findings if self._policies.of(each.members[0].group).effective.evicts(rule.name)]
        if not findings:
            return report_only(rule)
        detours = [member for finding in findings for member in rule.detours(finding)]
        members = [member for finding in findings for member in finding.members]
        if not detours:
            return self._best_of(case, members, ahead, surge)
        roundabout, holds = set(detours), []
        for some, detour in (([member for member in members if member not in roundabout], False), (detours, True)):
            if some:
                outcome = self._best_of(case, some, ahead, surge)
                if isinstance(outcome, Move):
                    return outcome._replace(detour=detour)
                holds.append(outcome)
        return nearest_to_moving(holds)

    def make(self, simulation: Simulation, move: Move) -> None:
        """Suppose that the move has ended, without its follow-ups."""
        if move.method == "evict":
            self.budgets.spend(move.member, replaced=move.target is not None)
        self.provisioning |= move.without_fit
        self.movable_replacements -= {move.member.pod.full_name}
        carry_out(simulation, move.member, move.target, self.now, replaced=move.target is not None or move.without_fit)

    def _is_candidate(self, pod: Pod, among: Collection[str] | None) -> bool:
        if among is not None and pod.name not in among:
            return False
        if pod.uid == PLANNED:
            return pod.full_name in self.movable_replacements
        return not self.real_replacements or pod.full_name not in self.real_replacements

    def _best_of(self, case: Case, members: list[Member], ahead: bool, surge: bool) -> Move | Hold:
        rule, standing = RULES[case.rule], Standing(members[0].group.siblings.workload)
        enough = _MOST_MOVES_COMPARED if len(members) <= _MOST_VIOLATORS_COMPARED else 1
        moves: list[Move] = []
        holds: list[Hold] = []
        tried: dict[Hashable, Move | Hold] = {}
        for member in self._most_troubled_first(rule, members):
            outcome = self._consider(case, rule, member, standing, tried, ahead, surge)
            if isinstance(outcome, Hold):
                holds.append(outcome)
            elif outcome.member is member:
                moves.append(outcome)
            if len(moves) == enough or len(tried) >= _MOST_PODS_TRIED:
                break
        return min(moves, key=Move.rank) if moves else nearest_to_moving(holds)

    def _most_troubled_first(self, rule: Rule[Any], members: list[Member]) -> Iterator[Member]:
        if rule.remedy is Remedy.RESTART:
            yield from sorted(members, key=lambda member: (-rule.relief(member), tie_break(member)))
        elif len(members) <= _MOST_MOVES_COMPARED:
            yield from sorted(members, key=tie_break)
        else:
            found = offenders(self.cluster, self._policies, {member.group for member in members}, self.now)
            troubles = Counter(chain.from_iterable(found.values()))
            for count in range(max(troubles.values(), default=0), -1, -1):
                yield from in_order([member for member in members if troubles[member] == count], self._tie_break)

    def _consider(
        self,
        case: Case,
        rule: Rule[Any],
        member: Member,
        standing: Standing,
        tried: dict[Hashable, Move | Hold],
        ahead: bool,
        surge: bool,
    ) -> Move | Hold:
        """The holds in the contract's order. The move that it returns may be that of an earlier pod, just like it."""
        effective = self._policies.of(member.group).effective
        policy = effective.policy_for(rule.name)
        if hold := self._brakes.first(policy, self.now):
            return hold
        held = protections(self.cluster, member, policy, standing, self.now)
        budget = self.budgets.refusal(member)
        barred = self._brakes.last(member, policy, self.now)

        def attempt(method: Method) -> Move | Hold:
            if hold := self._obstacle(rule, member, policy, standing):
                return hold
            like = method, budget, barred is None, as_source(member, hard=rule.hard)
            if like not in tried:
                tried[like] = self._place(case, rule, member, effective, method, standing, ahead)
            return tried[like]

        surge_lifts_all = held.keys() <= {"LastReplica"} and (budget is None or budget.one_more_would_do)
        surge_would_lift = bool(held or budget) and surge_lifts_all and member.pod.ready
        surge_is_the_way = surge_would_lift and can_surge(member) and (surge or not policy.surge)
        outcome: Move | Hold
        if surge_is_the_way and policy.surge:
            outcome = attempt("surge")
        else:
            outcome = all_of(list(held.values())) if held else attempt("evict")
            if isinstance(outcome, Move) and budget is not None:
                outcome = budget.hold
            if surge_is_the_way and isinstance(outcome, Hold) and isinstance(attempt("surge"), Move):
                detail = (
                    f"{outcome.detail}, or --surge would move it without downtime by starting its replacement first"
                )
                outcome = outcome._replace(detail=detail, lifted_by=outcome.lifted_by or "--surge")
            elif surge_would_lift and policy.surge and isinstance(outcome, Hold):
                outcome = with_surge_refusal(outcome, member)
        return barred if barred and isinstance(outcome, Move) else outcome

    def _obstacle(self, rule: Rule[Any], member: Member, policy: Policy, standing: Standing) -> Hold | None:
        if hold := node_hold(member):
            return hold
        if _is_only_removed(rule, member):
            return None
        if unknown := next(unknowns(self.cluster, member, policy.schedulers), None) or rule.doubt(member):
            return Hold("Unknown", f"{member.pod.name}: {unknown}")
        return standing.owner_hold(member)

    def _place(
        self,
        case: Case,
        rule: Rule[Any],
        member: Member,
        effective: Effective,
        method: Method,
        standing: Standing,
        ahead: bool,
    ) -> Move | Hold:
        if _is_only_removed(rule, member):
            return self._weigh(Move(case, member, None, self._effect(member, None)), ahead)
        where = destination(self.cluster, member, rule, effective, method)
        if isinstance(where, Destination):
            return self._weigh_each(case, member, where, method, ahead)
        if where.needs in (None, UNSET) or not getattr(effective.arguments[rule.name], "without_fit", False):
            return where
        if self.provisioning:
            return where._replace(detail=f"{where.detail}; another pod's replacement already waits for a new node")
        if effective.policy.surge and member.pod.ready and can_surge(member):
            method = "surge"
        elif method == "evict" and member.pod.ready and standing.ready() <= 1:
            detail = f"{where.detail}; a last Ready pod is moved without a fit only by surge"
            return with_surge_refusal(where._replace(detail=detail), member)
        if why := why_no_node_would_be_added(self.cluster, member, method):
            return where._replace(detail=f"{where.detail}; a move without a fit would not get a node added: {why}")
        return self._weigh(Move(case, member, None, self._effect(member, None), method, without_fit=True), ahead)

    def _weigh_each(self, case: Case, member: Member, where: Destination, method: Method, ahead: bool) -> Move | Hold:
        """The scheduler chooses, so the move must be worth it on each sort of node that it might choose."""
        sorts: dict[Hashable, Host] = {}
        for host in where.contenders:
            sorts.setdefault(as_target(member.group, host), host)
        moves = []
        for host in islice(sorts.values(), _MOST_TARGETS_WEIGHED):
            move = Move(case, member, host, self._effect(member, host), method, no_better=tuple(where.no_better))
            outcome = self._weigh(move, ahead)
            if isinstance(outcome, Hold):
                return outcome
            moves.append(outcome)
        return moves[0]._replace(contenders=tuple(where.contenders))

    def _weigh(self, move: Move, ahead: bool) -> Move | Hold:
        until = None
        if ahead and move.effect.broken:
            move, until = self._with_follow_ups(move)
        if move.effect.is_worth_it(hard=RULES[move.case.rule].hard):
            return move
        return breaks_others(move.member.pod.name, move.effect)._replace(until=until)

    def _with_follow_ups(self, move: Move) -> tuple[Move, float | None]:
        """Also returns when time alone may free a follow-up that is held."""
        holds: list[Hold] = []
        with self._supposing() as simulation:
            self.make(simulation, move)
            while len(move.follow_ups) < _MOST_FOLLOW_UPS and (follow_up := self._follow_up(move.effect, holds)):
                self.make(simulation, follow_up)
                move = move._replace(
                    effect=move.effect.then(follow_up.effect), follow_ups=(*move.follow_ups, follow_up)
                )
        return move, first_end(holds)

    def _follow_up(self, effect: Effect, holds: list[Hold]) -> Move | None:
        for case in sorted({case for case, _ in effect.broken}):
            among = {name for other, (_, name) in effect.broken if other == case}
            if isinstance(outcome := self.choose(case, among, ahead=False), Move):
                return outcome
            if outcome is not None:
                holds.append(outcome)
        return None

    def _effect(self, member: Member, target: Host | None) -> Effect:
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


def _is_only_removed(rule: Rule[Any], member: Member) -> bool:
    """A finished pod has nothing left to restart."""
    return rule.remedy is Remedy.REMOVE or is_finished(member.pod)
