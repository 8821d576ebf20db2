"""Reads from Kafka what would hold a plan: pauses, and the state that the cluster's processor reports."""

import asyncio
from collections.abc import Collection, Iterator, Sequence

from streamer.cli.plan_holds import NAMES_SHOWN, PlanHold, utc
from streamer.cli.views.terminal import some
from streamer.client.fleet import Fleet
from streamer.kafka import open_log
from streamer.kafka.cloudevents import ALL_CLUSTERS
from streamer.model.errors import StreamerError
from streamer.model.records import Status
from streamer.settings.schema import Settings
from streamer.settings.values import format_duration

CONNECT_TIMEOUT = 5.0
READ_TIMEOUT = 20.0  # Brokers that do answer get longer: a large fleet's statuses take a while to read.


def read_fleet_holds(settings: Settings, namespaces: Collection[str], found: Sequence[PlanHold]) -> list[PlanHold]:
    """Returns the holds that add to those already `found`. A failure to read Kafka is an uncertain hold."""
    try:
        fleet = asyncio.run(_read_fleet(settings))
    except (StreamerError, OSError) as error:
        return [_unchecked("pauses and the breaker", str(error))]
    cluster = settings.cluster
    holds = list(_pauses(fleet, cluster))
    own = "the cluster's own pause and its breaker"
    known = f"known clusters: {some(fleet.clusters, NAMES_SHOWN) or 'none'}"
    if cluster is None:
        holds.append(_unchecked(own, f"--cluster is needed ({known})"))
    elif cluster not in fleet.clusters:
        holds.append(_unchecked(own, f"the brokers know no cluster called {cluster} ({known})"))
    elif status := fleet.current_status(cluster):
        holds += _reported(status, namespaces, found)
    else:
        last = fleet.table.statuses.get(cluster)
        since = f"its last status is from {utc(last.time)}" if last else "it has never had a status"
        holds.append(PlanHold(blocked="Stale", detail=f"{cluster} is Unowned: no processor is looking at it; {since}"))
    return holds


async def _read_fleet(settings: Settings) -> Fleet:
    async with open_log(settings) as log:
        fleet, limit = Fleet(log, settings), CONNECT_TIMEOUT
        try:
            async with asyncio.timeout(limit):
                await log.topics(settings.kafka.topics.events_prefix)
            async with asyncio.timeout(limit := READ_TIMEOUT):
                await fleet.refresh()
        except TimeoutError:
            raise StreamerError(f"Kafka at {settings.brokers} did not answer in {format_duration(limit)}") from None
        return fleet


def _unchecked(what: str, cause: str) -> PlanHold:
    return PlanHold(blocked="Unknown", detail=f"{what} could not be checked: {cause}", certain=False)


def _pauses(fleet: Fleet, cluster: str | None) -> Iterator[PlanHold]:
    for target in filter(None, (cluster, ALL_CLUSTERS)):
        if pause := fleet.pause_in_force(target):
            name, flag = ("the fleet", "--all") if target == ALL_CLUSTERS else (target, f"--cluster {target}")
            until = f" until {utc(pause.until)}" if pause.until else ""
            detail = f"an operator paused {name}{until}; `streamer resume {flag}` lifts this"
            yield PlanHold(blocked="Paused", detail=detail)


def _reported(status: Status, namespaces: Collection[str], found: Sequence[PlanHold]) -> Iterator[PlanHold]:
    if status.stale:
        yield PlanHold(blocked="Stale", detail=f"the processor's view of {status.cluster} is Stale: {status.stale}")
    if status.paused and _is_news(status.paused, found):
        yield PlanHold(blocked="Paused", detail=f"the processor reports that {status.paused}")
    if status.degraded:
        until = f"; it is due to close at {utc(status.degraded_until)}" if status.degraded_until else ""
        yield PlanHold(blocked="ClusterDegraded", detail=f"the breaker is open: {status.degraded}{until}")
    for name, why in sorted(status.held_namespaces.items()):
        if name in namespaces:
            yield PlanHold(blocked="Backoff", detail=f"namespace {name} is held: {why}")


def _is_news(paused: str, found: Sequence[PlanHold]) -> bool:
    """Whether a status's `paused` adds to what this command read itself, which is some seconds newer."""
    if "streamer resume" in paused:
        return False
    if "kill switch" in paused:
        # Only the roles know which namespace is theirs, so a status can settle a doubt.
        switches = [hold for hold in found if "kill switch" in hold.detail]
        return bool(switches) and not any(hold.certain for hold in switches)
    # The processor may have other `windows` than this command was given.
    return True
