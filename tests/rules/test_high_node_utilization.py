from tests.rules.scenarios import filled, high
from tests.support.building import blocked, check, moves, replicas


def test_an_underused_node_is_emptied_only_by_a_scheduler_that_packs():
    assert [target for _, target in moves(check(filled(2, 6), **high()))] == ["n1", "n1"]
    assert set(blocked(check(filled(2, 6), **high("LeastAllocated"))).values()) == {"WouldReturn"}


def test_packing_needs_a_node_that_is_not_underused():
    assert check(filled(1, 2), **high()).violations == []


def test_packing_can_leave_pods_that_ask_for_no_thresholded_resource():
    objects = [*filled(1, 6), *replicas("free", "n0", requests=())]
    assert len(check(objects, **high()).violations) == 2
    assert len(check(objects, **high(onlyThresholdingResources=True)).violations) == 1
