"""Closes the loop: books each ordered move, and follows it until its replacement is Available or it has failed."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from streamer.engine.cases import Docket, digest
from streamer.engine.following.attempts import Attempt
from streamer.engine.following.history import History
from streamer.engine.following.states import State
from streamer.engine.planning.effects import replacement
from streamer.engine.planning.planner import Planner
from streamer.index.cluster import Cluster
from streamer.index.entries import Member
from streamer.index.simulation import Simulation
from streamer.model.records import Eviction, Landing, moment
from streamer.rules import RULES
from streamer.rules.rule import Remedy
from streamer.settings.schema import Timings

RECOVERY_SECONDS = 30.0  # After a landing, the statuses of the workload and its budget have caught up within this.


class Moves:
    """Follows the moves under way, and supposes their outcome for the planner."""

    def __init__(self, cluster: Cluster, docket: Docket, history: History, timings: Timings) -> None:
        self._cluster, self._docket, self._history, self._timings = cluster, docket, history, timings
        self.held_namespaces: dict[str, str] = {}
        self._just_landed: list[Attempt] = []
        self._unreplaced: list[Attempt] = []  # Ended with no replacement, and their owners may still be short.
        self._unplaced: list[Attempt] = []  # Ended without a fit, and their replacements may still have no node.
        # For each open move: what it was last looked at on, and until when that look holds.
        self._seen: dict[str, tuple[tuple[int | None, int, float], float]] = {}

    def follow(self, now: float, heard: float) -> Iterator[tuple[Attempt, Landing | None]]:
        """Yields the moves that end, each with its landing if that is new. The state is known to reach `heard`."""
        # A replay reopens every attempt. A pod that was ordered out again had outlasted the earlier commands.
        last_ordered = {attempt.command.uid: attempt.issued for attempt in self._history.open.values()}
        for key, attempt in list(self._history.open.items()):
            workload = attempt.indexed_workload()
            basis = workload.version if workload else None, self._history.version, heard
            if key in self._seen and self._seen[key][0] == basis and now < self._seen[key][1]:
                continue
            had_landing = attempt.landing is not None
            outlasted = last_ordered[attempt.command.uid] > attempt.expires
            attempt.observe(now)
            patience, helped = self._timings.replacement_deadline, partial(self._helped, attempt)
            if attempt.conclude(now, heard, patience, helped, outlasted=outlasted):
                self._close(attempt)
                yield attempt, None if had_landing else attempt.landing
            else:
                self._seen[key] = basis, self._next_deadline(attempt, now)

    def recent(self, now: float) -> list[Attempt]:
        """The moves under way, and those that have only just landed."""
        self._just_landed = [each for each in self._just_landed if now < (each.landed_at or 0) + RECOVERY_SECONDS]
        return self._history.under_way() + self._just_landed

    def renewals(self, now: float, expires: float) -> Iterator[Eviction]:
        """More time for each surge whose replacement is slow to start, up to the replacement's deadline."""
        timings = self._timings
        for attempt in list(self._history.open.values()):
            waiting = attempt.state is State.RELEASED and attempt.awaits_result(attempt.commands[-1])
            nearly_over = attempt.expires - timings.command_lifetime / 3 <= now < attempt.expires < expires
            deadline = attempt.issued + timings.replacement_deadline + attempt.min_ready_seconds
            if waiting and nearly_over and now < deadline:
                first = attempt.command
                id = digest(first.id, str(len(attempt.commands)), repr(now))
                renewal = replace(first, id=id, issued=moment(now), expires=moment(expires), renews=first.id)
                self._history.add_command(renewal, now)
                yield renewal

    def next_deadline(self, now: float) -> float | None:
        times = (self._next_deadline(attempt, now) for attempt in self._history.open.values())
        return min((time for time in times if time < float("inf")), default=None)

    def review_namespaces(self, now: float) -> bool:
        """Whether `held_namespaces` changed."""
        self._unreplaced = [attempt for attempt in self._unreplaced if attempt.owner_is_short()]
        overdue = [attempt for attempt in self._history.open.values() if attempt.is_overdue(now)]
        held = {
            attempt.namespace: f"{attempt.controller} has not replaced {attempt.command.pod}, so admission or a quota "
            "may be refusing new pods; this lasts until it has all the pods that it wants"
            for attempt in self._unreplaced + overdue
        }
        changed, self.held_namespaces = held != self.held_namespaces, held
        return changed

    def book_all(self, planner: Planner, simulation: Simulation) -> None:
        """Supposes each old pod terminating, and its replacement on the target, as far as neither has happened yet."""
        self._mind_provisioning(planner)
        for attempt in self._history.open.values():
            old, new = attempt.old_pod(), attempt.replacement()
            # Two commands may name one pod, or one replacement: whatever is out of its group is booked already.
            if old is not None and not old.pod.terminating:
                if old not in old.group.members:
                    continue
                if attempt.command.method == "evict":
                    planner.budgets.spend(old)
                simulation.remove(old)
                simulation.add(replace(old.pod, terminating=True))
            if attempt.pod is None or attempt.command.target is None or (new is not None and new.pod.node is not None):
                continue
            if new is not None:
                simulation.remove(new)
            simulation.add(replacement(new.pod if new else attempt.pod, attempt.command.target, planner.now))

    def suppose_ended(self, planner: Planner, simulation: Simulation) -> None:
        """Supposes each old pod gone, its replacement Ready and its budget recovered, as a plan's next step does."""
        self._mind_provisioning(planner)
        for attempt in self.recent(planner.now):
            workload = attempt.indexed_workload()
            if attempt.command.method == "evict" and (member := workload and next(workload.members(), None)):
                planner.budgets.suppose_recovered(member)
        for attempt in self._history.under_way():
            old, new = attempt.old_pod(), attempt.replacement()
            if old is not None:
                if old not in old.group.members:
                    continue
                simulation.remove(old)
            if new is not None:
                simulation.remove(new)
            pod, node = (new.pod, new.pod.node) if new else (attempt.pod, None)
            if pod is not None and (node or attempt.command.target or attempt.command.without_fit):
                simulation.add(replacement(pod, node or attempt.command.target, planner.now))

    def _close(self, attempt: Attempt) -> None:
        self._seen.pop(attempt.command.id, None)
        self._history.close(attempt)
        if attempt.landing is not None:
            self._just_landed.append(attempt)
            if attempt.landing.pod is None and not attempt.landing.helped:
                self._unreplaced.append(attempt)
            if attempt.command.without_fit:
                self._unplaced.append(attempt)

    def _next_deadline(self, attempt: Attempt, now: float) -> float:
        times = attempt.deadlines(self._timings.replacement_deadline)
        return min((time for time in times if time > now), default=float("inf"))

    def _helped(self, attempt: Attempt, new: Member) -> bool:
        command = attempt.command
        rule = RULES.get(command.rule)
        if new.pod.node == attempt.node and (rule is None or rule.remedy is Remedy.MOVE):
            return False
        cases = [case for case in self._docket.by_group.get(new.group, ()) if case.rule == command.rule]
        return not any(
            new in self._docket.cases[case][new.group].members
            for case in cases
            if not case.key or case.id(command.cluster) == command.violation
        )

    def _mind_provisioning(self, planner: Planner) -> None:
        self._unplaced = [attempt for attempt in self._unplaced if self._awaits_node(attempt)]
        under_way = any(attempt.command.without_fit for attempt in self._history.open.values())
        planner.provisioning = under_way or bool(self._unplaced)

    def _awaits_node(self, attempt: Attempt) -> bool:
        name = (attempt.landing.pod or "") if attempt.landing else ""
        member = self._cluster.pod(attempt.namespace, name.partition("/")[2])
        return member is not None and member.pod.node is None
