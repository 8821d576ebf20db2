"""Plans blocked violations again in rounds, within a budget of time, since any change anywhere may unblock one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from streamer.engine.violations import ViolationKey
from streamer.index.entries import PodGroup

PERIOD = 1.0
BUDGET = 0.1  # Seconds of work in each period.


class Versions(NamedTuple):
    """All that a plan rests on, besides the time and the settings."""

    cluster: int
    history: int


class Retests:
    """Keeps what is left of the current round. A new round starts only when something has changed."""

    def __init__(self, stopwatch: Callable[[], float]) -> None:
        self.groups: list[PodGroup] = []  # Those whose verdict rests on too much for an event to mark them.
        self.violations: dict[ViolationKey, None] = {}
        self._stopwatch = stopwatch
        self._allowance = 0.0
        self._tested: Versions | None = None
        self._next_period = float("-inf")

    def tick(
        self, now: float, versions: Versions, groups: Iterable[PodGroup], violations: Callable[[], list[ViolationKey]]
    ) -> None:
        """Renews the budget if a period has begun, and starts a round of these if the last one is over."""
        if now < self._next_period or not (self._is_unfinished or versions != self._tested):
            return
        self._next_period, self._allowance = now + PERIOD, BUDGET
        if not self._is_unfinished:
            self._tested, self.groups, self.violations = versions, list(groups), dict.fromkeys(violations())

    @property
    def has_time(self) -> bool:
        return self._allowance > 0

    @contextmanager
    def spending(self, out_of_time: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
        """Yields the test of whether to stop."""
        deadline = self._stopwatch() + self._allowance
        yield lambda: self._stopwatch() >= deadline or out_of_time()
        self._allowance = deadline - self._stopwatch()

    def next_wakeup(self, versions: Versions) -> float | None:
        if self._is_unfinished and self.has_time:
            return float("-inf")
        return self._next_period if self._is_unfinished or versions != self._tested else None

    @property
    def _is_unfinished(self) -> bool:
        return bool(self.groups or self.violations)
