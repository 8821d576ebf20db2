"""`streamer informer` runs the informer for one cluster."""

import click

from streamer.cli.options import shared_options
from streamer.kafka import open_log
from streamer.kube.client import ApiClient
from streamer.roles.informer import run_informer
from streamer.runtime.lifecycle import Runtime, run_roles
from streamer.settings.loading import Configuration


@click.command()
@shared_options(require=("cluster", "brokers"))
def command(configuration: Configuration) -> None:
    """List and watch one cluster, and publish its changes to its events topic."""

    async def informer(runtime: Runtime) -> None:
        async with ApiClient(runtime.settings) as api, open_log(runtime.settings) as log:
            await run_informer(runtime, log, api)

    run_roles(configuration, informer)
