"""What holds for both LowNodeUtilization and HighNodeUtilization."""

from random import Random

import pytest
from msgspec.structs import replace

from tests.rules.scenarios import filled, high, low
from tests.support.building import check, moves, node, replicas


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
