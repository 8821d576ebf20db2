"""What a pod's workload and namespace say about moving it."""

import msgspec
import pytest

from streamer.kube.slimming import Slimmer
from streamer.model.objects import Deployment, Namespace, ReplicaSet
from streamer.model.pod import PREFER_NO_EVICTION
from tests import api_objects as api
from tests.engine.building import DRAIN, check, moves, node, replicas

DRAINING = {"only": ("NodeTaints",), "evict": ("NodeTaints",)}
NODES = [node("n1", taints=(DRAIN,)), node("n2")]
OPT_OUT = "streamer.io/do-not-evict"


def slim(kind, name, annotations=None, **parts):
    metadata = {"annotations": annotations or {}} | ({} if kind == "Namespace" else {"namespace": "shop"})
    return Slimmer().slim(kind, msgspec.json.encode(api.api_object(kind, name, metadata, **parts)))


def detail(report):
    assert not report.evictions
    [violation] = report.violations
    return violation.blocked_detail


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
    assert not check(objects, surge=True, **DRAINING).evictions
    assert "--surge" not in detail(check(objects, **DRAINING))
    assert moves(check([*objects, *replicas("web", "n2", first=1)], surge=True, **DRAINING, lift=("LastReplica",)))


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


@pytest.mark.parametrize(
    "owner",
    [Namespace(name="shop", opt_out=True), ReplicaSet(namespace="shop", name="web-r1", replicas=2, opt_out=True)],
)
def test_a_pods_evict_annotation_does_not_lift_the_opt_out_of_its_owner(owner):
    web = replicas("web", "n1", "n2", volunteers=True, pod={"opt_out": PREFER_NO_EVICTION})
    assert "OptOut" in detail(check([*NODES, owner, *web], honorEvictAnnotation=True, **DRAINING))
