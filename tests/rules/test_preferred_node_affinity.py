import pytest

from streamer.model.pod import NodeTerm
from tests.rules.scenarios import repair, two_zones, violating
from tests.support.building import node, replicas, select
from tests.support.scenarios import LIKES_RED, RED


def test_the_pod_moves_to_the_preferred_node_in_evict_mode_only():
    assert repair("PreferredNodeAffinity", two_zones("a1", "b1", preferred_nodes=LIKES_RED)) == [("web-0", "b1")]


@pytest.mark.parametrize(("red", "blue", "pods"), [(10, 20, ["web-0"]), (20, 10, []), (10, 10, [])])
def test_only_a_node_with_more_weight_is_better(red, blue, pods):
    nodes = [node(pool, labels={"pool": pool}) for pool in ("red", "blue")]
    terms = NodeTerm(RED, weight=red), NodeTerm(select(pool="blue"), weight=blue)
    assert violating("PreferredNodeAffinity", *nodes, *replicas("web", "red", preferred_nodes=terms)) == pods
