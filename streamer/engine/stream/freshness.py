"""Checks that the processor's state is the whole cluster, and recent."""

from typing import NamedTuple

import msgspec

from streamer.engine.blocked import Blocked
from streamer.model.heartbeat import Heartbeat
from streamer.model.ledger import PackedLedger
from streamer.model.objects import KINDS
from streamer.settings.schema import Timings
from streamer.settings.values import format_duration

_MISMATCH_PATIENCE = 15.0  # Seconds. The informer repairs a foreign write sooner than that.
_DECODER = msgspec.json.Decoder(Heartbeat)


class CommandValidity(NamedTuple):
    """Until when, and for which cluster, a command that is issued now is good."""

    expires: float
    cluster_uid: str | None


class Freshness:
    """Checks each heartbeat against the records that were read, and says whether the state can be trusted."""

    def __init__(self, timings: Timings, *, expects_heartbeats: bool) -> None:
        self._timings = timings
        self._expects_heartbeats = expects_heartbeats
        self.stale: str | None = None  # Why the cluster was Stale at the last review.
        self.ledger = PackedLedger()
        self.unreadable: set[bytes] = set()  # Keys of known kinds whose latest value we can't decode.
        self.heartbeat: Heartbeat | None = None  # The last healthy, matching one.
        self._problem: str | None = "no heartbeat has been seen; is the informer running?"  # Of the last one.
        self._proven = False  # A good heartbeat came after the replay's end.
        self.needs_replay = False
        self._replaying = True
        self._good_at = float("-inf")
        self._mismatched_since: float | None = None

    def replay_ended(self) -> None:
        self._replaying = False

    def see_heartbeat(self, value: bytes, now: float) -> bool:
        """Checks a heartbeat against the records that were read. Returns False if it is unreadable."""
        try:
            heartbeat = _DECODER.decode(value)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            return False
        mismatch = self._mismatch(heartbeat)
        self._problem = _unhealthy_watch(heartbeat) or mismatch or self._other_doubt(heartbeat, now)
        if mismatch is None or self._replaying:
            self._mismatched_since = None
        elif self._mismatched_since is None:
            self._mismatched_since = now
        elif now - self._mismatched_since >= _MISMATCH_PATIENCE:
            self.needs_replay = True
        if self._problem is None:
            # Its own time shows a heartbeat that waited in the log; its arrival, an informer whose clock is fast.
            self.heartbeat, self._good_at = heartbeat, min(now, heartbeat.time.timestamp())
            self._proven = not self._replaying
        return True

    def review(self, now: float) -> bool:
        """Returns whether `stale` has changed."""
        was, self.stale = self.stale, self.staleness(now) if self._expects_heartbeats else None
        return self.stale != was

    @property
    def is_trusted(self) -> bool:
        return not self._expects_heartbeats or (self._proven and self.stale is None)

    @property
    def next_wakeup(self) -> float | None:
        return self._stale_at if self._expects_heartbeats and self.stale is None else None

    def known_until(self, now: float) -> float:
        """Returns the time up to which the state is known to be complete."""
        return now if self.heartbeat is None else self.heartbeat.time.timestamp()

    def validity(self, now: float) -> CommandValidity | Blocked:
        if self.heartbeat is not None and self._problem is not None:  # Not yet Stale, but in doubt.
            return Blocked("Stale", f"nothing is evicted until a good heartbeat comes: {self._problem}")
        cluster_uid = self.heartbeat.cluster_uid if self.heartbeat else None
        return CommandValidity(self.known_until(now) + self._timings.command_lifetime, cluster_uid)

    @property
    def _stale_at(self) -> float:
        return self._good_at + self._timings.stale_after

    def staleness(self, now: float) -> str | None:
        if now < self._stale_at:
            return None
        limit = format_duration(self._timings.stale_after)
        cause = self._problem or "check the informer, its clock and the processor's lag"
        return f"there has been no healthy, matching heartbeat for over {limit}: {cause}"

    def _mismatch(self, heartbeat: Heartbeat) -> str | None:
        for kind in sorted(KINDS.keys() | heartbeat.kinds.keys()):
            ours, theirs = self.ledger.tally(kind), heartbeat.kinds.get(kind)
            if theirs.tally != ours if theirs else ours.count or kind in ("Node", "Pod"):
                return f"the {kind} records that were read differ from those that the informer wrote"
        return None

    def _other_doubt(self, heartbeat: Heartbeat, now: float) -> str | None:
        if self.unreadable:
            return "some records can't be read; is the informer much newer than the processor?"
        if heartbeat.time.timestamp() > now + self._timings.stale_after:
            return "the informer's clock is ahead of the processor's"
        return None


def _unhealthy_watch(heartbeat: Heartbeat) -> str | None:
    for kind, state in heartbeat.kinds.items():
        if not state.healthy:
            return f"the informer's watch of {kind} is unhealthy{f' ({state.problem})' if state.problem else ''}"
    return None
