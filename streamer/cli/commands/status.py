"""`streamer status`."""

import asyncio
import time
from datetime import datetime
from typing import Any

import click
import msgspec

from streamer.cli.options import shared_options
from streamer.cli.views.terminal import Screen, Span
from streamer.client.fleet import Fleet
from streamer.kafka import open_log
from streamer.model.errors import StreamerError
from streamer.model.records import Pause, Status
from streamer.settings.loading import Configuration
from streamer.settings.schema import Settings
from streamer.settings.values import format_duration

HEADINGS = ("CLUSTER", "STATE", "HEARTBEAT", "NODES", "PODS", "OPEN", "BLOCKED", "EVICTED 1H", "EVICTOR", "OWNER")


class _Seen(msgspec.Struct):
    """One cluster, at the time `now`."""

    cluster: str
    status: Status | None
    pauses: list[Pause]
    now: float
    stale_after: float

    @property
    def state(self) -> str:
        status = self.status
        if status is None or self.now - status.time.timestamp() > self.stale_after:
            return "Unowned"
        if status.stale:
            return "Stale"
        if status.paused or self.pauses:
            return "Paused"
        return "Degraded" if status.degraded else "Fresh"

    def ago(self, moment: datetime) -> str:
        seconds = max(0, round(self.now - moment.timestamp()))
        return f"{format_duration(seconds - seconds % 60 if seconds > 600 else seconds)} ago"

    def as_json(self) -> dict[str, Any]:
        fields = msgspec.to_builtins(self.status) if self.status else {}
        return {**fields, "cluster": self.cluster, "state": self.state, "pausesSet": self.pauses}

    def row(self) -> list[str | int]:
        status = self.status
        if status is None:
            return [self.cluster, self.state, *["-"] * (len(HEADINGS) - 2)]
        return [
            self.cluster,
            self.state,
            self.ago(status.heartbeat) if status.heartbeat else "-",
            status.nodes,
            status.pods,
            status.open_violations,
            sum(status.blocked.values()),
            status.recent_evictions,
            status.evictor or "none",
            status.owner,
        ]

    def notes(self) -> list[str]:
        status, notes = self.status, []
        if self.state == "Unowned":
            last = f"its last status was {self.ago(status.time)}" if status else "it has never had a status"
            notes.append(f"no processor is looking at it: {last}")
        for pause in self.pauses:
            until = f"until {pause.until:%Y-%m-%d %H:%M} UTC" if pause.until else "until resumed"
            obeyed = "" if status and pause.id in status.pauses else ", and not yet acknowledged"
            notes.append(f"paused {self.ago(pause.since)}, {until}{obeyed}")
        if status and self.state != "Unowned":
            notes += filter(None, [status.stale, None if self.pauses else status.paused, status.degraded])
            notes += [f"namespace {name} is held: {why}" for name, why in status.held_namespaces.items()]
            if status.blocked:
                notes.append("blocked: " + ", ".join(f"{count} {why}" for why, count in sorted(status.blocked.items())))
        return notes


@click.command("status")
@shared_options(require=("brokers",))
def command(configuration: Configuration) -> None:
    """Show each cluster of the fleet, or only --cluster: its freshness, owner, size, violations and pauses."""
    settings = configuration.settings
    clusters = asyncio.run(_look(settings))
    screen = Screen()
    if settings.output == "json":
        click.echo(msgspec.json.encode({"clusters": [seen.as_json() for seen in clusters]}))
    elif not clusters:
        screen.line("No clusters yet. One appears when its informer first runs.")
    else:
        screen.table(HEADINGS, [seen.row() for seen in clusters])
        notes = [(seen.cluster, note) for seen in clusters for note in seen.notes()]
        if notes:
            screen.line()
        for cluster, note in notes:
            screen.line(Span(f"  {cluster}: ", "strong"), note)


async def _look(settings: Settings) -> list[_Seen]:
    async with open_log(settings) as log:
        fleet = Fleet(log, settings)
        await fleet.refresh()
    if settings.cluster and settings.cluster not in fleet.clusters:
        raise StreamerError(f"no cluster is called {settings.cluster}; without --cluster, all are listed")
    now, table = time.time(), fleet.table
    return [
        _Seen(
            cluster,
            table.statuses.get(cluster),
            [pause for pause in table.pauses_of(cluster) if not pause.until or pause.until.timestamp() > now],
            now,
            settings.timings.stale_after,
        )
        for cluster in ([settings.cluster] if settings.cluster else fleet.clusters)
    ]
