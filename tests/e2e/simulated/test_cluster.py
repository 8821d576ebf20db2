"""What the fake controllers do where a surge depends on it. Each expectation is from the real controller's source."""

import asyncio
import random

import pytest

from tests.rigs.faults.simulated.cluster import Delays, FakeCluster
from tests.rigs.faults.simulated.cluster.replica_sets import DELETION_COST
from tests.rigs.faults.simulated.cluster.store import controller_of, key_of, reference_to
from tests.rigs.faults.simulated.loop import Loop
from tests.support.stack import manifests
from tests.support.stack.start_ups import NEVER_READY

BINDING = manifests.manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "stand-in")


def on_a_cluster(tell):
    def test():
        async def run():
            cluster = FakeCluster(random.Random(0), Delays(controllers=0.05, start=1, stop=1))
            cluster.create(manifests.node("a"))
            await tell(cluster)

        with asyncio.Runner(loop_factory=Loop) as runner:
            runner.run(run())

    return test


async def pods_at_rest(cluster):
    await asyncio.sleep(20)
    return {key_of(pod)[1]: pod for pod in cluster.list("Pod")}


async def hand_over(cluster, pod):
    owners = [controller_of(pod) | {"controller": False}, reference_to(cluster.create(BINDING))]
    cluster.patch("Pod", key_of(pod)[1], {"metadata": {"ownerReferences": owners}})
    return await pods_at_rest(cluster)


def roll_out(cluster, kind, version):
    annotations = {NEVER_READY: "true", "version": version}
    cluster.patch(kind, "web", {"spec": {"template": {"metadata": {"annotations": annotations}}}})


@on_a_cluster
async def test_a_pod_whose_controller_is_deleted_is_adopted_and_the_cheapest_pod_goes(cluster):
    cluster.create(manifests.deployment("web", 1))
    [(name, pod)] = (await pods_at_rest(cluster)).items()
    [replacement] = (await hand_over(cluster, pod)).keys() - {name}
    cluster.patch("Pod", name, {"metadata": {"annotations": {DELETION_COST: "-1"}}})
    cluster.delete("ClusterRoleBinding", "stand-in")
    assert list(await pods_at_rest(cluster)) == [replacement]


@on_a_cluster
async def test_a_pod_is_collected_only_when_its_last_owner_is_gone(cluster):
    cluster.create(manifests.deployment("web", 1))
    [(name, pod)] = (await pods_at_rest(cluster)).items()
    await hand_over(cluster, pod)
    cluster.delete("Deployment", "web")
    assert list(await pods_at_rest(cluster)) == [name]
    cluster.delete("ClusterRoleBinding", "stand-in")
    assert not await pods_at_rest(cluster)


@pytest.mark.parametrize(("limit", "allowed"), [({"maxUnavailable": 1}, 0), ({"minAvailable": 1}, 2)])
def test_a_budget_that_needs_the_scale_closes_for_a_controller_without_one(limit, allowed):
    async def tell(cluster):
        cluster.create(manifests.deployment("web", 2))
        cluster.create(manifests.disruption_budget("web", **limit))
        pod, _ = (await pods_at_rest(cluster)).values()
        await hand_over(cluster, pod)
        assert cluster.get("PodDisruptionBudget", "web")["status"]["disruptionsAllowed"] == allowed

    on_a_cluster(tell)()


@on_a_cluster
async def test_bad_rollouts_keep_the_available_pod_and_clean_up_the_unhealthy_one(cluster):
    cluster.create(manifests.deployment("web", 1))
    await pods_at_rest(cluster)
    for version in "12":
        roll_out(cluster, "Deployment", version)
        pods = (await pods_at_rest(cluster)).values()
        assert [pod["metadata"]["annotations"].get("version") for pod in pods] == [None, version]


@on_a_cluster
async def test_an_ordered_stateful_set_makes_no_pod_while_an_earlier_one_is_unready(cluster):
    made = manifests.stateful_set("web", 3, annotations={NEVER_READY: "true"})
    cluster.create(made | {"spec": made["spec"] | {"podManagementPolicy": "OrderedReady"}})
    assert list(await pods_at_rest(cluster)) == ["web-0"]


@on_a_cluster
async def test_a_lost_nodes_pod_is_replaced_but_goes_only_when_the_node_is_back(cluster):
    cluster.create(manifests.deployment("web", 1))
    [name] = await pods_at_rest(cluster)
    cluster.create(manifests.node("b"))
    cluster.stop_node("a")
    await asyncio.sleep(400)
    assert [manifests.is_ready(pod) for pod in cluster.list("Pod")] == [False, True]
    cluster.resume_node("a")
    assert name not in await pods_at_rest(cluster)
