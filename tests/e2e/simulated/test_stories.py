"""Single stories with the default timings: what the contract promises, and what random schedules once found."""

import asyncio
import json
from datetime import datetime, timedelta

import pytest

from streamer.client.fleet import Fleet
from streamer.kafka.log import Message
from streamer.model.records import Pause, moment
from tests.rigs.faults import workloads
from tests.rigs.faults.roles import ROLES
from tests.rigs.faults.simulated.loop import now
from tests.rigs.faults.simulated.world import DEFAULT_LIMITS, JUNK, NAME, simulate

WEB, LEDGER, SEARCH = (workloads.WORKLOADS[name] for name in ("web", "ledger", "search"))


def story(**options):
    def decorate(tell):
        def test():
            async def started(world):
                await world.start_all()  # This allows 15 s for a new cluster.
                await tell(world)

            simulate(started, **options)

        return test

    return decorate


def drift(world, *chosen):
    for workload in chosen:
        workloads.drift(world.background, workload, world.chance)


@pytest.mark.parametrize("role", ROLES)
def test_a_successor_is_at_work_within_a_minute(role):
    async def tell(world):
        await world.start_all()
        world.roles[role].kill()
        world.start(role)
        drift(world, WEB)
        await world.until(lambda: world.cluster.evicted, 60, "an eviction")

    simulate(tell, settle=0)


@story()
async def test_a_violation_is_published_at_once_and_moved_after_a_minute(world):
    drift(world, WEB)
    began = now()
    await world.until(world.published, 1, "the violation")
    await world.until(lambda: world.cluster.evicted, 62, "an eviction")
    assert now() >= began + 60
    await world.check(patient=True)


@story()
async def test_a_cluster_is_stale_30_seconds_after_its_last_heartbeat(world):
    drift(world, WEB)
    await world.until(world.published, 1, "the violation")
    world.roles["informer"].kill()
    heard = world.entries(world.events)
    last = max(entry.timestamp for entry in heard if entry.key.startswith(b"Heartbeat")) / 1000
    await world.until(lambda: world.published()[0]["blocked"] == "Stale", 31, "Stale")
    assert now() - last == pytest.approx(30, abs=0.5)
    await asyncio.sleep(120)
    assert not world.records(world.evictions)


@story(settle=0)
async def test_a_command_expires_two_minutes_after_its_heartbeat(world):
    world.roles["evictor"].kill()
    drift(world, WEB)
    [command] = await world.until(lambda: world.records(world.evictions), 1, "a command")
    expires = datetime.fromisoformat(command["expires"])
    beats = [json.loads(entry.value) for entry in world.entries(world.events) if entry.key.startswith(b"Heartbeat")]
    assert expires - timedelta(minutes=2) in [datetime.fromisoformat(beat["time"]) for beat in beats[-2:]]
    await asyncio.sleep(expires.timestamp() - now())
    world.start("evictor")
    [result, *_] = await world.until(lambda: world.records(world.results), 30, "its result")
    assert (result["eviction"], result["outcome"]) == (command["id"], "Expired")


@pytest.mark.parametrize("value", [JUNK, None])
@pytest.mark.parametrize("key", [b"Node//n1", b"Pod/shop/nobody", b"junk"])
def test_the_events_topic_is_repaired_within_30_seconds(key, value):
    async def tell(world):
        def objects():
            return {key: value for key, value in world.latest(world.events).items() if b"Heartbeat" not in key}

        await world.start_all()
        whole = objects()
        await world.log.write(world.events, [Message(key, value)])
        await world.until(lambda: objects() == whole, 30, "the repair")
        drift(world, WEB)
        await world.until(lambda: world.published() and world.is_fresh(), 30, "the processor to go on")

    simulate(tell)


@story(settle=0, limits=DEFAULT_LIMITS | {"window": 120, "perCluster": 1})
async def test_a_cap_counts_from_the_eviction_not_from_a_command_that_waited(world):
    world.roles["evictor"].stop()
    drift(world, WEB, LEDGER)
    await asyncio.sleep(90)
    world.start("evictor")
    await world.check(patient=True)
    first, second = world.cluster.evicted.values()
    assert 120 <= second - first < 125


async def pause_behind_a_frozen_processor(world):
    old = world.roles["processor"]
    drift(world, WEB)
    await world.until(lambda: old.frozen, 10, "a move to be decided")
    fleet = Fleet(world.log, world.settings, now)
    await fleet.set_pause(NAME, Pause(id="now", since=moment(now())))
    world.start("processor")
    return fleet


@story(settle=0)
async def test_a_processor_frozen_as_its_ownership_is_confirmed_orders_nothing_after_a_pause(world):
    old = world.roles["processor"]

    def freeze_at_the_announcement():
        if any(world.log.notes.values()):
            old.freeze()
        else:
            old.traps["confirm"] = freeze_at_the_announcement

    old.traps["confirm"] = freeze_at_the_announcement
    fleet = await pause_behind_a_frozen_processor(world)
    await asyncio.sleep(30)
    old.thaw()
    assert not await fleet.await_pause(NAME, 180, lambda _: None)
    assert not world.entries(world.evictions)


@pytest.mark.parametrize("successors", [1, 2])
def test_a_pause_waits_for_the_command_that_a_frozen_processor_was_about_to_write(successors):
    async def tell(world):
        await world.start_all()
        old = world.roles["processor"]
        old.snares["write evictions"] = old.freeze
        fleet = await pause_behind_a_frozen_processor(world)
        for _ in range(successors - 1):
            await asyncio.sleep(20)
            world.processes[-1].kill()
            world.start("processor")
        assert await fleet.await_pause(NAME, 60, lambda _: None) == [(NAME, "an earlier command has no result yet")]
        assert not await fleet.await_pause(NAME, 120, lambda _: None)
        old.thaw()
        await asyncio.sleep(30)
        assert [result["outcome"] for result in world.records(world.results)] == ["Expired"]

    simulate(tell, settle=0)


@story(settle=0)
async def test_a_pod_that_is_misplaced_only_by_the_labels_of_a_silent_watch_is_not_evicted(world):
    cluster = world.background
    hosts = set(workloads.running(cluster, SEARCH).values())
    others = sorted(set(workloads.NODES) - hosts)
    for node in others:
        cluster.label_node(node, {SEARCH.key: "no"})
    await asyncio.sleep(9.1)  # So that a watch has just begun.
    world.silenced |= world.cluster.api_server.watchers["Node"]
    for node in others:
        cluster.label_node(node, {SEARCH.key: "yes"})
    cluster.patch("Deployment", SEARCH.name, {"spec": {"replicas": 6}}, SEARCH.namespace)
    await world.until(world.published, 5, "the seeming violation")
    await world.check(patient=True)
    assert not world.cluster.evicted


@pytest.mark.parametrize(("processor_away_for", "evictor_away_for"), [(5, 0), (5, 150), (150, 0)])
def test_an_eviction_that_no_role_lived_to_see_counts_against_the_caps(processor_away_for, evictor_away_for):
    async def tell(world):
        await world.start_all()
        world.cluster.kubelets.stop_delay = 1
        world.roles["evictor"].traps["eviction"] = lambda: [world.roles[role].kill() for role in ROLES[1:]]
        drift(world, WEB, LEDGER)
        await world.until(lambda: world.cluster.evicted, 5, "an eviction")
        await asyncio.sleep(processor_away_for)
        world.start("processor")
        await asyncio.sleep(evictor_away_for)
        world.start("evictor")
        await world.check(patient=True)
        assert len(world.cluster.evicted) == 2

    simulate(tell, settle=0, limits=DEFAULT_LIMITS | {"window": 240, "perCluster": 1})
