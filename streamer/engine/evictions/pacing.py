"""Back-offs and caps, from what was ordered before and how it went."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from msgspec.structs import astuple

from streamer.engine.blocked import Blocked
from streamer.engine.evictions.history import DAY, MOST_UNHELPFUL_MOVES, EvictionHistory, unhelpful_moves
from streamer.engine.evictions.states import EvictionState
from streamer.engine.evictions.tracked_eviction import TrackedEviction
from streamer.engine.planning.commands import circumstances_of
from streamer.index.cluster import Cluster
from streamer.index.entries import PodInfo
from streamer.model.records import PASSING_REFUSALS
from streamer.model.text import printable
from streamer.settings.schema import Limits, Timings
from streamer.settings.values import format_duration

_PASSED_OVER_FOR = 3600
_FIRST_WAIT_AFTER_OUTDATED = 5
_LONGEST_BACKOFF = 6 * 3600
_LONGEST_QUOTE = 1000


class Pacing:
    """Works out from the history how long a pod has to wait.

    With `is_open_since`, a command that had no effect is not repeated while its violation stays open. It is given
    the violation's id and the command's time.
    """

    def __init__(
        self,
        cluster: Cluster,
        history: EvictionHistory,
        timings: Timings,
        is_open_since: Callable[[str, float], bool] | None,
    ) -> None:
        self._cluster, self._history, self._timings, self._is_open_since = cluster, history, timings, is_open_since

    def backoff(self, member: PodInfo, limits: Limits, now: float) -> Blocked | None:
        """What rules the pod out for long enough that another had better move in its place."""
        ended = self._history.ended_of(member.pod.namespace, member.group.controller.workload.name)
        blocks = (
            *self._after_unhelpful_moves(member, ended),
            *_after_refusal(member, ended),
            *self._after_silence(ended),
        )
        for blocked in blocks:
            if blocked.until is None or now < blocked.until:
                return blocked
        today = [eviction for eviction in ended if eviction.counts_against_caps and eviction.made_by + DAY > now]
        daily = _cap(today, limits.per_workload_daily, DAY, "a workload", "perWorkloadDaily")
        # Under a cap of zero the pod's turn never comes.
        return daily or (self.delay(member, limits, now) if 0 in astuple(limits) else None)

    def delay(self, member: PodInfo, limits: Limits, now: float) -> Blocked | None:
        """What only makes a move wait its turn."""
        pod, workload = member.pod, member.group.controller.workload.name
        in_flight = self._history.under_way()
        if any(eviction.is_of(pod.namespace, workload) for eviction in in_flight):
            return Blocked("Pacing", f"{workload} has a move under way, and makes one at a time")
        if (blocked := self._after_outdated(self._history.ended_of(pod.namespace, workload))) and now < (
            blocked.until or 0
        ):
            return blocked
        for evictions, most, where, setting in (
            ([a for a in in_flight if a.node == pod.node], limits.in_flight_per_node, "node", "inFlightPerNode"),
            (
                [a for a in in_flight if a.namespace == pod.namespace],
                limits.in_flight_per_namespace,
                "namespace",
                "inFlightPerNamespace",
            ),
            (in_flight, limits.in_flight_per_cluster, "cluster", "inFlightPerCluster"),
        ):
            if len(evictions) >= most:
                return Blocked("Pacing", f"the {where} has the {most} moves under way that `limits.{setting}` allows")
        window = limits.window
        recent = [a for a in self._history.since(now - window) if a.counts_against_caps and a.made_by + window > now]
        return (
            _cap([a for a in recent if a.node == pod.node], limits.per_node, window, "a node", "perNode")
            or _cap(
                [a for a in recent if a.namespace == pod.namespace],
                limits.per_namespace,
                window,
                "a namespace",
                "perNamespace",
            )
            or _cap(recent, limits.per_cluster, window, "a cluster", "perCluster")
        )

    def _after_unhelpful_moves(self, member: PodInfo, ended: list[TrackedEviction]) -> Iterator[Blocked]:
        unhelpful = unhelpful_moves(ended)
        if not unhelpful:
            return
        latest, circumstances = unhelpful[0], circumstances_of(self._cluster, member.group)
        alike = len(
            list(takewhile(lambda eviction: eviction.command.circumstances in (None, circumstances), unhelpful))
        )
        if alike >= MOST_UNHELPFUL_MOVES:
            yield Blocked(
                "Backoff", f"{alike} moves in a row did not help; held until its nodes or its template change"
            )
        elif alike or len(unhelpful) < MOST_UNHELPFUL_MOVES:
            assert latest.landing is not None
            wait = self._backoff_seconds(max(alike, 1))
            landed = latest.landing.time.timestamp() if latest.landing.time else latest.issued
            detail = f"the last move did not help; the next is tried {format_duration(wait)} after it"
            yield Blocked("Backoff", detail, until=landed + wait)

    def _after_outdated(self, ended: list[TrackedEviction]) -> Blocked | None:
        """Usually the cluster has just changed, and our view soon shows it. If a watch lags, the waits grow."""
        outdated = list(takewhile(lambda eviction: eviction.is_outdated, reversed(ended)))
        if not outdated or outdated[0].result is None:
            return None
        wait = min(_FIRST_WAIT_AFTER_OUTDATED * 2.0 ** min(len(outdated) - 1, 32), self._timings.backoff)
        cause = printable(outdated[0].result.message[:_LONGEST_QUOTE])
        detail = f"the evictor found our view out of date, so the move is tried again after {format_duration(wait)}"
        return Blocked("Backoff", f"{detail}: {cause}", until=outdated[0].issued + wait)

    def _after_silence(self, ended: list[TrackedEviction]) -> Iterator[Blocked]:
        unserved = list(takewhile(self._went_unserved, reversed(ended)))
        if unserved and self._is_open_since is not None:
            if self._is_open_since(unserved[0].command.violation, unserved[0].issued):
                yield Blocked(
                    "Backoff", f"the recording does not show {unserved[0].name} being evicted, as was ordered"
                )
        elif unserved:
            wait, result = self._backoff_seconds(len(unserved)), unserved[0].result
            fate = "had no result" if result is None else f"ended as {result.outcome}"
            cure = (
                "see the evictor's log"
                if fate == "ended as Failed"
                else "starting an evictor with --execute lifts this"
            )
            detail = f"the last command {fate}, and is repeated {format_duration(wait)} after it expired; {cure}"
            yield Blocked("Backoff", detail, until=unserved[0].expires + wait)

    def _went_unserved(self, eviction: TrackedEviction) -> bool:
        outcome = eviction.result.outcome if eviction.result else None
        # These answers show that an evictor is there, and that a new command may fare better.
        if (
            eviction.state is not EvictionState.NOT_MADE
            or not eviction.is_move
            or outcome in ("Refused", "Expired", "Gone")
        ):
            return False
        return outcome == "Failed" or eviction.issued >= self._history.evictor_since

    def _backoff_seconds(self, failures: int) -> float:
        return min(self._timings.backoff * 2.0 ** min(failures - 1, 32), max(_LONGEST_BACKOFF, self._timings.backoff))


def _after_refusal(member: PodInfo, ended: list[TrackedEviction]) -> Iterator[Blocked]:
    """Some webhooks refuse an eviction and then restart the pod anyway, so the pod is known by its name."""
    for eviction in reversed(ended):
        result = eviction.result
        refused = result is not None and result.outcome == "Refused" and result.reason not in PASSING_REFUSALS
        if refused and eviction.name == member.pod.name:
            assert result is not None
            cause = printable(result.message[:_LONGEST_QUOTE])
            detail = f"the eviction of {eviction.name} was refused, so it is passed over for an hour: {cause}"
            yield Blocked("Backoff", detail, until=eviction.issued + _PASSED_OVER_FOR)


def _cap(evictions: list[TrackedEviction], most: int, window: float, what: str, setting: str) -> Blocked | None:
    if len(evictions) < most:
        return None
    detail = f"`limits.{setting}` allows {most} evictions {what} in {format_duration(window)}, and they are spent"
    times = sorted(eviction.made_by for eviction in evictions)
    return Blocked("Pacing", detail, until=times[-most] + window if most else None)
