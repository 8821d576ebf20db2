"""Roles of the first release work beside today's, as they must while a fleet is upgraded."""

import uuid

import pytest

from tests.rigs.faults.rbac import NAMESPACE, grant, kubeconfig_of
from tests.support.stack import builds, manifests, wait_until

POOL = {"pool": "web"}
PATIENCE = 120


@pytest.fixture
def start_roles(broker, cluster, streamer):
    """Each role has the rights that its own release ships. Two workloads run on `a`, which then leaves their pool."""

    def start(*, older):
        first = builds.of_commit(builds.FIRST_RELEASE)
        in_cluster = first if "evictor" in older else builds.THIS_BUILD
        cluster.create_all(manifests.node("a", labels=POOL), manifests.namespace(NAMESPACE))
        cluster.create_all(*(manifests.deployment(*size, nodeSelector=POOL) for size in [("web", 2), ("single", 1)]))
        grant(cluster, in_cluster)
        placed = cluster.wait_ready("web", 2) | cluster.wait_ready("single", 1)
        cluster.create_all(*(manifests.node(name, labels=POOL) for name in "bc"))
        cluster.label_node("a", {"pool": None})
        cluster.kubelet.stop_delay = 0

        env = {"STREAMER_TIMINGS_HEARTBEAT": "1s", "STREAMER_KAFKA_GROUP": uuid.uuid4().hex}
        flags = ["--cluster", "mixed", "--brokers", broker.brokers, "--settle", "0", "--surge"]
        for role, own in {"informer": [], "evictor": ["--execute"], "processor": []}.items():
            access = [] if role == "processor" else ["--kubeconfig", kubeconfig_of(cluster, role)]
            streamer.start(role, *flags, *own, *access, env=env, build=first if role in older else None)
        return placed

    return start


def await_repair(cluster, app, count):
    wait_until(lambda: "a" not in cluster.placement(app).values(), PATIENCE, f"{app} to leave its node")
    cluster.wait_ready(app, count)


def test_an_older_informer_and_evictor_repair_but_do_not_surge(start_roles, broker, cluster):
    placed = start_roles(older=["informer", "evictor"])

    def is_held_for_the_informer(record):
        violation = record.json or {}
        detail = violation.get("blockedDetail") or ""
        return violation.get("workload") == "Deployment/single" and "informer is too old" in detail

    await_repair(cluster, "web", 2)
    broker.wait_for("streamer.violations", is_held_for_the_informer, PATIENCE)
    assert sorted(cluster.evictions()) == sorted(f"default/{pod}" for pod in placed if pod.startswith("web"))
    assert cluster.wait_ready("single", 1).items() <= placed.items()
    assert {record.json["workload"] for record in broker.read("streamer.evictions.mixed")} == {"Deployment/web"}


def test_an_older_processor_repairs_and_surges(start_roles, cluster):
    placed = start_roles(older=["processor"])

    await_repair(cluster, "web", 2)
    await_repair(cluster, "single", 1)
    assert sorted(cluster.evictions()) == sorted(f"default/{pod}" for pod in placed)
