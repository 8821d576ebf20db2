"""Back-offs and caps, from what was ordered before and how it went."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from msgspec.structs import astuple

from streamer.engine.following.attempts import Attempt
from streamer.engine.following.history import DAY, MOST_VAIN_MOVES, History, vain_moves
from streamer.engine.following.states import State
from streamer.engine.holds import Hold
from streamer.engine.planning.commands import circumstances_of
from streamer.index.cluster import Cluster
from streamer.index.entries import Member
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
        self, cluster: Cluster, history: History, timings: Timings, is_open_since: Callable[[str, float], bool] | None
    ) -> None:
        self._cluster, self._history, self._timings, self._is_open_since = cluster, history, timings, is_open_since

    def bar(self, member: Member, limits: Limits, now: float) -> Hold | None:
        """What rules the pod out for long enough that another had better move in its place."""
        ended = self._history.ended_of(member.pod.namespace, member.group.siblings.workload.name)
        holds = (*self._after_vain_moves(member, ended), *_after_refusal(member, ended), *self._after_silence(ended))
        for hold in holds:
            if hold.until is None or now < hold.until:
                return hold
        today = [attempt for attempt in ended if attempt.counts_against_caps and attempt.made_by + DAY > now]
        daily = _cap(today, limits.per_workload_daily, DAY, "a workload", "perWorkloadDaily")
        # Under a cap of zero the pod's turn never comes.
        return daily or (self.delay(member, limits, now) if 0 in astuple(limits) else None)

    def delay(self, member: Member, limits: Limits, now: float) -> Hold | None:
        """What only makes a move wait its turn."""
        pod, workload = member.pod, member.group.siblings.workload.name
        flying = self._history.under_way()
        if any((attempt.namespace, attempt.workload) == (pod.namespace, workload) for attempt in flying):
            return Hold("Pacing", f"{workload} has a move under way, and makes one at a time")
        if (hold := self._after_outdated(self._history.ended_of(pod.namespace, workload))) and now < (hold.until or 0):
            return hold
        for attempts, most, where, setting in (
            ([a for a in flying if a.node == pod.node], limits.in_flight_per_node, "node", "inFlightPerNode"),
            (
                [a for a in flying if a.namespace == pod.namespace],
                limits.in_flight_per_namespace,
                "namespace",
                "inFlightPerNamespace",
            ),
            (flying, limits.in_flight_per_cluster, "cluster", "inFlightPerCluster"),
        ):
            if len(attempts) >= most:
                return Hold("Pacing", f"the {where} has the {most} moves under way that `limits.{setting}` allows")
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

    def _after_vain_moves(self, member: Member, ended: list[Attempt]) -> Iterator[Hold]:
        vain = vain_moves(ended)
        if not vain:
            return
        latest, circumstances = vain[0], circumstances_of(self._cluster, member.group)
        alike = len(list(takewhile(lambda attempt: attempt.command.circumstances in (None, circumstances), vain)))
        if alike >= MOST_VAIN_MOVES:
            yield Hold("Backoff", f"{alike} moves in a row did not help; held until its nodes or its template change")
        elif alike or len(vain) < MOST_VAIN_MOVES:
            assert latest.landing is not None
            wait = self._backoff(max(alike, 1))
            landed = latest.landing.time.timestamp() if latest.landing.time else latest.issued
            detail = f"the last move did not help; the next is tried {format_duration(wait)} after it"
            yield Hold("Backoff", detail, until=landed + wait)

    def _after_outdated(self, ended: list[Attempt]) -> Hold | None:
        """Usually the cluster has just changed, and our view soon shows it. If a watch lags, the waits grow."""
        outdated = list(takewhile(lambda attempt: attempt.is_outdated, reversed(ended)))
        if not outdated or outdated[0].result is None:
            return None
        wait = min(_FIRST_WAIT_AFTER_OUTDATED * 2.0 ** min(len(outdated) - 1, 32), self._timings.backoff)
        cause = printable(outdated[0].result.message[:_LONGEST_QUOTE])
        detail = f"the evictor found our view out of date, so the move is tried again after {format_duration(wait)}"
        return Hold("Backoff", f"{detail}: {cause}", until=outdated[0].issued + wait)

    def _after_silence(self, ended: list[Attempt]) -> Iterator[Hold]:
        unserved = list(takewhile(self._went_unserved, reversed(ended)))
        if unserved and self._is_open_since is not None:
            if self._is_open_since(unserved[0].command.violation, unserved[0].issued):
                yield Hold("Backoff", f"the recording does not show {unserved[0].name} being evicted, as was ordered")
        elif unserved:
            wait, result = self._backoff(len(unserved)), unserved[0].result
            fate = "had no result" if result is None else f"ended as {result.outcome}"
            cure = (
                "see the evictor's log"
                if fate == "ended as Failed"
                else "starting an evictor with --execute lifts this"
            )
            detail = f"the last command {fate}, and is repeated {format_duration(wait)} after it expired; {cure}"
            yield Hold("Backoff", detail, until=unserved[0].expires + wait)

    def _went_unserved(self, attempt: Attempt) -> bool:
        outcome = attempt.result.outcome if attempt.result else None
        # These answers show that an evictor is there, and that a new command may fare better.
        if attempt.state is not State.NOT_MADE or not attempt.is_move or outcome in ("Refused", "Expired", "Gone"):
            return False
        return outcome == "Failed" or attempt.issued >= self._history.evictor_since

    def _backoff(self, failures: int) -> float:
        return min(self._timings.backoff * 2.0 ** min(failures - 1, 32), max(_LONGEST_BACKOFF, self._timings.backoff))


def _after_refusal(member: Member, ended: list[Attempt]) -> Iterator[Hold]:
    """Some webhooks refuse an eviction and then restart the pod anyway, so the pod is known by its name."""
    for attempt in reversed(ended):
        result = attempt.result
        refused = result is not None and result.outcome == "Refused" and result.reason not in PASSING_REFUSALS
        if refused and attempt.name == member.pod.name:
            assert result is not None
            cause = printable(result.message[:_LONGEST_QUOTE])
            detail = f"the eviction of {attempt.name} was refused, so it is passed over for an hour: {cause}"
            yield Hold("Backoff", detail, until=attempt.issued + _PASSED_OVER_FOR)


def _cap(attempts: list[Attempt], most: int, window: float, what: str, setting: str) -> Hold | None:
    if len(attempts) < most:
        return None
    detail = f"`limits.{setting}` allows {most} evictions {what} in {format_duration(window)}, and they are spent"
    times = sorted(attempt.made_by for attempt in attempts)
    return Hold("Pacing", detail, until=times[-most] + window if most else None)
