"""Decides, for one violation at a time, whether to order its next move now."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from streamer.engine.cases import Case, Docket, violators
from streamer.engine.following.history import History
from streamer.engine.following.pacing import Pacing
from streamer.engine.holds import Hold, report_only
from streamer.engine.planning.planner import Move, Planner
from streamer.engine.policies import Policies
from streamer.index.groups import Group
from streamer.index.simulation import Simulation
from streamer.rules import RULES
from streamer.settings.values import format_duration

_MOST_RIVALS = 6
_MOST_NEIGHBOURS = 256


@dataclass
class Dispatcher:
    """Lives inside one simulation, in which every open move is booked."""

    name: str
    docket: Docket
    policies: Policies
    history: History
    pacing: Pacing
    planner: Planner
    bookings: Simulation
    now: float

    def decide(self, case: Case, since: float) -> Move | Hold | None:
        """A move to order now, why there is none, or None while a move that serves the violation is under way."""
        if not self.docket.may_evict(case, self.policies):
            return report_only(RULES[case.rule])
        if self.is_served(case):
            return None
        move = self.planner.choose(case, self.docket.violators(case))
        if not isinstance(move, Move):
            return move
        policy = self.policies.of(move.member.group).effective.policy
        if hold := self.pacing.delay(move.member, policy.limits, self.now):
            return hold
        # A booking's target is only a forecast, and no eviction may rest on one.
        if move.member.group in self.bookings.touched:
            return Hold("Pacing", "a move under way bears on this one, which waits to see where that pod lands")
        settled = since + policy.settle
        if self.now < settled:
            detail = f"a violation must last {format_duration(policy.settle)} before a pod is moved; --settle sets that"
            return Hold("Settling", detail, until=settled)
        for rival in islice(self._rivals(case, move.member.group), _MOST_RIVALS):
            better = self.planner.choose(rival, self.docket.violators(rival))
            if isinstance(better, Move) and better.rank() < move.rank():
                return Hold(
                    "Pacing", f"moving a pod of {rival.namespace}/{rival.workload} would do more, and goes first"
                )
        return move

    def is_served(self, case: Case) -> bool:
        if not self.history.open:
            return False
        violation = case.id(self.name)
        if any(attempt.command.violation == violation for attempt in self.history.under_way()):
            return True
        if self.bookings.touched.isdisjoint(self.docket.cases[case]):
            return False
        return not self.docket.violators(case) <= violators(self.planner.findings(case))

    def _rivals(self, case: Case, group: Group) -> Iterator[Case]:
        """The violations of the pods that this group counts or is counted by: curing one may cure this."""
        neighbours = (other for counter in group.reads for other in counter.matched)
        counting = (other for counter in group.counted_in for other in counter.readers)
        near = {group, *islice(neighbours, _MOST_NEIGHBOURS), *islice(counting, _MOST_NEIGHBOURS)}
        return iter(sorted({rival for other in near for rival in self.docket.by_group.get(other, ())} - {case}))
