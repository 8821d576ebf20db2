"""Shares the processor's one thread fairly among its clusters."""

import asyncio
import time
from collections.abc import Callable

SLICE_SECONDS = 0.005
# From a fetch's answer to a violation's write, a record passes through about this many turns of the event loop.
TURNS_OF_A_RECORD = 12
CLUSTERS_AT_FULL_BUDGET = 2
SHARE_OF_BUDGET_IN_A_FLOOD = 0.2


async def yield_to_others() -> None:
    """Lets the event loop run often enough for another cluster's record to get all the way through."""
    for _ in range(TURNS_OF_A_RECORD):
        await asyncio.sleep(0)


class TimeSlicer:
    """Lets engines work one at a time, with the event loop running between.

    An engine with little to do waits for at most one that is busy.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._busy_queue = asyncio.Lock()

    async def take_turn(self, busy: bool) -> None:
        """Waits for a turn, which lasts until the caller next awaits. `busy` says that its last turn was too short."""
        if busy:
            async with self._busy_queue:
                await yield_to_others()
                await self._turn.acquire()
        else:
            await self._turn.acquire()
        asyncio.get_running_loop().call_soon(self._turn.release)


class RetestStopwatch:
    """Times an engine's retests. It runs faster with more engines, so together they spend two engines' budget."""

    def __init__(self, clusters: Callable[[], int], real: Callable[[], float] = time.perf_counter) -> None:
        self._clusters = clusters
        self._real = real
        self._last = real()
        self._reading = 0.0
        self.flooded = False  # Events are queueing up, and would outdate most retests.

    def __call__(self) -> float:
        before, self._last = self._last, self._real()
        speed = max(1, self._clusters() / CLUSTERS_AT_FULL_BUDGET) / (SHARE_OF_BUDGET_IN_A_FLOOD if self.flooded else 1)
        self._reading += (self._last - before) * speed
        return self._reading
