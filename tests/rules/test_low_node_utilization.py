import pytest

from tests.rules.scenarios import filled, low
from tests.support.building import blocked, check, moves, node, replicas
from tests.support.driving import Driver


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
