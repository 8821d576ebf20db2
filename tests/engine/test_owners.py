"""What a pod's workload and namespace say about moving it."""

import pytest
from msgspec.structs import replace

from streamer.model.objects import Deployment, Namespace, ReplicaSet, StatefulSet
from streamer.model.pod import PREFER_NO_EVICTION, Owner
from tests.support.building import DRAIN, check, moves, node, replicas
from tests.support.outcomes import DRAINING, detail, held, slim

NODES = [node("n1", taints=(DRAIN,)), node("n2")]
OPT_OUT = "streamer.io/do-not-evict"


@pytest.mark.parametrize(
    ("deployment", "why"),
    [
        (slim("Deployment", "web", spec={"strategy": {"type": "Recreate"}}), "the strategy Recreate"),
        (slim("Deployment", "web", spec={"strategy": {"rollingUpdate": {"maxSurge": 0}}}), "maxSurge 0"),
        (slim("Deployment", "web", spec={"strategy": {"rollingUpdate": {"maxSurge": "0%"}}}), "maxSurge 0"),
        (Deployment(namespace="shop", name="web"), "upgrade the informer"),
    ],
)
def test_a_deployment_that_allows_no_extra_pod_is_not_surged(deployment, why):
    objects = [*NODES, deployment, *replicas("web", "n1")]
    assert why in detail(check(objects, surge=True, **DRAINING))
    assert "--surge" not in detail(check(objects, **DRAINING))
    [plain] = check(objects, surge=True, lift=("LastReplica",), **DRAINING).evictions
    assert plain.method == "evict"


@pytest.mark.parametrize("strategy", [{}, {"rollingUpdate": {"maxSurge": "1%"}}, {"rollingUpdate": {"maxSurge": 1}}])
def test_a_rolling_update_is_surged(strategy):
    objects = [*NODES, slim("Deployment", "web", spec={"strategy": strategy}), *replicas("web", "n1")]
    assert [eviction.method for eviction in check(objects, surge=True, **DRAINING).evictions] == ["surge"]


def slow_starters(available, count=2):
    spec, status = {"replicas": count, "minReadySeconds": 60}, {"replicas": count, "availableReplicas": available}
    return [*NODES, slim("ReplicaSet", "web-r1", spec=spec, status=status), *replicas("web", *["n1"] * count)]


def test_a_pod_that_is_ready_but_not_yet_available_is_not_counted_on():
    assert "no Available pod to spare" in detail(check(slow_starters(1), **DRAINING))
    assert "no Available pod to spare" in detail(check(slow_starters(0), **DRAINING, lift=("WorkloadDegraded",)))
    assert "minReadySeconds" in detail(check(slow_starters(2, count=3), **DRAINING))


def test_a_plan_is_not_held_by_its_own_replacements():
    assert len(check(slow_starters(3, count=3), **DRAINING).evictions) == 3


def test_the_available_count_is_carried_only_with_min_ready_seconds():
    assert slim("ReplicaSet", "web", status={"replicas": 1, "availableReplicas": 1}).available is None


@pytest.mark.parametrize(("kind", "name"), [("Deployment", "web"), ("ReplicaSet", "web-r1"), ("Namespace", "shop")])
def test_a_workload_or_namespace_can_opt_out(kind, name):
    def cluster(value):
        return [*NODES, slim(kind, name, {OPT_OUT: value}, spec={"replicas": 2}), *replicas("web", "n1", "n2")]

    assert f"OptOut: {kind}/{name} has the annotation {OPT_OUT}" in detail(check(cluster("true"), **DRAINING))
    assert moves(check(cluster("false"), **DRAINING)) == [("web-0", "n2")]


def test_removing_a_deployments_annotation_ends_its_opt_out_though_its_replica_set_keeps_the_copy():
    owners = [
        slim("Deployment", "web", spec={"replicas": 2}),
        slim("ReplicaSet", "web-r1", {OPT_OUT: "true"}, spec={"replicas": 2}),
    ]
    assert moves(check([*NODES, *owners, *replicas("web", "n1", "n2")], **DRAINING)) == [("web-0", "n2")]


@pytest.mark.parametrize(
    "owner",
    [Namespace(name="shop", opt_out=True), ReplicaSet(namespace="shop", name="web-r1", replicas=2, opt_out=True)],
)
def test_a_pods_evict_annotation_does_not_lift_the_opt_out_of_its_owner(owner):
    web = replicas("web", "n1", "n2", volunteers=True, pod={"opt_out": PREFER_NO_EVICTION})
    assert "OptOut" in detail(check([*NODES, owner, *web], honorEvictAnnotation=True, **DRAINING))


UNGUARDED = DRAINING | {"lift": ("LastReplica", "WorkloadDegraded", "RollingOut")}


def stateful_set(status=None, **spec):
    return slim("StatefulSet", "db", spec={"replicas": 3} | spec, status=status or {})


def members(*nodes, first=0, **changes):
    """The pods of the StatefulSet db. `db1={...}` changes fields of db-1, and `db1=None` leaves it out."""
    own = {"owner": Owner("StatefulSet", "db"), "labels": {"app": "db", "controller-revision-hash": "a"}}
    pods = [(pod, changes.get(pod.name.replace("-", ""), {})) for pod in replicas("db", *nodes, first=first, pod=own)]
    return [replace(pod, **fields) for pod, fields in pods if fields is not None]


@pytest.mark.parametrize(
    ("lower", "why"),
    [
        ({"ready": False}, "db-1 is not Ready"),
        ({"node": None, "phase": "Pending", "ready": False}, "db-1 is not Ready"),
        ({"phase": "Failed", "ready": False}, "db-1 is not Ready"),
        ({"terminating": True}, "db-1 is terminating"),
        (None, "db-1 is missing"),
    ],
)
def test_an_ordered_stateful_set_replaces_no_pod_above_one_that_it_waits_for(lower, why):
    pods = [*NODES, *members("n2", "n2", "n1", db1=lower)]
    assert why in detail(check([*pods, stateful_set()], **UNGUARDED))
    assert why in detail(check(pods, **UNGUARDED))
    older = StatefulSet(namespace="shop", name="db", replicas=3)
    assert "upgrade the informer" in detail(check([*pods, older], **UNGUARDED))
    assert moves(check([*pods, stateful_set(podManagementPolicy="Parallel")], **UNGUARDED)) == [("db-2", "n2")]
    below = [*NODES, *members("n1", "n2", "n2", db1=lower), stateful_set()]
    assert moves(check(below, **UNGUARDED)) == [("db-0", "n2")]


def test_an_ordered_stateful_set_waits_for_pods_to_be_available():
    def cluster(available):
        owner = stateful_set({"replicas": 3, "availableReplicas": available}, minReadySeconds=30)
        return [*NODES, owner, *members("n2", "n1", "n1")]

    assert "minReadySeconds" in detail(check(cluster(2), **UNGUARDED))
    assert len(check(cluster(3), **UNGUARDED).evictions) == 2


def test_a_stateful_set_replaces_only_the_ordinals_that_it_wants():
    assert "outside" in detail(check([*NODES, stateful_set(), *members("n2", "n2", "n2", "n1")], **UNGUARDED))
    shifted = [*NODES, stateful_set(ordinals={"start": 5})]
    assert moves(check([*shifted, *members("n2", "n2", "n1", first=5)], **UNGUARDED)) == [("db-7", "n2")]
    assert "outside" in detail(check([*shifted, *members("n1", "n2", "n2", "n2", first=4)], **UNGUARDED))


@pytest.mark.parametrize(
    ("strategy", "current", "moved"),
    [
        ({"type": "OnDelete"}, "a", False),
        ({"type": "OnDelete"}, "b", False),
        ({"rollingUpdate": {"partition": 1}}, "a", False),
        ({"rollingUpdate": {"partition": 2}}, "a", True),
        ({"rollingUpdate": {"partition": 2}}, "b", False),
    ],
)
def test_a_move_never_changes_the_revision_of_a_stateful_pod(strategy, current, moved):
    owner = stateful_set({"currentRevision": current, "updateRevision": "b"}, updateStrategy=strategy)
    report = check([*NODES, owner, *members("n2", "n1", "n2")], **UNGUARDED)
    assert moves(report) == [("db-1", "n2")] if moved else "another revision" in detail(report)


FAILING = {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}
GATED = {"template": {"spec": {"schedulingGates": [{"name": "quota"}]}}}


@pytest.mark.parametrize(
    ("owner", "why"),
    [
        (slim("ReplicaSet", "web-r1", spec={"replicas": 1}), "has 2 pods and wants 1"),
        (slim("ReplicaSet", "web-r1", spec={"replicas": 2}, status=FAILING), "ReplicaFailure"),
        (slim("ReplicaSet", "web-r1", spec={"replicas": 2} | GATED), "scheduling gates"),
        (Deployment(namespace="shop", name="web", replicas=2, deleting=True), "being deleted"),
    ],
)
def test_no_setting_moves_a_pod_that_would_not_be_replaced(owner, why):
    assert why in held(check([*NODES, owner, *replicas("web", "n1", "n2")], **UNGUARDED)).blocked_detail


def test_a_released_pod_is_no_surplus():
    web = [*replicas("web", "n1", "n2"), *replicas("web", "n2", first=2, pod={"released": True})]
    assert moves(check([*NODES, slim("ReplicaSet", "web-r1", spec={"replicas": 2}), *web], **DRAINING))
