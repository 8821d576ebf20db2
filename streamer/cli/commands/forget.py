"""`streamer forget`."""

import asyncio

import click
import msgspec

from streamer.cli.options import CLUSTER_NAME, shared_options
from streamer.cli.views.terminal import Screen, counted, progress
from streamer.client.fleet import Fleet
from streamer.kafka import open_log
from streamer.kafka.topics import Topics
from streamer.settings.loading import Configuration
from streamer.settings.schema import Settings


@click.command("forget")
@click.argument("name", metavar="CLUSTER", type=CLUSTER_NAME)
@shared_options(require=("brokers",))
def command(configuration: Configuration, name: str) -> None:
    """Retire a cluster whose informer has stopped: resolve its violations, and delete its events and status.

    Its evictions and results stay until their retention ends. Starting its informer again brings it back.
    """
    settings = configuration.settings
    with progress(f"Forgetting {name}"):
        resolved = asyncio.run(_forget(settings, name))
    if settings.output == "json":
        click.echo(msgspec.json.encode({"cluster": name, "resolved": resolved}))
    else:
        _, evictions, results = Topics(settings.kafka.topics).of_cluster(name)
        Screen().line(f"Forgot {name}, and resolved {counted(resolved, 'violation')}.")
        Screen().line(f"Its history stays in {evictions.name} and {results.name}, which you may delete.")


async def _forget(settings: Settings, name: str) -> int:
    async with open_log(settings) as log:
        return await Fleet(log, settings).forget(name)
