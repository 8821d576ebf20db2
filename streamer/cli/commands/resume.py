"""`streamer resume`."""

import asyncio
import time

import click
import msgspec

from streamer.cli.commands.pause import all_option, name_of, target_of
from streamer.cli.options import shared_options
from streamer.cli.views.terminal import Screen, warn
from streamer.client.fleet import Fleet
from streamer.kafka import open_log
from streamer.kafka.cloudevents import ALL_CLUSTERS
from streamer.settings.loading import Configuration
from streamer.settings.schema import Settings


@click.command("resume")
@all_option
@shared_options(require=("brokers",))
def command(configuration: Configuration, everywhere: bool) -> None:
    """Lift a pause. A cluster's own pause and the fleet's are separate, and each is lifted as it was set."""
    settings = configuration.settings
    target = target_of(settings, everywhere)
    before = asyncio.run(_resume(settings, target))
    remaining = [name for name in before if name != target and ALL_CLUSTERS in (name, target)]
    if settings.output == "json":
        click.echo(msgspec.json.encode({"lifted": target in before, "stillPaused": remaining}))
    else:
        Screen().line(f"Resumed {name_of(target)}." if target in before else f"No pause was set on {name_of(target)}.")
    for name in remaining:
        flag = "--all" if name == ALL_CLUSTERS else f"--cluster {name}"
        warn(f"{name_of(name)} is still paused; `streamer resume {flag}` lifts that")


async def _resume(settings: Settings, target: str) -> list[str]:
    """Returns the pauses that were in force."""
    async with open_log(settings) as log:
        fleet = Fleet(log, settings)
        await fleet.refresh()
        pauses = fleet.table.pauses.items()
        before = sorted(name for name, pause in pauses if not pause.until or pause.until.timestamp() > time.time())
        await fleet.set_pause(target, None)
    return before
