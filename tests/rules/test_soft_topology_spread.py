from tests.rules.scenarios import repair, two_zones
from tests.support.building import check, node, replicas, spread


def test_a_soft_spread_is_not_held_to_a_zone_that_is_unusable():
    nodes = [node("a", "a"), node("b", "b"), node("c", "c", cordoned=True)]
    web = replicas("web", *"aaaa", spreads=(spread("web", hard=False),))
    assert len(check([*nodes, *web], only=("SoftTopologySpread",), evict=("SoftTopologySpread",)).evictions) == 2


def test_the_fuller_zone_gives_a_pod_in_evict_mode_only():
    objects = two_zones("a1", "a1", "a2", "b1", spreads=(spread("web", hard=False),))
    assert repair("SoftTopologySpread", objects) == [("web-0", "b1")]
