"""Holds what the commands that read or administer the topics share: a connection, and the form of --workload."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any

import click
from msgspec.structs import replace

from streamer.kafka import open_log
from streamer.model.errors import StreamerError
from streamer.settings.loading import Configuration
from streamer.settings.schema import Settings


def with_log(function: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Runs an async command with `settings` and an open `log`. Put it below `shared_options`."""

    async def run(settings: Settings, **given: Any) -> None:
        async with open_log(settings) as log:
            await function(settings, log, **given)

    @functools.wraps(function)
    def command(configuration: Configuration, **given: Any) -> None:
        settings = configuration.settings
        if not (brokers := settings.brokers or settings.export):  # An exporter's settings can read what it exported.
            raise StreamerError("--brokers is needed (or STREAMER_BROKERS, or `brokers` in the settings)")
        asyncio.run(run(replace(settings, brokers=brokers), **given))

    return command


def workload_name(text: str, *, namespace_needed: bool) -> str:
    """Parses --workload into lower case, so that kubectl's `deployment/web` is accepted too."""
    parts = [part.strip() for part in text.lower().split("/")]
    if not all(parts) or len(parts) not in ((3,) if namespace_needed else (2, 3)):
        form = "NAMESPACE/KIND/NAME" if namespace_needed else "[NAMESPACE/]KIND/NAME"
        raise click.BadParameter(f"{text!r} is not {form}, such as shop/Deployment/web", param_hint="--workload")
    parts[-2] = parts[-2].partition(".")[0]  # `kubectl get -o name` adds the API group.
    return "/".join(parts)
