import pytest

from tests.rules.scenarios import repair, two_zones, violating
from tests.support.building import node, spread
from tests.support.scenarios import RED


def test_one_pod_moves_to_another_zone_in_evict_mode_only():
    assert repair("SingleZone", two_zones("a1", "a2", spreads=(spread("web", hard=False),))) == [("web-0", "b1")]


@pytest.mark.parametrize(
    "objects",
    [
        pytest.param(two_zones("a1"), id="one replica"),
        pytest.param(two_zones("a1", "b1"), id="two zones"),
        pytest.param(two_zones("b1", "b1", node_selector=RED), id="no usable node elsewhere"),
        pytest.param([node("bare"), *two_zones("bare", "bare")], id="no zone"),
    ],
)
def test_it_takes_several_replicas_in_one_zone_and_another_zone_to_go_to(objects):
    assert violating("SingleZone", *objects) == []
