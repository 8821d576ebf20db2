"""A pod is not moved unless its controller would replace it."""

import pytest
from msgspec.structs import replace

from streamer.model.objects import Deployment, StatefulSet
from streamer.model.pod import Owner
from tests.support.building import check, moves, replicas
from tests.support.outcomes import DRAINING, detail, held, slim
from tests.support.scenarios import TAINTED_AND_FREE

UNGUARDED = DRAINING | {"lift": ("LastReplica", "WorkloadDegraded", "RollingOut")}


def stateful_set(status=None, **spec):
    return slim("StatefulSet", "db", spec={"replicas": 3} | spec, status=status or {})


def members(*nodes, first=0, **changes):
    """The pods of the StatefulSet db. `db1={...}` changes fields of db-1, and `db1=None` leaves it out."""
    own = {"owner": Owner("StatefulSet", "db"), "labels": {"app": "db", "controller-revision-hash": "a"}}
    pods = [(pod, changes.get(pod.name.replace("-", ""), {})) for pod in replicas("db", *nodes, first=first, pod=own)]
    return [replace(pod, **fields) for pod, fields in pods if fields is not None]


FAILING = {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}
GATED = {"template": {"spec": {"schedulingGates": [{"name": "quota"}]}}}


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
    pods = [*TAINTED_AND_FREE, *members("n2", "n2", "n1", db1=lower)]
    assert why in detail(check([*pods, stateful_set()], **UNGUARDED))
    assert why in detail(check(pods, **UNGUARDED))
    older = StatefulSet(namespace="shop", name="db", replicas=3)
    assert "upgrade the informer" in detail(check([*pods, older], **UNGUARDED))
    assert moves(check([*pods, stateful_set(podManagementPolicy="Parallel")], **UNGUARDED)) == [("db-2", "n2")]
    below = [*TAINTED_AND_FREE, *members("n1", "n2", "n2", db1=lower), stateful_set()]
    assert moves(check(below, **UNGUARDED)) == [("db-0", "n2")]


def test_an_ordered_stateful_set_waits_for_pods_to_be_available():
    def cluster(available):
        owner = stateful_set({"replicas": 3, "availableReplicas": available}, minReadySeconds=30)
        return [*TAINTED_AND_FREE, owner, *members("n2", "n1", "n1")]

    assert "minReadySeconds" in detail(check(cluster(2), **UNGUARDED))
    assert len(check(cluster(3), **UNGUARDED).evictions) == 2


def test_a_stateful_set_replaces_only_the_ordinals_that_it_wants():
    assert "outside" in detail(
        check([*TAINTED_AND_FREE, stateful_set(), *members("n2", "n2", "n2", "n1")], **UNGUARDED)
    )
    shifted = [*TAINTED_AND_FREE, stateful_set(ordinals={"start": 5})]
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
    report = check([*TAINTED_AND_FREE, owner, *members("n2", "n1", "n2")], **UNGUARDED)
    assert moves(report) == [("db-1", "n2")] if moved else "another revision" in detail(report)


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
    assert why in held(check([*TAINTED_AND_FREE, owner, *replicas("web", "n1", "n2")], **UNGUARDED)).blocked_detail


def test_a_released_pod_is_no_surplus():
    web = [*replicas("web", "n1", "n2"), *replicas("web", "n2", first=2, pod={"released": True})]
    assert moves(check([*TAINTED_AND_FREE, slim("ReplicaSet", "web-r1", spec={"replicas": 2}), *web], **DRAINING))
