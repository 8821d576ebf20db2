"""Proves that a cluster is still ours, by an offset commit that the consumer group accepts.

A processor can be frozen between that proof and its write of a command, and send the command when the cluster has long
had another owner. So the commit's metadata (its note) announces the command, and the next owner acknowledges no pause
until that command has a result or has expired.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import msgspec

from streamer.model.records import Eviction
from streamer.roles.processor.consumer import Subscription
from streamer.roles.processor.context import ProcessorContext
from streamer.runtime.retry import retry

TRUSTED_FOR = 10.0  # The group gives a silent member's clusters away no sooner.
OLDEST_PROOF = 5.0  # An older answer may have lain unread in a frozen process, while another took over.
CONFIRM_AGAIN_AFTER = 1.0

Announced = dict[str, float]  # When each command expires, by its id.


class Ownership:
    """Confirms with the consumer group that the cluster is still ours, before anything is written for it."""

    def __init__(self, context: ProcessorContext, events: Subscription) -> None:
        self._context = context
        self._events = events
        self._time = asyncio.get_running_loop().time
        self._confirmed_at = -math.inf
        self._announced: Announced = {}
        self._committing = asyncio.Lock()  # So that no note replaces a later one.

    async def inherit(self) -> Announced:
        """Returns the commands that former owners may yet write. Call it before `confirm` replaces their note."""
        context = self._context
        note = await retry(partial(context.member.last_note, self._events.topic.name), context.warnings)
        with suppress(msgspec.DecodeError):  # No note, or that of a tool which reset the group's offsets.
            self._announced = msgspec.json.decode(note, type=Announced)
        return dict(self._announced)

    @contextmanager
    def announcing(self, command: Eviction) -> Iterator[None]:
        """Names the command in each commit's note until it is written or, if that fails, until it has expired."""
        self._announced[command.id] = command.expires.timestamp()
        yield
        self._announced.pop(command.id, None)

    async def confirm(self) -> None:
        """Returns once a group commit has proved the cluster ours. If it is not, the next assignment cancels us."""
        while True:
            async with self._committing:
                asked_at = self._time()
                ours = await self._context.member.confirm(
                    {self._events.topic.name: self._events.position}, self._note()
                )
            if not ours:
                await asyncio.sleep(CONFIRM_AGAIN_AFTER)
            elif self._time() - asked_at < OLDEST_PROOF:
                self._confirmed_at = asked_at
                return

    async def confirm_if_due(self) -> None:
        """Confirms if the last proof is old, so that a frozen process does not overwrite a new owner's violations."""
        if self._time() - self._confirmed_at > TRUSTED_FOR:
            await self.confirm()

    def _note(self) -> str:
        # The evictor's clock may be slow, so a command is announced for a little longer than it lives.
        now = self._context.clock() - self._context.runtime.settings.timings.stale_after
        self._announced = {id: expires for id, expires in self._announced.items() if expires >= now}
        return msgspec.json.encode(self._announced).decode() if self._announced else ""
