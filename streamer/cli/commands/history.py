"""`streamer history` prints a workload's past evictions and their results."""

from datetime import UTC, datetime

import click
import msgspec

from streamer.cli.kafka_commands import with_log, workload_name
from streamer.cli.options import shared_options
from streamer.cli.views.terminal import Screen, Span, Tone, counted, progress
from streamer.client.history import HistoryEntry, history
from streamer.client.public_topics import PublicTopics
from streamer.client.record_filter import RecordFilter
from streamer.kafka.log import Log
from streamer.settings.schema import Settings

_LABEL_WIDTH = 10


@click.command("history")
@click.option("--workload", required=True, metavar="NS/KIND/NAME", help="Such as shop/Deployment/web.")
@shared_options()
@with_log
async def command(settings: Settings, log: Log, workload: str) -> None:
    """Show why a workload's pods were evicted: the rule, the counts, and the expected and the actual node.

    Every cluster is searched unless --cluster is given, as far back as the topics keep records.
    """
    selection = RecordFilter(workloads=(workload_name(workload, namespace_needed=True),))
    with progress("Reading"):
        entries = await history(PublicTopics(log, settings.kafka.topics, settings.cluster), selection)
    if settings.output == "json":
        evictions = [
            msgspec.to_builtins(one.command) | {"result": one.result, "landing": one.landing} for one in entries
        ]
        click.echo(msgspec.json.encode({"evictions": evictions}))
        return
    screen, where = Screen(), settings.cluster or "any cluster"
    if not entries:
        screen.line(f"The topics hold no eviction of {workload} in {where}.")
        screen.line(Span("A Deployment's pods are listed under the Deployment, not under its ReplicaSet.", "faint"))
        return
    evicted = sum(entry.result is not None and entry.result.outcome == "Evicted" for entry in entries)
    screen.line(Span(f"{workload}: {counted(evicted, 'pod')} evicted, of {len(entries):,} ordered.", "strong"))
    for entry in entries:
        _show(screen, entry)


def _show(screen: Screen, entry: HistoryEntry) -> None:
    def detail(label: str, text: str, tone: Tone = "plain") -> None:
        screen.line("  ", Span(label.ljust(_LABEL_WIDTH), "faint"), Span(text, tone))

    command, result, landing = entry.command, entry.result, entry.landing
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
