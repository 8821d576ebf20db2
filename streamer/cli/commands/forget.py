"""`streamer forget` removes a retired cluster from the topics."""

import click
import msgspec

from streamer.cli.kafka_commands import with_log
from streamer.cli.options import shared_options
from streamer.cli.views.terminal import Screen, counted, progress
from streamer.client.fleet import Fleet
from streamer.kafka.log import Log
from streamer.kafka.topics import Topics
from streamer.settings.schema import Settings
from streamer.settings.values import check_cluster_name


@click.command("forget")
@click.argument("name", metavar="CLUSTER", type=check_cluster_name)
@shared_options(require=("brokers",))
@with_log
async def command(settings: Settings, log: Log, name: str) -> None:
    """Retire a cluster whose informer has stopped: resolve its violations, and delete its events and status.

    Its evictions and results stay until their retention ends. Starting its informer again brings it back.
    """
    with progress(f"Forgetting {name}"):
        resolved = await Fleet(log, settings).forget(name)
    if settings.output == "json":
        click.echo(msgspec.json.encode({"cluster": name, "resolved": resolved}))
    else:
        _, evictions, results = Topics(settings.kafka.topics).of_cluster(name)
        Screen().line(f"Forgot {name}, and resolved {counted(resolved, 'violation')}.")
        Screen().line(f"Its history stays in {evictions.name} and {results.name}, which you may delete.")
