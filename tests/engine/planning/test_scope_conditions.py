"""What a scope may ask of a pod besides the protections, and what the `evict` annotation lifts."""

import pytest

from streamer.model.objects import PersistentVolume, PersistentVolumeClaim
from streamer.model.pod import OPT_OUT_ANNOTATION, PREFER_NO_EVICTION
from streamer.model.records import moment
from tests.support.building import DRAIN, NOW, budget, check, node, replicas
from tests.support.driving import Driver

DRAINING = {"only": ("NodeTaints",), "evict": ("NodeTaints",)}


def drained(*others, pod=None, count=2, **spec):
    return [node("n1", taints=(DRAIN,)), node("n2"), *replicas("web", *["n1"] * count, pod=pod, **spec), *others]


def held_by(objects, *scopes, **scope):
    [violation] = check(objects, *scopes, **DRAINING, **scope).violations
    return violation.blocked_detail and violation.blocked_detail.partition(":")[0]


@pytest.mark.parametrize(
    ("setting", "holding", "passing"),
    [
        ("minReplicas", 3, 2),
        ("minPodAge", "100d", "1d"),
        ("priorityThreshold", 0, 1),
        ("requireBudget", True, False),
        ("sourceNodes", "kubernetes.io/hostname=n2", "kubernetes.io/hostname=n1"),
    ],
)
def test_each_condition_holds_by_its_own_name(setting, holding, passing):
    assert held_by(drained(), **{setting: holding}) == setting
    assert held_by(drained(), **{setting: passing}) is None


def test_a_budget_meets_the_requirement():
    assert held_by(drained(budget("web", 2)), requireBudget=True) is None


def test_a_young_pod_moves_when_it_is_old_enough():
    driver = Driver(drained(pod={"created": moment(NOW)}), minPodAge="1m", **DRAINING)
    driver.wait(59)
    assert (driver.blocked(), driver.commands) == ("Protected", [])
    driver.wait(1)
    assert len(driver.commands) == 1


def test_one_of_the_target_nodes_must_take_the_replacement():
    assert held_by(drained(), targetNodes="kubernetes.io/hostname=n2") is None
    assert "among the `targetNodes`" in held_by(drained(), targetNodes="kubernetes.io/hostname=n9")


@pytest.mark.parametrize(("storage_class", "held"), [("local", True), ("network", False), (None, True)])
def test_only_listed_or_unknown_storage_classes_are_protected(storage_class, held):
    claim = PersistentVolumeClaim(name="data", namespace="shop", volume="v", bound=True, storage_class=storage_class)
    objects = drained(claim, PersistentVolume(name="v", multi_node=True), pod={"claims": ("data",)})
    assert held_by(objects, protectedStorageClasses=["local"]) == ("PersistentVolume" if held else None)


@pytest.mark.parametrize(
    ("objects", "held"),
    [
        (drained(volunteers=True, host_path=True, priority=5), None),
        (drained(volunteers=True, pod={"opt_out": PREFER_NO_EVICTION}), None),
        (drained(volunteers=True, pod={"opt_out": OPT_OUT_ANNOTATION}), "OptOut"),
        (drained(volunteers=True, count=1), "LastReplica"),
        (drained(host_path=True), "LocalStorage"),
    ],
)
def test_the_evict_annotation_lifts_what_concerns_the_pod_itself(objects, held):
    assert held_by(objects, honorEvictAnnotation=True, priorityThreshold=5) == held


def test_the_evict_annotation_means_nothing_unless_it_is_honored():
    assert held_by(drained(volunteers=True, host_path=True)) == "LocalStorage"


@pytest.mark.parametrize(
    ("phase", "setting", "evictions"), [("Failed", True, 1), ("Failed", False, 0), ("Running", True, 0)]
)
def test_only_failed_bare_pods_are_given_up(phase, setting, evictions):
    objects = [node("n1"), *replicas("bare", "n1", pod={"owner": None, "phase": phase})]
    report = check(objects, only=("PodLifetime",), evict=("PodLifetime",), evictFailedBarePods=setting)
    assert (len(report.violations), len(report.evictions)) == (1, evictions)


@pytest.mark.parametrize(("rule", "held"), [("NodeTaints", None), ("Duplicates", "LocalStorage")])
def test_a_scope_can_be_for_one_rules_evictions(rule, held):
    scope = {"match": {"rules": [rule]}, "protections": {"LocalStorage": False}}
    assert held_by(drained(host_path=True), scope) == held
