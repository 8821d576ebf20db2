"""Runs roles with settings that reload, metrics, health probes and a clean shutdown on SIGTERM.

    async def informer(runtime: Runtime) -> None:
        probe = runtime.health.probe("informer")
        published = Counter("streamer_published", "...", registry=runtime.registry)
        ...

    run_roles(configuration, informer)    # In the command. Several roles may be given; they share the runtime.

A role is stopped by cancellation. It cleans up in `finally` or `async with`, where it may await for up to
SHUTDOWN_GRACE seconds. A test needs no process: `asyncio.create_task(informer(Runtime(Settings(...))))`.
"""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from typing import Any

import structlog
from prometheus_client import CollectorRegistry, Info, ProcessCollector

from streamer.runtime.health import Health
from streamer.runtime.reload import Reloader
from streamer.settings.loading import Configuration
from streamer.settings.schema import Settings

SHUTDOWN_GRACE = 10.0

log = structlog.get_logger()


class Runtime:
    """Gives the roles of one process their settings, metrics registry and probes."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings  # Always the current ones.
        self.registry = CollectorRegistry()  # Each role defines its own metrics on it, once, named `streamer_...`.
        self.health = Health()
        self._listeners: list[Callable[[Settings], None]] = []

    def on_reload(self, listener: Callable[[Settings], None]) -> None:
        """The listener is called on the loop after each change. Only `reload.RELOADED` settings ever change."""
        self._listeners.append(listener)

    def update(self, settings: Settings) -> None:
        self.settings = settings
        for listener in self._listeners:
            listener(settings)


Role = Callable[[Runtime], Coroutine[Any, Any, None]]


def run_roles(configuration: Configuration, *roles: Role) -> None:
    """Returns when every role has, or on SIGTERM or SIGINT. A role's exception stops the others and is raised."""
    asyncio.run(_until_signalled(_run(configuration, roles)))


async def _run(configuration: Configuration, roles: tuple[Role, ...]) -> None:
    runtime = Runtime(configuration.settings)
    ProcessCollector(registry=runtime.registry)
    Info("streamer_build", "The release that is running.", registry=runtime.registry).info(
        {"version": version("streamer")}
    )
    reloader = Reloader(configuration, runtime.update, runtime.registry)
    async with AsyncExitStack() as stack:
        if runtime.settings.listen:
            from streamer.runtime.endpoints import serve  # Importing aiohttp takes a quarter of a second.

            await stack.enter_async_context(serve(runtime.settings.listen, runtime.registry, runtime.health))
        try:
            async with asyncio.TaskGroup() as group:
                reloading = group.create_task(reloader.watch())
                await asyncio.wait([group.create_task(role(runtime)) for role in roles])
                reloading.cancel()
        except ExceptionGroup as errors:
            if len(errors.exceptions) > 1:
                raise
            raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    loop = asyncio.get_running_loop()
    task = asyncio.create_task(work)

    def stop(number: signal.Signals) -> None:
        if task.cancelling():
            if number == signal.SIGINT:  # Supervisors may repeat SIGTERM; a second Ctrl-C is somebody in a hurry.
                _exit_now("interrupted again")
            return
        log.info("stopping", signal=number.name)
        task.cancel()
        loop.call_later(SHUTDOWN_GRACE, _exit_now, "cleaning up took too long")

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop, number)
    try:
        await task
    except asyncio.CancelledError:
        if not task.cancelling():
            raise


def _exit_now(why: str) -> None:
    """Exits without cleaning up. Every role survives kill -9, so giving up on a hung client loses nothing."""
    log.warning("stopping at once", cause=why)
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(0)
