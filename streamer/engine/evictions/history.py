"""Keeps a cluster's recent commands, results and landings. All pacing derives from them, so a replay restores it."""

from itertools import takewhile

from streamer.engine.evictions.states import EvictionState
from streamer.engine.evictions.tracked_eviction import TrackedEviction
from streamer.index.cluster import Cluster
from streamer.model.records import Eviction, Landing, Result

DAY = 86400
MOST_UNHELPFUL_MOVES = 3
_KEPT_FOR = DAY + 3600
_MOST_EARLY_ANSWERS = 100_000


class EvictionHistory:
    """Keeps a TrackedEviction for each recent command, and gives each its results and its landing."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.open: dict[str, TrackedEviction] = {}
        self.evictor_since = float("-inf")  # When a real evictor last appeared.
        self.version = 0
        self._evictions: dict[str, TrackedEviction] = {}  # By the id of each of their commands, oldest first.
        self._expected: dict[str, float] = {}  # When each command that a former owner may yet write expires.
        self._by_workload: dict[tuple[str, str], list[TrackedEviction]] = {}  # Those that have ended, oldest first.
        self._recent = (0, 0.0, list[TrackedEviction]())  # The version, start and answer of the last `since`.
        # The topics have no order between them, so an answer may come before its command.
        self._early_answers: dict[str, list[Result | Landing]] = {}

    def add_command(self, command: Eviction, now: float | None) -> None:
        """`now` is None during a replay, when the cluster's state can't be looked at yet."""
        if command.id in self._evictions:
            return
        self.version += 1
        if eviction := self.open.get(command.renews or ""):
            eviction.renew(command)
        else:
            eviction = self.open[command.id] = TrackedEviction(command, self._cluster, inherited=now is None)
            if now is not None:
                eviction.observe(now)
        self._evictions[command.id] = eviction
        for answer in self._early_answers.pop(command.id, ()):
            self.add_answer(answer)

    def add_answer(self, answer: Result | Landing) -> None:
        eviction = self._evictions.get(answer.eviction)
        if eviction is None:
            self._early_answers.setdefault(answer.eviction, []).append(answer)
            if len(self._early_answers) > _MOST_EARLY_ANSWERS:
                del self._early_answers[next(iter(self._early_answers))]
            return
        self.version += 1
        eviction.answer(answer)
        if eviction.evicted:
            self.evictor_since = max(self.evictor_since, eviction.issued)

    def see_evictor(self, since: float) -> None:
        self.version += 1
        self.evictor_since = since

    def expect(self, expiries: dict[str, float]) -> None:
        self._expected = expiries

    def close(self, eviction: TrackedEviction) -> None:
        self.version += 1
        del self.open[eviction.command.id]
        ended = self._by_workload.setdefault((eviction.namespace, eviction.workload), [])
        ended.append(eviction)
        ended.sort(key=lambda other: other.issued)

    def first_expiry_after(self, now: float) -> float | None:
        """Returns a time just past that at which the next open command expires."""
        return min((each.expires + 1 for each in self.open.values() if each.expires + 1 > now), default=None)

    def evictions_since(self, start: float) -> int:
        recent = self.since(start)
        return sum(each.evicted or (each.result is None and each.state is EvictionState.LANDED) for each in recent)

    def under_way(self) -> list[TrackedEviction]:
        return [eviction for eviction in self.open.values() if eviction.is_move]

    def ended_of(self, namespace: str, workload: str) -> list[TrackedEviction]:
        return self._by_workload.get((namespace, workload), [])

    def since(self, start: float) -> list[TrackedEviction]:
        version, earliest, evictions = self._recent
        if version != self.version or start < earliest:
            evictions = [eviction for key, eviction in self._evictions.items() if key == eviction.command.id]
        self._recent = self.version, start, [eviction for eviction in evictions if eviction.made_by >= start]
        return self._recent[2]

    def outstanding(self, now: float) -> int:
        """Counts the commands that an evictor might still carry out."""
        unseen = sum(id not in self._evictions and now <= expires for id, expires in self._expected.items())
        return unseen + sum(
            eviction.awaits_result(command) and now <= min(command.expires.timestamp(), eviction.expires)
            for eviction in self.open.values()
            for command in eviction.commands
        )

    def forget_old(self, now: float) -> None:
        """Drops old evictions, except those that back an existing workload off with no end in time."""
        for workload, evictions in list(self._by_workload.items()):
            unhelpful = unhelpful_moves(evictions)[:MOST_UNHELPFUL_MOVES]
            lasting = unhelpful if len(unhelpful) == MOST_UNHELPFUL_MOVES and self._cluster.workload(*workload) else []
            for eviction in [eviction for eviction in evictions if eviction not in lasting]:
                if eviction.issued < now - _KEPT_FOR:
                    evictions.remove(eviction)
                    for command in eviction.commands:
                        del self._evictions[command.id]
            if not evictions:
                del self._by_workload[workload]


def unhelpful_moves(ended: list[TrackedEviction]) -> list[TrackedEviction]:
    """Returns the moves that were made since the last one that helped, newest first."""
    made = (eviction for eviction in reversed(ended) if eviction.landing is not None)
    return list(takewhile(lambda eviction: eviction.landing is not None and not eviction.landing.helped, made))
