"""What is to be looked at, and when."""

import heapq
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Timers(Generic[Item]):
    """At most one time for each item."""

    def __init__(self) -> None:
        self._times: dict[Item, float] = {}
        self._heap: list[tuple[float, int, Item]] = []  # May hold outdated entries; `_times` decides.
        self._order = count()

    def set(self, item: Item, time: float | None) -> None:
        if time is None:
            self._times.pop(item, None)
        elif self._times.get(item) != time:
            self._times[item] = time
            heapq.heappush(self._heap, (time, next(self._order), item))
        if len(self._heap) > 2 * len(self._times) + 64:
            self._heap = [entry for entry in self._heap if self._times.get(entry[2]) == entry[0]]
            heapq.heapify(self._heap)

    def next(self) -> float | None:
        while self._heap and self._times.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def due(self, now: float) -> Iterator[Item]:
        while (time := self.next()) is not None and time <= now:
            item = heapq.heappop(self._heap)[2]
            del self._times[item]
            yield item


class Ticks:
    """Paces the rounds of retests: one starts only when something has changed, and each tick has a budget of time."""

    PERIOD = 1.0
    BUDGET = 0.1

    def __init__(self) -> None:
        self.allowance = 0.0  # Seconds of work left in this tick.
        self._tested: object = None
        self._next = float("-inf")

    def start_round(self, now: float, state: object, *, unfinished: bool) -> bool:
        """`state` is whatever changes when a retest could come out otherwise."""
        if now < self._next or not (unfinished or state != self._tested):
            return False
        self._next, self.allowance = now + self.PERIOD, self.BUDGET
        if not unfinished:
            self._tested = state
        return not unfinished

    @contextmanager
    def spending(self, stopwatch: Callable[[], float], out_of_time: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
        """Yields the test of whether to stop."""
        deadline = stopwatch() + self.allowance
        yield lambda: stopwatch() >= deadline or out_of_time()
        self.allowance = deadline - stopwatch()

    def next(self, state: object, *, unfinished: bool) -> float | None:
        if unfinished and self.allowance > 0:
            return float("-inf")
        return self._next if unfinished or state != self._tested else None
