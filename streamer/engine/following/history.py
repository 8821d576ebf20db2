"""A cluster's recent commands, results and landings. All pacing is derived from these, so a replay restores it."""

from collections.abc import Callable
from itertools import takewhile

from streamer.engine.following.attempts import Attempt, State
from streamer.model.records import Eviction, Landing, Result

DAY = 86400
MOST_VAIN_MOVES = 3
_KEPT_FOR = DAY + 3600
_MOST_STRAYS = 100_000


class History:
    def __init__(self) -> None:
        self.attempts: dict[str, Attempt] = {}  # By the id of each of their commands, oldest first.
        self.open: dict[str, Attempt] = {}
        self.expected: dict[str, float] = {}  # When each command that a former owner may yet write expires.
        self.version = 0
        self._by_workload: dict[tuple[str, str], list[Attempt]] = {}  # Those that have ended, oldest first.
        self._answered: set[str] = set()
        self._recent: tuple[int, float, list[Attempt]] = 0, 0.0, []  # The last answer of `since`, which is asked often.
        # The topics have no order between them, so an answer may come before its command.
        self._strays: dict[str, list[Result | Landing]] = {}

    def add_command(self, command: Eviction) -> Attempt | None:
        """The attempt, if the command starts one."""
        if command.id in self.attempts:
            return None
        self.version += 1
        renewed = self.open.get(command.renews or "")
        attempt = self.attempts[command.id] = renewed or Attempt(command)
        if renewed:
            attempt.commands.append(command)
        else:
            self.open[command.id] = attempt
        for answer in self._strays.pop(command.id, ()):
            self.add_answer(answer)
        return None if renewed else attempt

    def add_answer(self, answer: Result | Landing) -> None:
        attempt = self.attempts.get(answer.eviction)
        if attempt is None:
            self._strays.setdefault(answer.eviction, []).append(answer)
            if len(self._strays) > _MOST_STRAYS:
                del self._strays[next(iter(self._strays))]
            return
        self.version += 1
        if isinstance(answer, Landing):
            attempt.landing = attempt.landing or answer
        elif answer.eviction not in self._answered:
            self._answered.add(answer.eviction)
            if not attempt.evicted:
                attempt.result = answer

    def close(self, attempt: Attempt, state: State) -> None:
        self.version += 1
        attempt.end(state)
        del self.open[attempt.command.id]
        ended = self._by_workload.setdefault((attempt.namespace, attempt.workload), [])
        ended.append(attempt)
        ended.sort(key=lambda other: other.issued)

    def under_way(self) -> list[Attempt]:
        return [attempt for attempt in self.open.values() if attempt.is_move]

    def ended_of(self, namespace: str, workload: str) -> list[Attempt]:
        return self._by_workload.get((namespace, workload), [])

    def since(self, start: float) -> list[Attempt]:
        version, earliest, attempts = self._recent
        if version != self.version or start < earliest:
            attempts = [attempt for key, attempt in self.attempts.items() if key == attempt.command.id]
        self._recent = self.version, start, [attempt for attempt in attempts if attempt.made_by >= start]
        return self._recent[2]

    def awaits_result(self, command: Eviction) -> bool:
        return command.id not in self._answered

    def outstanding(self, now: float) -> int:
        """How many commands an evictor might still carry out."""
        unseen = sum(id not in self.attempts and now <= expires for id, expires in self.expected.items())
        return unseen + sum(
            self.awaits_result(command) and now <= min(command.expires.timestamp(), attempt.expires)
            for attempt in self.open.values()
            for command in attempt.commands
        )

    def forget_old(self, now: float, exists: Callable[[str, str], object]) -> None:
        """The last moves of a workload stay for as long as it exists, if they hold it without an end in time."""
        for workload, attempts in list(self._by_workload.items()):
            vain = vain_moves(attempts)[:MOST_VAIN_MOVES]
            lasting = vain if len(vain) == MOST_VAIN_MOVES and exists(*workload) else []
            for attempt in [attempt for attempt in attempts if attempt not in lasting]:
                if attempt.issued < now - _KEPT_FOR:
                    attempts.remove(attempt)
                    for command in attempt.commands:
                        del self.attempts[command.id]
                        self._answered.discard(command.id)
            if not attempts:
                del self._by_workload[workload]


def vain_moves(ended: list[Attempt]) -> list[Attempt]:
    """Those made since the last that helped, newest first."""
    made = (attempt for attempt in reversed(ended) if attempt.landing is not None)
    return list(takewhile(lambda attempt: attempt.landing is not None and not attempt.landing.helped, made))
