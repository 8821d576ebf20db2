"""Trying again, and saying so without flooding the log."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from streamer.backoff import Backoff
from streamer.kafka.log import LogError

LONGEST_WAIT = 4.0
REPEAT_AFTER = 30.0

T = TypeVar("T")

logger = structlog.get_logger()


class Complaints:
    """Logs a warning at most once in REPEAT_AFTER seconds for each subject."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def warn(self, text: str, **details: object) -> None:
        """The subject is `text`; `details` may vary."""
        now = asyncio.get_running_loop().time()
        if self._quiet_until.get(text, now) <= now:
            self._quiet_until = {said: until for said, until in self._quiet_until.items() if until > now}
            self._quiet_until[text] = now + REPEAT_AFTER
            logger.warning(text, **details)


async def persist(attempt: Callable[[], Awaitable[T]], complaints: Complaints | None = None) -> T:
    """Repeat `attempt` until it raises no LogError. Tasks that share `complaints` report one outage once."""
    complaints = complaints or Complaints()
    backoff = Backoff(longest=LONGEST_WAIT)
    while True:
        try:
            return await attempt()
        except LogError as error:
            complaints.warn(f"{error}; retrying")
        await backoff.wait()
