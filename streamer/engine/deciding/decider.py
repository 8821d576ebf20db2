"""Turns the open cases into published violations and ordered moves."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from streamer.engine.cases import Case, Docket, account_of, record_of, violators
from streamer.engine.deciding.agenda import Timers
from streamer.engine.deciding.bulletin import Bulletin
from streamer.engine.deciding.confirmation import Confirmation
from streamer.engine.deciding.dispatch import Dispatcher
from streamer.engine.following.brakes import StreamBrakes
from streamer.engine.following.breaker import Breaker
from streamer.engine.following.history import History
from streamer.engine.following.moves import Moves
from streamer.engine.following.pacing import Pacing
from streamer.engine.holds import Hold
from streamer.engine.planning.commands import circumstances_of, command_for, reason_for
from streamer.engine.planning.planner import Move, Planner
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.index.groups import is_active
from streamer.index.simulation import simulate
from streamer.model.records import Eviction, Resolution, Violation, moment
from streamer.rules import RULES
from streamer.settings.schema import Timings

_SETTLING_CASES_A_ROUND = 16
_UNCONFIRMED = Hold(
    "Settling", "the informer has yet to confirm that its watches have missed nothing; that takes seconds"
)


class Warrant(NamedTuple):
    """What a command issued now would rest on."""

    expires: float
    cluster_uid: str | None


class Decider:
    def __init__(
        self, name: str, cluster: Cluster, docket: Docket, policies: Policies, timings: Timings, heartbeats: bool
    ) -> None:
        self._name, self._cluster, self._docket = name, cluster, docket
        self.policies = policies
        self.bulletin = Bulletin()
        self.confirmation = Confirmation(cluster, needed=heartbeats)
        self.history = History()
        self.moves = Moves(cluster, docket, self.history, timings)
        self.pacing = Pacing(cluster, self.history, timings)
        self.breaker = Breaker(cluster.nodes, timings)
        self.brakes = StreamBrakes(self.breaker, self.pacing, self.moves)
        self.timers = Timers[Case]()
        self.first_sight = True  # What opens now was found, and did not just happen.
        self.urgent: dict[Case, None] = {}  # To be planned anew, in this order.
        self.unpublished: dict[Case, None] = {}  # Their plan stands, but their record may have changed.
        self._since: dict[Case, datetime] = {}
        self._holds: dict[Case, Hold | None] = {}

    def reconsider(self, cases: Iterable[Case]) -> None:
        self.urgent.update(dict.fromkeys(cases))

    def worth_retesting(self) -> list[Case]:
        return [case for case, hold in self._holds.items() if hold is None or hold.blocked != "ReportOnly"]

    def round_of_retests(self) -> list[Case]:
        """A Settling case is planned anew when its time comes, so a few of them a round will do."""
        settling, others = list[Case](), list[Case]()
        for case in self.worth_retesting():
            hold = self._holds[case]
            (settling if hold is not None and hold.blocked == "Settling" else others).append(case)
        return others + settling[:_SETTLING_CASES_A_ROUND]

    def take_changes(self, now: float) -> None:
        """Opens and resolves what the docket says. It must be up to date."""
        docket, bulletin = self._docket, self.bulletin
        changes = sorted(docket.changed.items())
        if self.first_sight:  # What a former owner has not published is news, and goes first.
            changes.sort(key=lambda change: change[0].id(self._name) in bulletin.open)
        for case, violators_changed in changes:
            if case not in docket.cases:
                self._close(case)
                continue
            if case not in self._since:
                self._open(case, now)
            if violators_changed:
                self.confirmation.see_violators(case, docket.cases[case].values())
            (self.urgent if violators_changed else self.unpublished)[case] = None
        docket.changed.clear()
        if bulletin.unchecked:
            wanted = {case.id(self._name): case for case in docket.cases}
            for id in sorted(bulletin.unchecked):
                if id in wanted:
                    self.unpublished[wanted[id]] = None
                elif id in bulletin.open:
                    bulletin.resolve(id, self._resolution(bulletin.open[id]))
            bulletin.unchecked.clear()
        self.first_sight = False

    def decide(
        self, queue: dict[Case, None], warrant: Warrant | Hold, now: float, out_of_time: Callable[[], bool]
    ) -> list[Eviction]:
        """Takes cases off the queue for as long as there is time, and orders the moves that are due, best first."""
        planner = Planner(self._cluster, self.policies, now, self.brakes)
        evictions: list[Eviction] = []
        with simulate(self._cluster) as bookings:
            self.moves.book_all(planner, bookings, now)
            dispatcher = Dispatcher(
                self._name, self._docket, self.policies, self.history, self.pacing, planner, bookings, now
            )
            due = []
            for case in _drain(queue):
                if case in self._since and (move := self._ask(dispatcher, case, warrant)):
                    due.append(move)
                if out_of_time():
                    break
            for planned in sorted(due, key=Move.rank):
                move = self._ask(dispatcher, planned.case, warrant) if evictions else planned
                if move is not None and isinstance(warrant, Warrant):
                    evictions.append(self._order(dispatcher, move, warrant))
        return evictions

    def publish(self, out_of_time: Callable[[], bool]) -> None:
        """Outside any simulation: a violation tells of what was observed."""
        for case in _drain(self.unpublished):
            if case in self._holds and case not in self.urgent:
                findings = self._docket.cases[case].values()
                account = account_of(self._cluster, self.policies, case, findings)
                hold, since = self._holds[case], self._since[case]
                self.bulletin.post(record_of(self._name, case, violators(findings), account, hold, since))
                if out_of_time():
                    break

    def _ask(self, dispatcher: Dispatcher, case: Case, warrant: Warrant | Hold) -> Move | None:
        outcome = dispatcher.decide(case, self._since[case].timestamp())
        if isinstance(outcome, Move):
            if isinstance(warrant, Hold):
                outcome = warrant
            elif self.confirmation.confirms(case, outcome.member):
                return outcome
            else:
                outcome = _UNCONFIRMED
        self._hold(case, outcome)
        return None

    def _hold(self, case: Case, hold: Hold | None) -> None:
        self._holds.pop(case, None)  # So that they stand in the order in which they were last planned.
        self._holds[case] = hold
        self.timers.set(case, hold.until if hold else None)
        self.unpublished[case] = None

    def _order(self, dispatcher: Dispatcher, move: Move, warrant: Warrant) -> Eviction:
        cluster, planner, now = self._cluster, dispatcher.planner, dispatcher.now
        reason = reason_for(cluster, self.policies, planner, move)
        attempt_id = f"{now!r} {self.history.version}"
        command = replace(
            command_for(self._name, move, reason, attempt=attempt_id, now=now, expires=warrant.expires),
            cluster_uid=warrant.cluster_uid,
            circumstances=circumstances_of(cluster, move.member.group),
        )
        attempt = self.history.add_command(command)
        assert attempt is not None
        attempt.observe(cluster, now)
        self.moves.book(attempt, planner, dispatcher.bookings, now)
        for case in sorted({move.case, *(case for case, _ in move.effect.cured)} & self._since.keys()):
            if self._docket.may_evict(case, self.policies) and dispatcher.is_served(case):
                self._hold(case, None)
        return command

    def _open(self, case: Case, now: float) -> None:
        seen = self.bulletin.open.get(case.id(self._name))
        self._since[case] = seen.since if seen else moment(now)
        if seen is None and not self.first_sight and RULES[case.rule].hard:
            self.breaker.see_new_violation(case.namespace, case.workload, now)

    def _close(self, case: Case) -> None:
        self._since.pop(case, None)
        self._holds.pop(case, None)
        self.timers.set(case, None)
        self.confirmation.forget(case)
        if (id := case.id(self._name)) in self.bulletin.open:
            self.bulletin.resolve(id, self._resolution(self.bulletin.open[id]))

    def _resolution(self, violation: Violation) -> Resolution:
        workload = self._cluster.workload(violation.namespace, violation.workload)
        if workload and not any(
            violation.rule in self.policies.of(group).effective.rules for group in workload.groups()
        ):
            return "RuleOff"
        moving = any(attempt.command.violation == violation.id for attempt in self.history.open.values())
        remains = workload is not None and any(is_active(member.pod) for member in workload.members())
        return "Cured" if moving or remains else "Gone"


def _drain(queue: dict[Case, None]) -> Iterator[Case]:
    """Takes each off the queue as it is reached."""
    for case in list(queue):
        del queue[case]
        if not queue:
            queue.clear()  # An emptied dict keeps its size, and each later pass would scan it.
        yield case
