"""Trying again, with one log line for a lasting problem and one for its end."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import structlog

from streamer.backoff import Backoff
from streamer.model.errors import StreamerError
from streamer.settings.values import format_duration

T = TypeVar("T")

MAX_DELAY = 5.0
REMINDER_INTERVAL = 300.0

log = structlog.get_logger()


class Trouble:
    """The failures of one activity, which `doing` names: `Trouble("reading the results", cluster=name)`.

    while True:
        try:
            await step()
            trouble.over()
        except StreamerError as error:
            await trouble.wait(error)
    """

    def __init__(self, doing: str, **context: Any) -> None:
        self._doing = doing
        self._context = context
        self._since: float | None = None
        self._said: dict[str, float] = {}
        self._backoff = Backoff(longest=MAX_DELAY)

    def report(self, problem: BaseException | str) -> None:
        """Logs a cause when it is new, and again every five minutes while it lasts."""
        now = asyncio.get_running_loop().time()
        cause = str(problem) or type(problem).__name__
        if self._since is None:
            self._since = now
        self._said = {said: when for said, when in self._said.items() if now - when < REMINDER_INTERVAL}
        gist = "".join(char for char in cause if not char.isdigit())  # A port or an offset makes no new cause.
        if gist not in self._said:
            self._said[gist] = now
            log.warning(f"{self._doing} failed; retrying", cause=cause, **self._context)

    async def wait(self, problem: BaseException | str) -> None:
        """Reports the problem, then sleeps, longer each time up to five seconds."""
        self.report(problem)
        await self._backoff.wait()

    def over(self) -> None:
        """Call it after every success; it logs only if there was trouble."""
        if self._since is not None:
            lasted = format_duration(round(asyncio.get_running_loop().time() - self._since))
            log.info(f"{self._doing} works again", after=lasted, **self._context)
            self._since, self._said = None, {}
            self._backoff.reset()


async def retry(
    doing: str,
    attempt: Callable[[], Awaitable[T]],
    *,
    on: type[Exception] | tuple[type[Exception], ...] = (StreamerError, OSError),
    progress: Callable[[], None] = lambda: None,
    **context: Any,
) -> T:
    """The result of the first attempt that succeeds. Pass a Probe's `progress`: a loop that retries is not stuck."""
    trouble = Trouble(doing, **context)
    while True:
        progress()
        try:
            result = await attempt()
        except on as error:
            await trouble.wait(error)
        else:
            trouble.over()
            return result
