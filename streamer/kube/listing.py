"""Paged lists: of one kind, and of the whole cluster for a live `check`."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import NamedTuple

from streamer.backoff import Backoff
from streamer.kube.api import Api, ApiError, Call, KubeError
from streamer.kube.client import Client
from streamer.kube.slimming import MalformedObject, Page, Slimmer
from streamer.model.objects import KINDS, SlimObject
from streamer.settings.schema import Settings

PAGE_TIMEOUT = 65  # The API server gives up after 60 s.
PAGE_ATTEMPTS = 5
AUDIT_PAGE_SIZE = 1000
AUDIT_ATTEMPTS = 3
ESSENTIAL_KINDS = ("Node", "Pod")

# The API server writes the list's metadata before its items.
_EARLY_TOKEN = re.compile(rb'[^\[]{0,1000}"continue":"([^"\\]+)"')


class Listing(NamedTuple):
    objects: list[SlimObject]  # In the order of KINDS.
    unread: dict[str, str]  # The kinds that could not be read, each with the cause.


async def pages(api: Api, slimmer: Slimmer, kind: str, size: int) -> AsyncGenerator[Page]:
    """One consistent snapshot, or a 410 if it expires midway. The server prepares a page while we decode the last."""
    download = asyncio.create_task(_download(api, kind, size, ""))
    try:
        while True:
            body = await download
            if token := _early_token(body):
                download = asyncio.create_task(_download(api, kind, size, token))
                await asyncio.sleep(0.001)  # Decoding blocks the loop, so let the request go out first.
            try:
                page = slimmer.decode_page(kind, body)
            except MalformedObject as error:
                raise KubeError(f"cannot {Call('list', kind)}: {error}") from None
            if not page.resource_version:
                raise KubeError(f"cannot {Call('list', kind)}: the answer is not a list")
            del body
            yield page
            if not page.continue_token:
                return
            if page.continue_token != token:
                download.cancel()
                download = asyncio.create_task(_download(api, kind, size, page.continue_token))
    finally:
        download.cancel()
        await asyncio.gather(download, return_exceptions=True)


async def list_cluster(
    settings: Settings, slimmer: Slimmer, progress: Callable[[str, int], None] = lambda kind, count: None
) -> Listing:
    """Every carried object. `progress` gets a kind and how many of it were read so far. Nodes and pods are a must."""
    async with Client(settings) as api:
        lists = {kind: asyncio.create_task(_list_kind(api, slimmer, kind, progress)) for kind in KINDS}
        try:
            await asyncio.gather(*(lists[kind] for kind in ESSENTIAL_KINDS))
            listing = Listing([], {})
            for kind, task in lists.items():
                try:
                    listing.objects.extend(await task)
                except KubeError as error:
                    listing.unread[kind] = str(error)
            return listing
        finally:
            for task in lists.values():
                task.cancel()
            await asyncio.gather(*lists.values(), return_exceptions=True)


async def _list_kind(api: Api, slimmer: Slimmer, kind: str, progress: Callable[[str, int], None]) -> list[SlimObject]:
    attempts = 0
    while True:
        objects: list[SlimObject] = []
        try:
            async with aclosing(pages(api, slimmer, kind, AUDIT_PAGE_SIZE)) as snapshot:
                async for page in snapshot:
                    objects += page.objects
                    progress(kind, len(objects))
            return objects
        except ApiError as error:
            attempts += 1
            if error.status != 410 or attempts == AUDIT_ATTEMPTS:
                raise


def _early_token(body: bytes) -> str | None:
    found = _EARLY_TOKEN.match(body)
    return found[1].decode(errors="replace") if found else None


async def _download(api: Api, kind: str, size: int, token: str) -> bytes:
    """A throttled page is asked for again, since starting the list over would only add to the load."""
    query = {"limit": str(size)} | ({"continue": token} if token else {})
    call = Call("list", kind, query=query, timeout=PAGE_TIMEOUT)
    backoff = Backoff()
    for _ in range(PAGE_ATTEMPTS - 1):
        try:
            return await api.send(call)
        except ApiError as error:
            if error.status != 429:
                raise
            await backoff.wait(error.retry_after)
    return await api.send(call)
