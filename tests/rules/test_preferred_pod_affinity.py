from streamer.model.labels import ZONE
from tests.rules.scenarios import message, repair, two_zones, violating
from tests.support.building import term


def test_the_pod_moves_beside_the_preferred_pod_in_evict_mode_only():
    objects = two_zones("a1", "b1", preferred_pods=(term("db", ZONE, weight=50),))
    assert repair("PreferredPodAffinity", objects) == [("web-0", "b1")]
    assert f"would prefer to share a {ZONE} with pods that match app=db" in message("PreferredPodAffinity", *objects)


def test_a_preference_that_no_node_meets_is_no_violation():
    assert violating("PreferredPodAffinity", *two_zones("a1", preferred_pods=(term("gone", weight=50),))) == []
