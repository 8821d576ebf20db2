"""`streamer processor` runs a processor for the fleet."""

import asyncio

import click

from streamer.cli.options import shared_options
from streamer.kafka import open_log
from streamer.roles.processor import Processor
from streamer.runtime.lifecycle import Runtime, run_roles
from streamer.settings.loading import Configuration


@click.command("processor")
@shared_options(require=("brokers",))
def command(configuration: Configuration) -> None:
    """Find the fleet's violations and order evictions.

    Processors on the same brokers share the clusters out among themselves. None needs access to a cluster.
    """
    run_roles(configuration, _serve)


async def _serve(runtime: Runtime) -> None:
    async with open_log(runtime.settings) as log, asyncio.TaskGroup() as tasks:
        processor = Processor(runtime, log)
        tasks.create_task(processor.gc.run())
        tasks.create_task(processor.run())
