"""One cluster's stream. Records and the time go in; violations, commands and landings come out."""

import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from streamer.engine.cases import Case, Docket
from streamer.engine.deciding.agenda import Ticks, Timers
from streamer.engine.deciding.decider import Decider, Warrant
from streamer.engine.deciding.freshness import Freshness
from streamer.engine.deciding.intake import read_key, read_object
from streamer.engine.deciding.status import status_of
from streamer.engine.holds import Hold
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.index.groups import Group
from streamer.model.heartbeat import HEARTBEAT_KEY
from streamer.model.objects import Node, SlimObject
from streamer.model.pod import Pod
from streamer.model.records import Eviction, Landing, Pause, Result, Status, Violation
from streamer.settings.schema import Settings

_TIDY_EVERY = 3600


class Output(NamedTuple):
    violations: list[Violation]  # In order. A resolved one is to be followed by a tombstone.
    evictions: list[Eviction]  # Already booked: one that is never sent just expires.
    landings: list[Landing]


def _never() -> bool:
    return False


class Engine:
    """Without `heartbeats`, as in a replay, the cluster is never Stale and a command that has no effect is never
    repeated. `stopwatch` only measures out the budget for retests."""

    def __init__(
        self,
        cluster: str,
        settings: Settings,
        heartbeats: bool = True,
        stopwatch: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._name, self._timings, self._heartbeats, self._stopwatch = cluster, settings.timings, heartbeats, stopwatch
        self.cluster = Cluster()
        self._docket = Docket(self.cluster)
        self._freshness = Freshness(settings.timings)
        policies = Policies(settings, cluster)
        self._decider = Decider(cluster, self.cluster, self._docket, policies, settings.timings, heartbeats)
        self.cluster.distinguish(policies.selected_keys())
        self._wakeups = Timers[Group]()
        self._ticks = Ticks()
        self._groups_to_retest: list[Group] = []
        self._cases_to_retest: dict[Case, None] = {}
        self._released: set[tuple[str, str]] = set()  # Pods that a surge has released, unless they are terminating.
        self._restored = False
        self._stale: str | None = None
        self._braking: object = None  # What held the whole cluster when its cases were last decided.
        self._now = self._tidied = 0.0

    def apply_event(self, key: bytes, value: bytes | None, now: float) -> bool:
        """Takes any record of the events topic. False if it is unreadable."""
        freshness = self._freshness
        if key == HEARTBEAT_KEY:
            return value is None or self._hear(value, now)
        if not freshness.ledger.record(key, value):
            return True
        named = read_key(key)
        if named is None:
            return value is None
        if freshness.unreadable:
            freshness.unreadable.discard(key)
        if value is None:
            self.remove(*named)
        elif (item := read_object(named, value)) is not None:
            self.put(item)
        else:
            freshness.unreadable.add(key)
            return False
        return True

    def put(self, item: SlimObject) -> None:
        if type(item) is Node:
            self._decider.breaker.see_node(item.name, item)
        elif type(item) is Pod:
            if item.released and not item.terminating:
                self._released.add((item.namespace, item.name))
            elif self._released:
                self._released.discard((item.namespace, item.name))
        self.cluster.put(item)

    def remove(self, kind: str, namespace: str, name: str) -> None:
        if kind == "Node":
            self._decider.breaker.see_node(name, None)
        elif kind == "Pod":
            self._released.discard((namespace, name))
        self.cluster.remove(kind, namespace, name)

    def apply_eviction(self, command: Eviction) -> None:
        """Commands, results and landings may come in any order across their topics, and more than once."""
        if command.cluster == self._name and (attempt := self._decider.history.add_command(command)):
            attempt.inherited = not self._restored
            if self._restored:
                attempt.observe(self.cluster, self._now)

    def apply_result(self, result: Result) -> None:
        self._decider.history.add_answer(result)
        if result.outcome == "Evicted" and (attempt := self._decider.history.attempts.get(result.eviction)):
            self._decider.pacing.evictor_since = max(self._decider.pacing.evictor_since, attempt.issued)

    def apply_landing(self, landing: Landing) -> None:
        self._decider.history.add_answer(landing)

    def expect_commands(self, expiries: dict[str, float]) -> None:
        """By id, those that a former owner was about to write. Each is outstanding until it is seen or expires."""
        self._decider.history.expected = expiries

    def see_violation(self, id: str, violation: Violation | None) -> None:
        """What the violations topic holds under that id: at assignment, or after somebody else's write."""
        self._decider.bulletin.see(id, violation)

    def see_pauses(self, pauses: list[Pause]) -> None:
        self._decider.brakes.pauses = pauses

    def inherit(self, status: Status) -> None:
        """The former owner's last status."""
        self._decider.breaker.inherit(status)

    def configure(self, settings: Settings) -> None:
        decider = self._decider
        decider.policies, decider.first_sight = Policies(settings, self._name), True
        self.cluster.distinguish(decider.policies.selected_keys())
        self.cluster.gauges.clear()
        for group in self.cluster.groups():
            group.memo = None
            self.cluster.dirty.add(group)
        decider.reconsider(self._docket.cases)

    def restored(self, now: float) -> None:
        """Every replay has reached its end. Until then nothing comes out, and no heartbeat counts."""
        self._restored, self._now = True, now
        self._freshness.replay_ended()

    @property
    def deciding(self) -> bool:
        return self._restored and (not self._heartbeats or (self._freshness.proven and self._stale is None))

    @property
    def condition(self) -> object:
        """When this changes a status is due: a pause waits for moves to end, and a successor inherits the breaker."""
        decider = self._decider
        return self.deciding, decider.breaker.cause, len(decider.history.open), len(self._released)

    @property
    def needs_replay(self) -> bool:
        """Our state has lastingly differed from what the heartbeats vouch for: start again from zero."""
        return self._freshness.needs_replay

    @property
    def violations(self) -> dict[str, Violation]:
        return self._decider.bulletin.open

    def status(self, now: float, owner: str) -> Status:
        status = status_of(self._name, owner, self.cluster, self._decider, self._freshness, now)
        return replace(status, released_pods=len(self._released))

    @property
    def next_wakeup(self) -> float | None:
        """When `advance` is next due, unless records come first. None: nothing is pending."""
        if not self._restored:
            return None
        decider = self._decider
        if self.cluster.dirty or (self.deciding and (decider.urgent or decider.unpublished)):
            return self._now
        times = [self._wakeups.next(), self._freshness.stale_at if self._heartbeats and self._stale is None else None]
        if self.deciding:
            tick = self._ticks.next(self._retested_state(), unfinished=self._round_is_unfinished())
            times += (tick, decider.timers.next(), decider.moves.next_deadline(self._now), decider.breaker.until)
        return min((max(time, self._now) for time in times if time is not None), default=None)

    def advance(self, now: float, out_of_time: Callable[[], bool] = _never) -> Output:
        """Does what is due. Once `out_of_time`, it returns soon, and `next_wakeup` says that work is left."""
        output = Output([], [], [])
        if self._restored:
            self._now = now
            self.cluster.dirty.update(self._wakeups.due(now))
            self._mind_freshness(now)
            if self._judge_dirty(now, out_of_time) and self.deciding:
                self._decide(output, now, out_of_time)
            output.violations.extend(self._decider.bulletin.take())
        return output

    def _hear(self, value: bytes, now: float) -> bool:
        before = self._freshness.heartbeat
        readable = self._freshness.hear(value, now)
        if (heartbeat := self._freshness.heartbeat) is not None and heartbeat is not before:
            self._decider.reconsider(self._decider.confirmation.hear(heartbeat))
            self._decider.brakes.kill_switch = heartbeat.kill_switch
            if heartbeat.evictor == "executing" and (before is None or before.evictor != "executing"):
                self._decider.pacing.evictor_since = min(now, heartbeat.time.timestamp())
        return readable

    def _mind_freshness(self, now: float) -> None:
        was, self._stale = self._stale, self._freshness.staleness(now) if self._heartbeats else None
        bulletin = self._decider.bulletin
        if self._stale is not None and (self._stale != was or bulletin.unchecked):
            bulletin.mark_stale(self._stale)
        elif self._stale is None and was is not None:
            self._decider.reconsider(self._docket.cases)

    def _judge_dirty(self, now: float, out_of_time: Callable[[], bool]) -> bool:
        """Whether the docket is now up to date."""
        dirty = self.cluster.dirty
        while dirty:
            self._judge(dirty.pop(), now)
            if len(dirty) % 8 == 7 and out_of_time():
                return False
        dirty.clear()  # An emptied set keeps its size, and each pop would scan it.
        return True

    def _judge(self, group: Group, now: float) -> None:
        policies = self._decider.policies
        self._docket.judge(group, policies, now)
        if not group.enrolled:
            self._wakeups.set(group, None)
        elif timed := policies.of(group).timed:
            times = [rule.wake_at(group, arguments, now) for rule, arguments in timed]
            self._wakeups.set(group, min((time for time in times if time is not None and time > now), default=None))

    def _decide(self, output: Output, now: float, out_of_time: Callable[[], bool]) -> None:
        decider = self._decider
        if self._ticks.start_round(now, self._retested_state(), unfinished=self._round_is_unfinished()):
            self._groups_to_retest = list(self.cluster.anything.watchers)
            self._cases_to_retest = dict.fromkeys(decider.round_of_retests())
        if self._groups_to_retest and self._ticks.allowance > 0:
            with self._ticks.spending(self._stopwatch, out_of_time) as spent:
                while self._groups_to_retest and not spent():
                    self._judge(self._groups_to_retest.pop(), now)

        decider.take_changes(now)
        self._follow_moves(output, now)
        decider.breaker.review(now)
        warrant = self._warrant(now)
        braking = decider.brakes.pauses, decider.brakes.kill_switch, decider.breaker.cause, isinstance(warrant, Hold)
        if braking != self._braking:
            self._braking = braking
            decider.reconsider(decider.worth_retesting())
        decider.reconsider(decider.timers.due(now))

        if decider.urgent:
            output.evictions.extend(decider.decide(decider.urgent, warrant, now, out_of_time))
        elif self._cases_to_retest and self._ticks.allowance > 0:
            with self._ticks.spending(self._stopwatch, out_of_time) as spent:
                output.evictions.extend(decider.decide(self._cases_to_retest, warrant, now, spent))
        decider.publish(out_of_time)
        if decider.history.open and isinstance(warrant, Warrant) and decider.brakes.allow_all(now):
            output.evictions.extend(decider.moves.renewals(now, warrant.expires))

    def _follow_moves(self, output: Output, now: float) -> None:
        decider, heartbeat = self._decider, self._freshness.heartbeat
        for attempt, landing in decider.moves.follow(now, heartbeat.time.timestamp() if heartbeat else None):
            if landing is not None:
                output.landings.append(landing)
            if workload := attempt.workload_in(self.cluster):
                decider.reconsider(case for group in workload.groups() for case in self._docket.by_group.get(group, ()))
        if decider.moves.review_namespaces(now):
            decider.reconsider(decider.worth_retesting())
        if now >= self._tidied + _TIDY_EVERY:
            self._tidied = now
            decider.history.forget_old(now, self.cluster.workload)

    def _warrant(self, now: float) -> Warrant | Hold:
        heartbeat, lifetime = self._freshness.heartbeat, self._timings.command_lifetime
        if not self._heartbeats or heartbeat is None:
            return Warrant(now + lifetime, None)
        if self._freshness.problem is not None:  # Not yet Stale, but in doubt.
            return Hold("Stale", f"nothing is evicted until a good heartbeat comes: {self._freshness.problem}")
        return Warrant(heartbeat.time.timestamp() + lifetime, heartbeat.cluster_uid)

    def _retested_state(self) -> object:
        return self.cluster.version, self._decider.history.version, self._decider.pacing.evictor_since

    def _round_is_unfinished(self) -> bool:
        return bool(self._groups_to_retest or self._cases_to_retest)
