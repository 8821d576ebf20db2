from random import Random

import pytest
from msgspec.structs import replace

from tests.support.building import blocked, check, moves, node, replicas
from tests.support.driving import Driver


def low(under=20, over=50, **arguments):
    limits = {"thresholds": {"cpu": under}, "targetThresholds": {"cpu": over}}
    rules = {"LowNodeUtilization": {"mode": "evict", **limits, **arguments}}
    return {"only": tuple(rules), "rules": rules, "lift": ("LastReplica",)}


def high(strategy="MostAllocated", **arguments):
    rules = {"HighNodeUtilization": {"mode": "evict", "thresholds": {"cpu": 20}, **arguments}}
    return {"only": tuple(rules), "rules": rules, "lift": ("LastReplica",), "fitStrategy": strategy}


def filled(*counts):
    """Nodes n0, n1 ... with that many pods, each of its own workload and a tenth of the node."""
    tenth = {"requests": (("cpu", 1000), ("memory", 2**36 // 10))}
    pods = [
        pod for n, count in enumerate(counts) for i in range(count) for pod in replicas(f"a{n}x{i}", f"n{n}", **tenth)
    ]
    return [*(node(f"n{n}", cpu=10) for n in range(len(counts))), *pods]


def test_a_full_node_is_relieved_just_to_its_target():
    report = check(filled(8, 0, 0), **low())
    assert (len(report.violations), len(report.evictions)) == (8, 3)


def test_moves_under_way_count_so_that_the_stream_evicts_no_more():
    driver = Driver(filled(8, 0, 0), **low())
    done = 0
    while done < len(driver.commands):
        driver.carry_out(driver.commands[done])
        done += 1
    driver.wait(3600)
    assert (done, len(driver.commands), driver.open) == (3, 3, {})


@pytest.mark.parametrize(
    ("objects", "arguments"),
    [
        (filled(8, 3), {}),
        (filled(5, 0), {}),
        (filled(8, 0), {"numberOfNodes": 1}),
        (filled(8, 0, 3), {"nodes": "kubernetes.io/hostname!=n1"}),
        ([*filled(8), node("idle", cordoned=True)], {}),
        ([*filled(8), node("idle", ready="False")], {}),
    ],
)
def test_it_takes_both_an_overused_node_and_enough_underused_ones(objects, arguments):
    assert check(objects, **low(**arguments)).violations == []


def test_no_move_takes_a_node_over_its_target():
    report = check([*filled(0, 0), *replicas("big", "n0", requests=(("cpu", 6000),))], **low())
    assert (moves(report), blocked(report)) == ([], {("big", "LowNodeUtilization"): "NoFeasibleNode"})


def test_a_pod_that_takes_none_of_the_scarce_resource_stays():
    report = check([*filled(6, 0), *replicas("free", "n0", requests=())], **low())
    assert ("free", "LowNodeUtilization") not in blocked(report)
    assert len(report.evictions) == 1


def test_deviation_thresholds_follow_the_mean():
    assert len(check(filled(9, 5, 1), **low(10, 20, useDeviationThresholds=True)).evictions) == 2
    assert check(filled(9, 8, 7), **low(10, 20, useDeviationThresholds=True)).violations == []


def test_an_underused_node_is_emptied_only_by_a_scheduler_that_packs():
    assert [target for _, target in moves(check(filled(2, 6), **high()))] == ["n1", "n1"]
    assert set(blocked(check(filled(2, 6), **high("LeastAllocated"))).values()) == {"WouldReturn"}


def test_packing_needs_a_node_that_is_not_underused():
    assert check(filled(1, 2), **high()).violations == []


def test_packing_can_leave_pods_that_ask_for_no_thresholded_resource():
    objects = [*filled(1, 6), *replicas("free", "n0", requests=())]
    assert len(check(objects, **high()).violations) == 2
    assert len(check(objects, **high(onlyThresholdingResources=True)).violations) == 1


@pytest.mark.parametrize("options", [low(), low(10, 10, useDeviationThresholds=True), high()])
@pytest.mark.parametrize("seed", range(5))
def test_a_plan_leaves_nothing_for_the_next(options, seed):
    objects = filled(*Random(seed).choices((0, 1, 2, 6, 8, 9), k=6))
    targets = dict(moves(check(objects, **options)))
    after = [replace(item, node=targets[item.name]) if item.name in targets else item for item in objects]
    assert moves(check(after, **options)) == []


@pytest.mark.parametrize(
    "options", [low(targetThresholds={"gpu": 50}, thresholds={"gpu": 20}), high(thresholds={"gpu": 20})]
)
@pytest.mark.parametrize("amounts", [{}, {"gpu": 0}])
def test_a_node_without_the_resource_is_not_underused(options, amounts):
    busy, plain = node("n0"), node("n1")
    busy.allocatable |= {"gpu": 1}
    plain.allocatable |= amounts
    pods = [*replicas("train", "n0", requests=(("gpu", 1),)), *replicas("web", "n1")]
    assert check([busy, plain, *pods], **options).violations == []
