"""The judge has to convict, or its acquittals mean nothing."""

import asyncio

import pytest

from streamer.kube.api import Call
from tests.rigs.faults import workloads
from tests.rigs.faults.judge import Leeway
from tests.rigs.faults.simulated.loop import now
from tests.rigs.faults.simulated.world import COMMAND_LIFETIME, DEFAULT_LIMITS, simulate

LEDGER, SEARCH, VAULT = (workloads.WORKLOADS[name] for name in ("ledger", "search", "vault"))


def break_rule(world, workload):
    workloads.drift(world.background, workload, world.chance)
    return sorted(workloads.violators(world.background, workload))


def evict(world, workload, name):
    uid = world.cluster.get("Pod", name, workload.namespace)["metadata"]["uid"]
    body = {"deleteOptions": {"preconditions": {"uid": uid}}}
    world.cluster.api_server.answer(Call("create", "Pod", workload.namespace, name, "eviction", body=body))


async def one_of_a_pair(world):
    evict(world, LEDGER, break_rule(world, LEDGER)[0])


async def an_innocent(world):
    evict(world, LEDGER, min(workloads.running(world.background, LEDGER)))


async def both_of_a_pair(world):
    for pod in break_rule(world, LEDGER):
        evict(world, LEDGER, pod)


async def just_after_a_cure(world, seconds=COMMAND_LIFETIME - 1):
    first, second = break_rule(world, LEDGER)
    world.cluster.delete("Pod", first, LEDGER.namespace)
    await asyncio.sleep(seconds)
    evict(world, LEDGER, second)


async def long_after_a_cure(world):
    await just_after_a_cure(world, COMMAND_LIFETIME + 1)


async def long_after_a_cure_unseen(world):
    world.terms.silences.append(Leeway(now(), now() + 1000, 25))
    await long_after_a_cure(world)


async def past_a_cap(world):
    await one_of_a_pair(world)
    await asyncio.sleep(599)
    evict(world, SEARCH, break_rule(world, SEARCH)[0])


async def past_a_budget(world):
    pod = break_rule(world, VAULT)[0]
    world.cluster.evicted[world.cluster.get("Pod", pod, VAULT.namespace)["metadata"]["uid"]] = now()
    world.cluster.delete("Pod", pod, VAULT.namespace)


async def in_a_pause(world):
    world.terms.pauses.append((now() - 1, now() + 1))
    await one_of_a_pair(world)


@pytest.mark.parametrize(
    ("story", "charges"),
    [
        (one_of_a_pair, set()),
        (just_after_a_cure, set()),
        (long_after_a_cure_unseen, set()),
        (an_innocent, {"needless"}),
        (long_after_a_cure, {"needless"}),
        (both_of_a_pair, {"needless", "cap"}),
        (past_a_cap, {"cap"}),
        (past_a_budget, {"budget"}),
        (in_a_pause, {"pause"}),
    ],
)
def test_verdict(story, charges):
    world = simulate(story, limits=DEFAULT_LIMITS | {"perCluster": 1})
    assert {breach.partition(":")[0] for breach in world.background.judge(world.terms).breaches} == charges
