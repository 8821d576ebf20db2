"""Orders the plan's steps as they become due, and says of every other violation why it waits."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from streamer.engine.cases import Case, Docket, violators
from streamer.engine.deciding.confirmation import Confirmation
from streamer.engine.deciding.current_plan import CurrentPlan
from streamer.engine.deciding.facts import facts_for
from streamer.engine.deciding.freshness import CommandValidity
from streamer.engine.deciding.reporter import Change, Reporter
from streamer.engine.deciding.settling import Settling
from streamer.engine.following.attempts import Attempt
from streamer.engine.following.brakes import StreamBrakes
from streamer.engine.following.history import History
from streamer.engine.following.moves import Moves
from streamer.engine.holds import Hold, report_only
from streamer.engine.planning.commands import circumstances_of, command_for, reason_for
from streamer.engine.planning.planner import Move, Planner
from streamer.engine.planning.steps import Step, recheck
from streamer.engine.policies import Policies
from streamer.engine.timers import Timers, drain
from streamer.index.cluster import Cluster
from streamer.index.entries import Group
from streamer.index.simulation import simulate
from streamer.model.records import Eviction
from streamer.rules import RULES

_SETTLING_CASES_A_ROUND = 16
_OTHERS_GO_FIRST = Hold(
    "Pacing", "other moves of the plan go first, and may cure this too; `streamer check` lists them"
)
_RESTS_ON_A_FORECAST = Hold("Pacing", "a move under way bears on this one, which waits to see where that pod lands")


class _Bookings(NamedTuple):
    """A planner in a simulation in which every move under way is booked."""

    planner: Planner
    touched: set[Group]


class _Due(NamedTuple):
    move: Move
    step: Step | None  # None beyond the end of a plan that was cut short.


class _Waiting(NamedTuple):
    """The violation has a move or a step, but the plan does not let it go ahead. So the plan is to be reviewed."""

    hold: Hold


class Dispatcher:
    """Decides for each open violation whether its next step is ordered now, or why not."""

    def __init__(
        self,
        name: str,
        cluster: Cluster,
        docket: Docket,
        policies: Policies,
        history: History,
        moves: Moves,
        brakes: StreamBrakes,
        reporter: Reporter,
        settling: Settling,
        confirmation: Confirmation,
    ) -> None:
        self._name, self._cluster, self._docket, self._policies = name, cluster, docket, policies
        self._history, self._moves, self._brakes, self._reporter = history, moves, brakes, reporter
        self._settling, self._confirmation = settling, confirmation
        self._new_planner = partial(Planner, cluster, policies, brakes=brakes)
        self._plan = CurrentPlan(cluster, docket, moves, self._new_planner)
        self._timers = Timers[Case]()
        self._urgent: dict[Case, None] = {}  # To be decided anew, in this order.

    @property
    def has_urgent(self) -> bool:
        return bool(self._urgent)

    @property
    def next_wakeup(self) -> float | None:
        times = (float("-inf") if self._urgent else None, self._timers.next(), self._plan.next_wakeup)
        return min((time for time in times if time is not None), default=None)

    def is_undecided(self, case: Case) -> bool:
        return case in self._urgent

    def reconsider(self, cases: Iterable[Case]) -> None:
        self._urgent.update(dict.fromkeys(cases))

    def start_over(self) -> None:
        """After a change to what holds the whole cluster, or to the settings."""
        self._plan.discard()
        self.reconsider(self.worth_retesting())

    def worth_retesting(self) -> list[Case]:
        return [case for case, hold in self._reporter.holds.items() if hold is None or hold.blocked != "ReportOnly"]

    def round_of_retests(self) -> list[Case]:
        """A Settling violation is decided anew when its time comes, so a few of them a round will do."""
        self._plan.see_change()
        settling, others = list[Case](), list[Case]()
        for case in self.worth_retesting():
            hold = self._reporter.holds[case]
            (settling if hold is not None and hold.blocked == "Settling" else others).append(case)
        return others + settling[:_SETTLING_CASES_A_ROUND]

    def see_change(self, case: Case, change: Change, now: float) -> None:
        if change is Change.RESOLVED:
            self._timers.set(case, None)
            self._settling.forget(case)
            self._confirmation.forget(case)
            self._plan.see_resolved(case, now)
        else:
            findings = self._docket.cases[case].values()
            self._settling.see_violators(case, findings, now)
            self._confirmation.see_violators(case, findings)
            self._urgent[case] = None

    def see_ended(self, attempt: Attempt) -> None:
        self._plan.see_ended(attempt.command.id, attempt.landing)
        if workload := attempt.indexed_workload():
            self.reconsider(case for group in workload.groups() for case in self._docket.by_group.get(group, ()))

    def wake(self, now: float) -> None:
        if due := list(self._timers.due(now)):
            self._plan.see_change()
            self.reconsider(due)

    def decide(
        self,
        validity: CommandValidity | Hold,
        now: float,
        out_of_time: Callable[[], bool],
        retests: dict[Case, None] | None = None,
    ) -> list[Eviction]:
        """Decides the urgent violations, or else the `retests`, for as long as there is time."""
        due = []
        with self._booked(now) as bookings:
            for case in drain(self._urgent if retests is None else retests):
                if self._reporter.is_open(case) and (found := self._ask(case, bookings, validity)):
                    due.append(found)
                if out_of_time():
                    break
        if isinstance(validity, Hold) or not due:
            return []
        due.sort(key=lambda each: (self._plan.position(each.step), each.move.rank()))
        ordered = [command for each in due if (command := self._order(each, validity, now))]
        return [self._with_facts(command) for command in ordered]

    def work_on_the_plan(self, now: float, out_of_time: Callable[[], bool]) -> None:
        if not self._urgent:
            self.reconsider(self._plan.work(now, out_of_time))

    def _ask(self, case: Case, bookings: _Bookings, validity: CommandValidity | Hold) -> _Due | None:
        """Returns the move that is due, or else records why none is."""
        outcome = self._outcome(case, bookings, validity)
        if isinstance(outcome, _Due):
            return outcome
        if isinstance(outcome, _Waiting):
            self._wait(case, outcome.hold, bookings.planner.now)
        else:
            self._hold(case, outcome)
        return None

    def _outcome(
        self, case: Case, bookings: _Bookings, validity: CommandValidity | Hold
    ) -> _Due | _Waiting | Hold | None:
        """None while a move that serves the violation is under way."""
        now = bookings.planner.now
        if not self._docket.may_evict(case, self._policies):
            return report_only(RULES[case.rule])
        if self._is_served(case, bookings):
            return None
        step, violating = self._plan.next_step(case, now), self._docket.violators(case)
        if step is None:
            move = bookings.planner.choose(case, violating)
        else:
            move = recheck(bookings.planner, step) if step.pod in violating else None
        self._settling.see_outcome(case, move, now)
        if not isinstance(move, Move):
            return move if step is None else _Waiting(move or _OTHERS_GO_FIRST)
        if hold := self._delay(move, bookings, validity):
            return hold
        as_planned = self._plan.is_cut_short if step is None else Step.of(move).target == step.target
        return _Due(move, step) if as_planned and not self._plan.is_in_the_making else _Waiting(_OTHERS_GO_FIRST)

    def _delay(self, move: Move, bookings: _Bookings, validity: CommandValidity | Hold) -> Hold | None:
        """What makes a move wait. None of it lets another pod go in its place."""
        effective, now = self._policies.of(move.member.group).effective, bookings.planner.now
        return (
            self._brakes.delay(move.member, effective.policy, now)
            or (_RESTS_ON_A_FORECAST if move.member.group in bookings.touched else None)
            or self._settling.hold(move, effective, now)
            or (validity if isinstance(validity, Hold) else None)
            or self._confirmation.hold(move.case, move.member)
        )

    def _is_served(self, case: Case, bookings: _Bookings) -> bool:
        if not self._history.open:
            return False
        violation = case.id(self._name)
        if any(attempt.command.violation == violation for attempt in self._history.under_way()):
            return True
        if bookings.touched.isdisjoint(self._docket.cases[case]):
            return False
        return not self._docket.violators(case) <= violators(bookings.planner.findings(case))

    def _hold(self, case: Case, hold: Hold | None) -> None:
        self._plan.stop_waiting(case)
        self._timers.set(case, hold.until if hold else None)
        self._reporter.set_hold(case, hold)

    def _wait(self, case: Case, hold: Hold, now: float) -> None:
        self._plan.wait(case)
        times = [time for time in (hold.until, self._plan.next_review(now)) if time is not None]
        self._timers.set(case, min(times, default=None))
        self._reporter.set_hold(case, hold)

    def _order(self, due: _Due, validity: CommandValidity, now: float) -> Eviction | None:
        case = due.move.case
        with self._booked(now) as bookings:  # With the moves that were ordered just before.
            again = self._ask(case, bookings, validity)
            if again is None:
                return None
            move, step = again
            reason = reason_for(self._cluster, self._policies, bookings.planner, move)
        if step is not None and not self._plan.may_go(step, now):
            self._wait(case, _OTHERS_GO_FIRST, now)
            return None
        attempt = f"{now!r} {self._history.version}"
        command = replace(
            command_for(self._name, move, reason, attempt=attempt, now=now, expires=validity.expires),
            cluster_uid=validity.cluster_uid,
            circumstances=circumstances_of(self._cluster, move.member.group),
        )
        self._history.add_command(command, now)
        if step is not None:
            self._plan.see_ordered(step, command.id)
        self._hold(case, None)
        self.reconsider(sorted({other for other, _ in move.effect.cured} - {case}))
        return command

    def _with_facts(self, command: Eviction) -> Eviction:
        member = self._history.open[command.id].old_pod()
        assert member is not None
        moving = {workload for each in self._history.under_way() if (workload := each.indexed_workload())}
        return replace(command, facts=facts_for(self._cluster, member, command.target, moving))

    @contextmanager
    def _booked(self, now: float) -> Iterator[_Bookings]:
        planner = self._new_planner(now)
        with simulate(self._cluster) as simulation:
            self._moves.book_all(planner, simulation)
            yield _Bookings(planner, simulation.touched)
