"""Waits between attempts, for every layer that does I/O."""

import asyncio
import random


class Backoff:
    """Doubles up to `longest`, with jitter so that a fleet does not return to a server in step."""

    def __init__(self, first: float = 0.25, longest: float = 8) -> None:
        self._first = self._next = first
        self._longest = longest

    def reset(self) -> None:
        self._next = self._first

    async def wait(self, at_least: float = 0) -> None:
        delay, self._next = self._next, min(2 * self._next, self._longest)
        await asyncio.sleep(max(at_least, delay * random.uniform(0.75, 1)))
