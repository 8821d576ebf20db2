"""`streamer run`. Each mode imports only what it uses: a replay needs neither client."""

import dataclasses

import click

from streamer.cli.options import shared_options
from streamer.settings.loading import Configuration

DEFAULT_CLUSTER = "default"


@click.command("run")
@click.option("--execute", is_flag=True, envvar="STREAMER_EXECUTE", help="Really evict, instead of a dry run.")
@click.option("--replay", is_flag=True, help="Play the recordings FILE... instead of a live cluster.")
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(readable=False, allow_dash=True))
@shared_options()
def command(configuration: Configuration, execute: bool, replay: bool, files: tuple[str, ...]) -> None:
    """Run the informer, the processor and the evictor in one process, and print what happens.

    The log is in memory unless --brokers is given. A recording for --replay is the output of
    `kubectl get KIND --watch --output-watch-events -o json`.
    """
    if replay and execute:
        raise click.UsageError("--replay refuses --execute (or STREAMER_EXECUTE): a recording has no pods to evict")
    if replay != bool(files):
        raise click.UsageError("--replay needs a FILE" if replay else "files are played only with --replay")
    if configuration.settings.cluster is None:
        configuration = dataclasses.replace(configuration, flags={**configuration.flags, "cluster": DEFAULT_CLUSTER})
    if replay:
        from streamer.cli.replay import replay as play

        play(files, configuration.settings)
    else:
        _run_live(configuration, execute)


def _run_live(configuration: Configuration, execute: bool) -> None:
    from streamer.cli.live import LivePrinter
    from streamer.kafka import open_log
    from streamer.kube.client import Client
    from streamer.roles.runtime import Runtime, run_roles
    from streamer.roles.standalone import run_standalone

    async def standalone(runtime: Runtime) -> None:
        async with Client(runtime.settings) as api, open_log(runtime.settings) as log:
            await run_standalone(runtime, log, api, LivePrinter(runtime.settings.output).show, execute=execute)

    run_roles(configuration, standalone)
