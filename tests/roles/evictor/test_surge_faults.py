"""Surges on a scripted API server, for timings that the real controllers can't be made to show."""

import asyncio
import json

import msgspec
import pytest

from streamer.kafka.log import Message
from streamer.kafka.topics import Topic
from streamer.kube.api import KubeError
from streamer.model.records import moment
from tests.roles.evictor.test_faults import World
from tests.support.evictor_commands import COMMANDS, command
from tests.support.scripted_api import ScriptedApi, clock
from tests.support.surges import RELEASED

pytestmark = pytest.mark.looptime

HASH = "pod-template-hash"
REPLICA_SET = {"kind": "ReplicaSet", "name": "web-5d9f", "uid": "web-5d9f"}
BINDING = {"kind": "ClusterRoleBinding", "name": "streamer-surge", "uid": "streamer-surge"}


class PatchableApi(ScriptedApi):
    def _patch(self, call):
        pod = self._get(call)
        for key, new in msgspec.to_builtins(call.body)["metadata"].items():
            if isinstance(new, dict):
                new = {name: value for name, value in (pod["metadata"].get(key, {}) | new).items() if value is not None}
            pod["metadata"][key] = new
        return pod


class SurgeWorld(World):
    """A Deployment of one pod, with no controllers."""

    def __init__(self):
        super().__init__()
        self.api = api = PatchableApi()
        api.put("ClusterRoleBinding", "streamer-surge")
        self.deployment = api.put("Deployment", "web", "shop", spec={"template": "v1"})
        owner = {"kind": "Deployment", "name": "web", "uid": "web", "controller": True}
        api.put("ReplicaSet", "web-5d9f", "shop", ownerReferences=[owner])
        owners = [REPLICA_SET | {"controller": True}]
        self.pod = api.put("Pod", "old", "shop", spec={"nodeName": "a"}, labels={HASH: "5d9f"}, ownerReferences=owners)
        self.metadata = self.pod["metadata"]

    def annotate(self, eviction, lifetime=120):
        expires = moment(clock() + lifetime).isoformat()
        release = {"eviction": eviction, "owner": REPLICA_SET, "expires": expires, "deployment": "web"}
        self.metadata["annotations"] = {"streamer.io/release": json.dumps(release)}
        self.metadata["labels"][RELEASED] = "5d9f"

    async def surge(self, id, **fields):
        order = command(self.pod, now=moment(clock()), id=id, method="surge", **fields)
        await self.log.ensure(Topic(COMMANDS, compacted=False))
        await self.log.write(COMMANDS, [Message(b"pod", json.dumps(order).encode())])


async def test_a_command_gets_its_result_while_the_give_back_waits_for_the_deployment_controller():
    world = SurgeWorld()
    async with world.evictor(surge=True):
        await world.surge("first", lifetime=30)
        await asyncio.sleep(5)
        world.deployment["spec"]["template"] = "v2"
        world.deployment["metadata"]["generation"] = 2  # No controller observes it.
        assert await world.results_after(40) == {"first": "Outdated"}


async def test_an_interrupted_command_gets_its_result_though_the_next_one_releases_the_pod_again():
    world = SurgeWorld()
    world.annotate("first")  # The last evictor gave the pod back, and stopped before it had removed the metadata.
    await world.surge("first")
    await world.surge("second", lifetime=30)

    async def slow_list(call):
        if call.query.get("labelSelector") == RELEASED:
            await asyncio.sleep(2)

    world.api.before = slow_list
    async with world.evictor(surge=True):
        assert await world.results_after(60) == {"first": "GivenBack", "second": "Expired"}


async def test_a_pod_that_waits_for_a_budget_is_given_back_if_somebody_removes_its_label():
    world = SurgeWorld()
    async with world.evictor(surge=True):
        await world.surge("first")
        await asyncio.sleep(5)
        world.metadata |= {"labels": {}, "ownerReferences": [BINDING]}
        assert await world.results_after(60) == {"first": "GivenBack"}
    assert world.metadata["labels"] == {HASH: "5d9f"}
    assert [owner["kind"] for owner in world.metadata["ownerReferences"]] == ["ReplicaSet"]


@pytest.mark.parametrize("fault", ["a dry run finds an overdue pod", "the list fails"])
async def test_the_list_of_released_pods_slows_down_whatever_it_gives(fault):
    async def fail(call):
        if call.verb == "list":
            raise KubeError("no answer")

    world = SurgeWorld()
    world.annotate("first", lifetime=-1)
    world.metadata["ownerReferences"] = [BINDING | {"controller": True}]
    world.api.before = fail if fault == "the list fails" else None
    async with world.evictor(execute=False):
        await asyncio.sleep(150)
    assert 10 <= world.api.count("list", "Pod") <= 15
