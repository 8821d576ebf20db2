"""Closes the loop: books each ordered move, and follows it until its replacement is Ready or it has failed."""

from collections.abc import Iterator

from msgspec.structs import replace

from streamer.engine.cases import Docket, digest
from streamer.engine.following.attempts import Attempt, State
from streamer.engine.following.history import History
from streamer.engine.planning.effects import replacement
from streamer.engine.planning.planner import Planner
from streamer.index.cluster import Cluster
from streamer.index.groups import Member
from streamer.index.simulation import Simulation
from streamer.model.pod import Pod, PodSpec
from streamer.model.records import Eviction, Landing, moment
from streamer.rules import RULES
from streamer.rules.rule import Remedy
from streamer.settings.schema import Timings

_REPLACEMENT_PATIENCE = 30.0  # A controller makes a pod within moments, unless something refuses it.


class Moves:
    def __init__(self, cluster: Cluster, docket: Docket, history: History, timings: Timings) -> None:
        self._cluster, self._docket, self._history = cluster, docket, history
        self.timings = timings
        self.held_namespaces: dict[str, str] = {}
        self._unreplaced: list[Attempt] = []  # Ended with no replacement, and their owners may still be short.
        self._unplaced: list[Attempt] = []  # Ended without a fit, and their replacements may still have no node.
        self._seen: dict[
            str, tuple[object, float]
        ] = {}  # For each open move: what it was last judged on, and until when.

    def follow(self, now: float, heard: float | None) -> Iterator[tuple[Attempt, Landing | None]]:
        """Yields the moves that end. `heard` is the last good heartbeat's time, which the state is known to reach."""
        # A replay reopens every attempt. A pod that was ordered out again had outlasted the earlier commands.
        last_ordered = {attempt.command.uid: attempt.issued for attempt in self._history.open.values()}
        for key, attempt in list(self._history.open.items()):
            workload = attempt.workload_in(self._cluster)
            basis = workload and workload.version, self._history.version, heard
            if key in self._seen and self._seen[key][0] == basis and now < self._seen[key][1]:
                continue
            had_landing = attempt.landing is not None
            state = self._state(attempt, now, heard, outlasted=last_ordered[attempt.command.uid] > attempt.expires)
            if state is State.OPEN:
                self._seen[key] = basis, self._deadline(attempt)
                continue
            self._seen.pop(key, None)
            self._history.close(attempt, state)
            if attempt.landing is not None and attempt.landing.pod is None and not attempt.landing.helped:
                self._unreplaced.append(attempt)
            if state is State.MADE and attempt.command.without_fit:
                self._unplaced.append(attempt)
            yield attempt, None if had_landing else attempt.landing

    def renewals(self, now: float, expires: float) -> Iterator[Eviction]:
        """More time for each surge whose replacement is slow to start, up to the replacement's deadline."""
        for attempt in list(self._history.open.values()):
            waiting = attempt.released and attempt.left is None and self._history.awaits_result(attempt.commands[-1])
            nearly_over = attempt.expires - self.timings.command_lifetime / 3 <= now < attempt.expires < expires
            if waiting and nearly_over and now < attempt.issued + self.timings.replacement_deadline:
                first = attempt.command
                id = digest(first.id, str(len(attempt.commands)), repr(now))
                renewal = replace(first, id=id, issued=moment(now), expires=moment(expires), renews=first.id)
                self._history.add_command(renewal)
                yield renewal

    def next_deadline(self, now: float) -> float | None:
        times = [self._deadline(attempt) for attempt in self._history.open.values()]
        times += [self._overdue_at(attempt) for attempt in self._history.open.values()]
        return min((time for time in times if now < time < float("inf")), default=None)

    def review_namespaces(self, now: float) -> bool:
        """Whether `held_namespaces` changed."""
        cluster = self._cluster
        self._unreplaced = [attempt for attempt in self._unreplaced if attempt.owner_is_short(cluster)]
        overdue = [attempt for attempt in self._history.open.values() if self._is_overdue(attempt, now)]
        held = {
            attempt.namespace: f"{attempt.controller} has not replaced {attempt.command.pod}, so admission or a quota "
            "may be refusing new pods; this lasts until it has all the pods that it wants"
            for attempt in self._unreplaced + overdue
        }
        changed, self.held_namespaces = held != self.held_namespaces, held
        return changed

    def book_all(self, planner: Planner, simulation: Simulation, now: float) -> None:
        self._unplaced = [attempt for attempt in self._unplaced if self._awaits_node(attempt)]
        planner.provisioning = bool(self._unplaced)
        for attempt in self._history.open.values():
            self.book(attempt, planner, simulation, now)

    def book(self, attempt: Attempt, planner: Planner, simulation: Simulation, now: float) -> None:
        """Suppose the old pod terminating and its replacement on the target, as far as neither has happened yet."""
        old, new = attempt.old_pod(self._cluster), attempt.replacement(self._cluster)
        planner.provisioning |= attempt.command.without_fit
        # Two commands may name one pod, or one replacement: whatever is out of its group is booked already.
        if old is not None and not old.pod.terminating:
            if old not in old.group.members:
                return
            if attempt.command.method == "evict":
                planner.budgets.spend(old)
            simulation.remove(old)
            simulation.add(replace(old.pod, terminating=True), old.group)
        if attempt.pod is None or attempt.command.target is None or (new is not None and new.pod.node is not None):
            return
        if new is not None:
            simulation.remove(new)
        simulation.add(replacement(new.pod if new else attempt.pod, attempt.command.target, now))

    def _state(self, attempt: Attempt, now: float, heard: float | None, *, outlasted: bool) -> State:
        attempt.observe(self._cluster, now)
        expired = heard is not None and heard > attempt.expires
        if attempt.landing is not None:
            return State.MADE
        if outlasted and expired and not attempt.evicted and not attempt.released:
            return State.NOT_MADE
        if attempt.left is None:
            if not expired:
                return State.OPEN
            if not attempt.released:
                return State.NOT_MADE
            # A surge that was given back made a pod for nothing, and backs off like any move that didn't help.
            attempt.landing = self._landing(attempt, attempt.replacement(self._cluster), now, helped=False)
            return State.MADE
        if not attempt.is_move:
            return State.NOT_MADE if expired or attempt.result is not None else State.OPEN
        rule = RULES.get(attempt.command.rule)
        new = attempt.replacement(self._cluster)
        ownerless = attempt.pod is not None and attempt.pod.owner is None
        removal = rule is not None and rule.remedy is not Remedy.MOVE and attempt.command.target is None
        if attempt.gone is not None and (ownerless or removal):
            attempt.landing = self._landing(attempt, None, now, helped=True)
        elif attempt.gone is not None and new is not None and new.running and new.pod.ready:
            attempt.landing = self._landing(attempt, new, now, helped=self._helped(attempt, new))
        elif now >= self._deadline(attempt):
            attempt.landing = self._landing(attempt, new, now, helped=False)
        return State.OPEN if attempt.landing is None else State.MADE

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

    def _landing(self, attempt: Attempt, new: Member | None, now: float, *, helped: bool) -> Landing:
        return Landing(
            eviction=attempt.command.id,
            cluster=attempt.command.cluster,
            pod=new.pod.full_name if new else None,
            node=new.pod.node if new else None,
            helped=helped,
            time=moment(now),
        )

    def _deadline(self, attempt: Attempt) -> float:
        if attempt.left is None or not attempt.is_move:
            return float("inf")
        return attempt.left + _grace(attempt.pod) + self.timings.replacement_deadline

    def _overdue_at(self, attempt: Attempt) -> float:
        due = attempt.gone if (attempt.controller or "").startswith("StatefulSet/") else attempt.left
        return float("inf") if due is None else due + _REPLACEMENT_PATIENCE

    def _is_overdue(self, attempt: Attempt, now: float) -> bool:
        owner = attempt.owner(self._cluster)
        if owner is None or attempt.left is None or not (owner.create_failing or now >= self._overdue_at(attempt)):
            return False
        return attempt.replacement(self._cluster) is None and attempt.owner_is_short(self._cluster)

    def _awaits_node(self, attempt: Attempt) -> bool:
        name = (attempt.landing.pod or "") if attempt.landing else ""
        member = self._cluster.pod(attempt.namespace, name.partition("/")[2])
        return member is not None and member.pod.node is None


def _grace(pod: Pod | None) -> int:
    return (pod.spec if pod else PodSpec()).grace_seconds
