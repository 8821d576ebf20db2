"""Orders the plan's steps as they become due, and says of every other violation why it waits."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from streamer.engine.blocked import Blocked, report_only
from streamer.engine.evictions.brakes import StreamBrakes
from streamer.engine.evictions.tracked_eviction import TrackedEviction
from streamer.engine.evictions.tracker import EvictionTracker
from streamer.engine.planning.commands import circumstances_of, command_for, reason_for
from streamer.engine.planning.planner import Move, Planner
from streamer.engine.planning.steps import Step, recheck
from streamer.engine.stream.current_plan import CurrentPlan
from streamer.engine.stream.facts import facts_for
from streamer.engine.stream.freshness import CommandValidity
from streamer.engine.stream.reporter import ViolationChange, ViolationReporter
from streamer.engine.stream.settling import Settling
from streamer.engine.stream.watermark import Watermark
from streamer.engine.timers import Timers, drain
from streamer.engine.violations import OpenViolations, ViolationKey, violators
from streamer.index.entries import PodGroup
from streamer.index.simulation import simulate
from streamer.model.records import Eviction
from streamer.model.times import earliest

Queue = dict[ViolationKey, None]  # An ordered set.

_SETTLING_RETESTS_A_ROUND = 16
_OTHERS_GO_FIRST = Blocked(
    "Pacing", "other moves of the plan go first, and may cure this too; `streamer check` lists them"
)
_RESTS_ON_A_FORECAST = Blocked("Pacing", "a move under way bears on this one, which waits to see where that pod lands")


class _Forecast(NamedTuple):
    """A planner whose simulation has every move under way in it, and the groups that those moves bear on."""

    planner: Planner
    touched: set[PodGroup]


class _Due(NamedTuple):
    move: Move
    step: Step | None  # None beyond the end of a plan that was cut short.


class _Waiting(NamedTuple):
    """The violation has a move or a step, but the plan does not let it go ahead. So the plan is to be reviewed."""

    blocked: Blocked


class Dispatcher:
    """Decides for each open violation whether its next step is ordered now, or why not."""

    def __init__(
        self,
        open_violations: OpenViolations,
        tracker: EvictionTracker,
        brakes: StreamBrakes,
        reporter: ViolationReporter,
        settling: Settling,
        watermark: Watermark,
    ) -> None:
        self._name, self._cluster, self._open = open_violations.cluster_name, open_violations.cluster, open_violations
        self._history, self._tracker, self._brakes, self._reporter = tracker.history, tracker, brakes, reporter
        self._settling, self._watermark = settling, watermark
        self._plan = CurrentPlan(open_violations, tracker, brakes)
        self._timers = Timers[ViolationKey]()
        self._urgent: Queue = {}  # To be decided anew, in this order.

    @property
    def has_urgent(self) -> bool:
        return bool(self._urgent)

    @property
    def next_wakeup(self) -> float | None:
        return float("-inf") if self._urgent else earliest((self._timers.next(), self._plan.next_wakeup))

    def is_undecided(self, violation: ViolationKey) -> bool:
        return violation in self._urgent

    def reconsider(self, violations: Iterable[ViolationKey]) -> None:
        self._urgent.update(dict.fromkeys(violations))

    def reconsider_all(self) -> None:
        self.reconsider(key for key, reason in self._reporter.reasons() if reason != "ReportOnly")

    def start_over(self) -> None:
        """Drops the plan, after a change to the settings or to what blocks the whole cluster."""
        self._plan.discard()
        self.reconsider_all()

    def round_of_retests(self) -> list[ViolationKey]:
        """Returns the violations to plan again. A Settling one has a timer anyway, so a few of those will do."""
        self._plan.see_change()
        reasons = self._reporter.reasons()
        others = [key for key, reason in reasons if reason not in ("ReportOnly", "Settling")]
        settling = [key for key, reason in reasons if reason == "Settling"]
        return others + settling[:_SETTLING_RETESTS_A_ROUND]

    def see_change(self, violation: ViolationKey, change: ViolationChange, now: float) -> None:
        if change is ViolationChange.RESOLVED:
            self._timers.set(violation, None)
            self._settling.forget(violation)
            self._watermark.forget(violation)
            self._plan.see_resolved(violation, now)
        else:
            findings = self._open.findings[violation].values()
            self._settling.see_violators(violation, findings, now)
            self._watermark.see_violators(violation, findings)
            self._urgent[violation] = None

    def see_ended(self, eviction: TrackedEviction) -> None:
        self._plan.see_ended(eviction.command.id, eviction.landing)
        if workload := eviction.indexed_workload():
            self.reconsider(key for group in workload.groups() for key in self._open.by_group.get(group, ()))

    def wake(self, now: float) -> None:
        if due := list(self._timers.due(now)):
            self._plan.see_change()
            self.reconsider(due)

    def decide(
        self,
        validity: CommandValidity | Blocked,
        now: float,
        out_of_time: Callable[[], bool],
        retests: Queue | None = None,
    ) -> list[Eviction]:
        """Decides the urgent violations, or else the `retests`, for as long as there is time."""
        due = []
        with self._forecast(now) as forecast:
            for violation in drain(self._urgent if retests is None else retests):
                if self._reporter.is_open(violation) and (found := self._due(violation, forecast, validity)):
                    due.append(found)
                if out_of_time():
                    break
        if isinstance(validity, Blocked) or not due:
            return []
        due.sort(key=lambda each: (self._plan.position(each.step), each.move.rank()))
        ordered = [command for each in due if (command := self._order(each, validity, now))]
        return [self._with_facts(command) for command in ordered]

    def work_on_the_plan(self, now: float, out_of_time: Callable[[], bool]) -> None:
        if not self._urgent:
            self.reconsider(self._plan.work(now, out_of_time))

    def _due(self, violation: ViolationKey, forecast: _Forecast, validity: CommandValidity | Blocked) -> _Due | None:
        """Returns the move that is due, or else records why none is."""
        outcome = self._outcome(violation, forecast, validity)
        if isinstance(outcome, _Due):
            return outcome
        if isinstance(outcome, _Waiting):
            self._wait(violation, outcome.blocked, forecast.planner.now)
        else:
            self._block(violation, outcome)
        return None

    def _outcome(
        self, violation: ViolationKey, forecast: _Forecast, validity: CommandValidity | Blocked
    ) -> _Due | _Waiting | Blocked | None:
        """Returns None while a move that serves the violation is under way."""
        now = forecast.planner.now
        if not self._open.may_evict(violation):
            return report_only(violation.rule)
        if self._is_served(violation, forecast):
            return None
        step, violating = self._plan.next_step(violation, now), self._open.violators(violation)
        if step is None:
            move = forecast.planner.choose(violation, violating)
        else:
            move = recheck(forecast.planner, step) if step.pod in violating else None
        self._settling.see_outcome(violation, move, now)
        if not isinstance(move, Move):
            return move if step is None else _Waiting(move or _OTHERS_GO_FIRST)
        if blocked := self._delay(move, forecast, validity):
            return blocked
        as_planned = self._plan.is_cut_short if step is None else Step.of(move).target == step.target
        return _Due(move, step) if as_planned and not self._plan.is_in_the_making else _Waiting(_OTHERS_GO_FIRST)

    def _delay(self, move: Move, forecast: _Forecast, validity: CommandValidity | Blocked) -> Blocked | None:
        """Returns what makes the move wait. None of it lets another pod go in its place."""
        effective, now = self._open.policies.of(move.member.group).effective, forecast.planner.now
        return (
            self._brakes.delay(move.member, effective.policy, now)
            or (_RESTS_ON_A_FORECAST if move.member.group in forecast.touched else None)
            or self._settling.blocked(move, effective, now)
            or (validity if isinstance(validity, Blocked) else None)
            or self._watermark.blocked(move.violation, move.member)
        )

    def _is_served(self, violation: ViolationKey, forecast: _Forecast) -> bool:
        if not self._history.open:
            return False
        id = violation.id(self._name)
        if any(eviction.command.violation == id for eviction in self._history.under_way()):
            return True
        if forecast.touched.isdisjoint(self._open.findings[violation]):
            return False
        return not self._open.violators(violation) <= violators(forecast.planner.findings(violation))

    def _block(self, violation: ViolationKey, blocked: Blocked | None) -> None:
        self._plan.stop_waiting(violation)
        self._timers.set(violation, blocked.until if blocked else None)
        self._reporter.set_blocked(violation, blocked)

    def _wait(self, violation: ViolationKey, blocked: Blocked, now: float) -> None:
        self._plan.wait(violation)
        self._timers.set(violation, earliest((blocked.until, self._plan.next_review(now))))
        self._reporter.set_blocked(violation, blocked)

    def _order(self, due: _Due, validity: CommandValidity, now: float) -> Eviction | None:
        violation = due.move.violation
        with self._forecast(now) as forecast:  # With the moves that were ordered just before.
            again = self._due(violation, forecast, validity)
            if again is None:
                return None
            move, step = again
            reason = reason_for(forecast.planner, move)
        if step is not None and not self._plan.may_go(step, now):
            self._wait(violation, _OTHERS_GO_FIRST, now)
            return None
        nonce = f"{now!r} {self._history.version}"
        command = replace(
            command_for(self._name, move, reason, nonce=nonce, now=now, expires=validity.expires),
            cluster_uid=validity.cluster_uid,
            circumstances=circumstances_of(self._cluster, move.member.group),
        )
        self._history.add_command(command, now)
        if step is not None:
            self._plan.see_ordered(step, command.id)
        self._block(violation, None)
        self.reconsider(sorted({other for other, _ in move.effect.cured} - {violation}))
        return command

    def _with_facts(self, command: Eviction) -> Eviction:
        member = self._history.open[command.id].old_pod()
        assert member is not None
        moving = {workload for each in self._history.under_way() if (workload := each.indexed_workload())}
        return replace(command, facts=facts_for(self._cluster, member, command.target, moving))

    @contextmanager
    def _forecast(self, now: float) -> Iterator[_Forecast]:
        planner = Planner(self._cluster, self._open.policies, now, self._brakes)
        with simulate(self._cluster) as simulation:
            self._tracker.simulate_under_way(planner, simulation)
            yield _Forecast(planner, simulation.touched)
