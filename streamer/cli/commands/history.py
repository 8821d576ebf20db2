"""`streamer history`."""

import asyncio
from datetime import UTC, datetime

import click
import msgspec

from streamer.cli.options import shared_options
from streamer.cli.reader_options import with_brokers, workload_name
from streamer.cli.views.terminal import Screen, Span, Tone, counted, progress
from streamer.client.history import HistoryEntry, history
from streamer.client.public_topics import PublicTopics
from streamer.client.record_filter import RecordFilter
from streamer.kafka import open_log
from streamer.settings.loading import Configuration
from streamer.settings.schema import Settings

_LABEL_WIDTH = 10


@click.command("history")
@click.option("--workload", required=True, metavar="NS/KIND/NAME", help="Such as shop/Deployment/web.")
@shared_options()
def command(configuration: Configuration, workload: str) -> None:
    """Show why a workload's pods were evicted: the rule, the counts, and the expected and the actual node.

    Every cluster is searched unless --cluster is given, as far back as the topics keep records.
    """
    settings = with_brokers(configuration.settings)
    selection = RecordFilter(workloads=(workload_name(workload, namespace_needed=True),))
    with progress("Reading"):
        stories = asyncio.run(_read(settings, selection))
    if settings.output == "json":
        told = [msgspec.to_builtins(one.command) | {"result": one.result, "landing": one.landing} for one in stories]
        click.echo(msgspec.json.encode({"evictions": told}))
        return
    screen, where = Screen(), settings.cluster or "any cluster"
    if not stories:
        screen.line(f"The topics hold no eviction of {workload} in {where}.")
        screen.line(Span("A Deployment's pods are listed under the Deployment, not under its ReplicaSet.", "faint"))
        return
    evicted = sum(story.result is not None and story.result.outcome == "Evicted" for story in stories)
    screen.line(Span(f"{workload}: {counted(evicted, 'pod')} evicted, of {len(stories):,} ordered.", "strong"))
    for story in stories:
        _show(screen, story)


async def _read(settings: Settings, selection: RecordFilter) -> list[HistoryEntry]:
    async with open_log(settings) as log:
        return await history(PublicTopics(log, settings.kafka.topics, settings.cluster), selection)


def _show(screen: Screen, story: HistoryEntry) -> None:
    def detail(label: str, text: str, tone: Tone = "plain") -> None:
        screen.line("  ", Span(label.ljust(_LABEL_WIDTH), "faint"), Span(text, tone))

    command, result, landing = story.command, story.result, story.landing
    screen.line()
    when = f"{command.issued.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    origin = f" on {command.node}" if command.node else ""
    screen.line(Span(f"{when}  ", "faint"), f"{command.cluster}  ", Span(command.pod + origin, "strong"))
    detail("rule", command.rule)
    detail("why", command.message)
    if result:
        detail("outcome", ": ".join(filter(None, (result.outcome, result.message))))
    else:
        detail("outcome", "none yet" if command.expires > datetime.now(UTC) else "none was recorded", "warning")
    detail("expected", command.target or "no particular node")
    if landing is None:
        if result and result.outcome == "Evicted":
            detail("actual", "no landing is recorded yet", "warning")
    elif landing.pod is None and landing.helped:
        detail("actual", "the pod was removed, and needed no replacement; it helped", "good")
    elif landing.pod is None:
        detail("actual", "no replacement appeared", "bad")
    else:
        effect = "helped" if landing.helped else "did not help"
        detail(
            "actual", f"{landing.node or 'no node'}, as {landing.pod}; it {effect}", "good" if landing.helped else "bad"
        )
