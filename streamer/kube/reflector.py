"""Keeps a sink equal to the cluster's objects of one kind, and knows at each moment whether it is."""

import asyncio
import math
import random
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import NoReturn, Protocol

from streamer.kube.api import Api, ApiError, Call, KubeError, one_line
from streamer.kube.listing import pages
from streamer.kube.slimming import MalformedObject, Page, Slimmer
from streamer.model.objects import SlimObject
from streamer.runtime.retry import Backoff

PAGE_SIZE = 500
WATCH_SECONDS = (17, 20)
PROBE_SECONDS = 1  # After a failure, a short watch that ends on time shows that the stream flows again.
OVERRUN_GRACE = 5
SHORTEST_WATCH = 0.5
LEAST_IDLE_SHARE = 0.25  # A reader that is idle less is behind, so its watch may end with events unsent.
QUICK_LIST = 5  # After a slower list, the watch has a backlog to get through.


class Sink(Protocol):
    """Receives what a `Reflector` sees. A slow sink slows the watch down."""

    async def replace(self, kind: str, snapshot: AsyncIterator[Page]) -> None:
        """Take these objects and, unless the snapshot breaks off, forget the kind's others."""

    async def change(self, kind: str, namespace: str, name: str, present: SlimObject | None) -> None: ...

    def health_changed(self, kind: str, failure: KubeError | None) -> None:
        """The reflector has failed, or has become healthy."""

    def confirmed(self) -> None:
        """The reflector's `confirmed_until` has moved on."""


class _Gap(KubeError):
    """Events were missed, and only a new list can tell which."""


class Reflector:
    """Lists and then watches one kind, and lists again after a gap, as client-go's reflector does."""

    def __init__(self, api: Api, slimmer: Slimmer, kind: str, sink: Sink, confirm_every: float = math.inf) -> None:
        """`confirm_every` limits the length of a watch, since only its timely end proves that no event was missed."""
        self.confirmed_until = -math.inf  # The sink has every change before this time of the loop's clock.
        self._confirm_every = confirm_every
        self._api = api
        self._slimmer = slimmer
        self._kind = kind
        self._sink = sink
        self._version: str | None = None
        self._problem: str | None = "it is being listed"
        self._due = math.inf  # When the open watch has to have ended.
        self._in_doubt = False  # A short watch must end on time before the sink counts as current again.
        self._backoff = Backoff()

    @property
    def problem(self) -> str | None:
        """Why the sink may differ from the cluster. It goes by the clock, so it is right even if `run` is held up."""
        return self._problem or ("its watch has overrun" if _now() > self._due else None)

    async def run(self) -> NoReturn:
        while True:
            try:
                await self._watch(self._version or await self._list())
            except KubeError as error:
                if isinstance(error, _Gap) or (isinstance(error, ApiError) and error.status == 410):
                    self._version = None
                else:
                    self._in_doubt = True
                self._problem = str(error)
                self._sink.health_changed(self._kind, error)
                await self._backoff.wait(error.retry_after)

    async def _list(self) -> str:
        started, version = _now(), ""

        async def noting_the_version(snapshot: AsyncIterator[Page]) -> AsyncIterator[Page]:
            nonlocal version
            async for page in snapshot:
                version = page.resource_version
                yield page

        async with aclosing(pages(self._api, self._slimmer, self._kind, PAGE_SIZE)) as snapshot:
            await self._sink.replace(self._kind, noting_the_version(snapshot))
        self._in_doubt |= _now() - started > QUICK_LIST
        self._version = version
        self._confirm(started)
        return version

    async def _watch(self, version: str) -> None:
        seconds = (
            PROBE_SECONDS if self._in_doubt else math.ceil(min(random.randint(*WATCH_SECONDS), self._confirm_every))
        )
        query = {"resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        call = Call("watch", self._kind, query=query)
        asked, busy = _now(), 0.0
        async with self._api.watch(call) as stream:
            opened = _now()
            self._due = opened + seconds + OVERRUN_GRACE
            if not self._in_doubt:
                self._recover()
            while (lines := await self._next(call, stream)) is not None:
                began = _now()
                for line in filter(bytes.strip, lines):
                    await self._take(call, line)
                await asyncio.sleep(0)  # Reading does not yield while there is a backlog.
                busy += _now() - began
        if _now() - opened < SHORTEST_WATCH:
            raise KubeError(f"cannot {call}: the server ended the watch at once")
        self._in_doubt = False
        self._backoff.reset()
        if busy <= (1 - LEAST_IDLE_SHARE) * (_now() - opened):
            self._confirm(min(_now(), asked + seconds))  # Its end may have waited behind a backlog.
        self._recover()

    async def _next(self, call: Call, stream: AsyncIterator[list[bytes]]) -> list[bytes] | None:
        try:
            async with asyncio.timeout_at(self._due):
                return await anext(stream, None)
        except TimeoutError:
            raise KubeError(f"cannot {call}: the watch has overrun, so its connection is silent or behind") from None

    async def _take(self, call: Call, line: bytes) -> None:
        try:
            event = self._slimmer.decode_event(self._kind, line)
        except MalformedObject as error:
            self._in_doubt = True
            raise _Gap(f"cannot {call}: {error}") from None
        if status := event.status:
            # A version that is too large comes from a cluster that was restored, or replaced.
            is_gap = status.code == 410 or "Too large resource version" in status.message
            raise (_Gap if is_gap else KubeError)(f"cannot {call}: {status.code} {one_line(status.message)}")
        if event.type != "BOOKMARK":
            await self._sink.change(self._kind, event.namespace, event.name, event.object)
        self._version = event.resource_version or self._version

    def _confirm(self, until: float) -> None:
        self.confirmed_until = until
        self._sink.confirmed()

    def _recover(self) -> None:
        if self._problem is not None:
            self._problem = None
            self._sink.health_changed(self._kind, None)


def _now() -> float:
    return asyncio.get_running_loop().time()
