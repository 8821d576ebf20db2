"""`streamer evictor` runs the evictor for one cluster."""

import click

from streamer.cli.options import shared_options
from streamer.kafka import open_log
from streamer.kube.client import ApiClient
from streamer.roles.evictor import run_evictor
from streamer.runtime.lifecycle import Runtime, run_roles
from streamer.settings.loading import Configuration


@click.command()
@click.option("--execute", is_flag=True, envvar="STREAMER_EXECUTE", help="Really evict, instead of a dry run.")
@shared_options(require=("cluster", "brokers"))
def command(configuration: Configuration, execute: bool) -> None:
    """Carry out one cluster's eviction commands. Without --execute, each is a server-side dry run."""

    async def evictor(runtime: Runtime) -> None:
        async with ApiClient(runtime.settings) as api, open_log(runtime.settings) as log:
            await run_evictor(runtime, log, api, execute=execute)

    run_roles(configuration, evictor)
