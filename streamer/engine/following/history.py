"""A cluster's recent commands, results and landings. All pacing is derived from these, so a replay restores it."""

from itertools import takewhile

from streamer.engine.following.attempts import Attempt
from streamer.engine.following.states import State
from streamer.index.cluster import Cluster
from streamer.model.records import Eviction, Landing, Result

DAY = 86400
MOST_VAIN_MOVES = 3
_KEPT_FOR = DAY + 3600
_MOST_STRAYS = 100_000


class History:
    """Keeps an Attempt for each recent command, and gives each its results and its landing."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.open: dict[str, Attempt] = {}
        self.evictor_since = float("-inf")  # When a real evictor last appeared.
        self.version = 0
        self._attempts: dict[str, Attempt] = {}  # By the id of each of their commands, oldest first.
        self._expected: dict[str, float] = {}  # When each command that a former owner may yet write expires.
        self._by_workload: dict[tuple[str, str], list[Attempt]] = {}  # Those that have ended, oldest first.
        self._recent: tuple[int, float, list[Attempt]] = 0, 0.0, []  # The last answer of `since`, which is asked often.
        # The topics have no order between them, so an answer may come before its command.
        self._strays: dict[str, list[Result | Landing]] = {}

    def add_command(self, command: Eviction, now: float | None) -> None:
        """`now` is None during a replay, when the cluster's state can't be looked at yet."""
        if command.id in self._attempts:
            return
        self.version += 1
        if attempt := self.open.get(command.renews or ""):
            attempt.renew(command)
        else:
            attempt = self.open[command.id] = Attempt(command, self._cluster, inherited=now is None)
            if now is not None:
                attempt.observe(now)
        self._attempts[command.id] = attempt
        for answer in self._strays.pop(command.id, ()):
            self.add_answer(answer)

    def add_answer(self, answer: Result | Landing) -> None:
        attempt = self._attempts.get(answer.eviction)
        if attempt is None:
            self._strays.setdefault(answer.eviction, []).append(answer)
            if len(self._strays) > _MOST_STRAYS:
                del self._strays[next(iter(self._strays))]
            return
        self.version += 1
        attempt.answer(answer)
        if attempt.evicted:
            self.evictor_since = max(self.evictor_since, attempt.issued)

    def see_evictor(self, since: float) -> None:
        self.version += 1
        self.evictor_since = since

    def expect(self, expiries: dict[str, float]) -> None:
        self._expected = expiries

    def close(self, attempt: Attempt) -> None:
        self.version += 1
        del self.open[attempt.command.id]
        ended = self._by_workload.setdefault((attempt.namespace, attempt.workload), [])
        ended.append(attempt)
        ended.sort(key=lambda other: other.issued)

    def first_expiry_after(self, now: float) -> float | None:
        """Just past the time at which the next open command expires."""
        return min((each.expires + 1 for each in self.open.values() if each.expires + 1 > now), default=None)

    def evictions_since(self, start: float) -> int:
        return sum(each.evicted or (each.result is None and each.state is State.LANDED) for each in self.since(start))

    def under_way(self) -> list[Attempt]:
        return [attempt for attempt in self.open.values() if attempt.is_move]

    def ended_of(self, namespace: str, workload: str) -> list[Attempt]:
        return self._by_workload.get((namespace, workload), [])

    def since(self, start: float) -> list[Attempt]:
        version, earliest, attempts = self._recent
        if version != self.version or start < earliest:
            attempts = [attempt for key, attempt in self._attempts.items() if key == attempt.command.id]
        self._recent = self.version, start, [attempt for attempt in attempts if attempt.made_by >= start]
        return self._recent[2]

    def outstanding(self, now: float) -> int:
        """How many commands an evictor might still carry out."""
        unseen = sum(id not in self._attempts and now <= expires for id, expires in self._expected.items())
        return unseen + sum(
            attempt.awaits_result(command) and now <= min(command.expires.timestamp(), attempt.expires)
            for attempt in self.open.values()
            for command in attempt.commands
        )

    def forget_old(self, now: float) -> None:
        """The last moves of a workload stay for as long as it exists, if they hold it without an end in time."""
        for workload, attempts in list(self._by_workload.items()):
            vain = vain_moves(attempts)[:MOST_VAIN_MOVES]
            lasting = vain if len(vain) == MOST_VAIN_MOVES and self._cluster.workload(*workload) else []
            for attempt in [attempt for attempt in attempts if attempt not in lasting]:
                if attempt.issued < now - _KEPT_FOR:
                    attempts.remove(attempt)
                    for command in attempt.commands:
                        del self._attempts[command.id]
            if not attempts:
                del self._by_workload[workload]


def vain_moves(ended: list[Attempt]) -> list[Attempt]:
    """Those made since the last that helped, newest first."""
    made = (attempt for attempt in reversed(ended) if attempt.landing is not None)
    return list(takewhile(lambda attempt: attempt.landing is not None and not attempt.landing.helped, made))
