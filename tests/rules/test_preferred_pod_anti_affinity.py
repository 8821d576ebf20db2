from tests.rules.scenarios import message, repair, two_zones, violating
from tests.support.building import term

APART = {"preferred_pods": (term("web", weight=-50),)}


def test_one_of_two_pods_moves_apart_in_evict_mode_only():
    objects = two_zones("a1", "a1", "b1", **APART)
    assert repair("PreferredPodAntiAffinity", objects) == [("web-0", "a2")]
    assert "2 pods on a1 would prefer not to share" in message("PreferredPodAntiAffinity", *objects)


def test_pods_may_share_a_node_where_every_node_has_one():
    assert violating("PreferredPodAntiAffinity", *two_zones("a1", "a1", "a2", "b1", **APART)) == []
