import pytest

from streamer.model.pod import NodeTerm
from tests.rules.scenarios import message, violating
from tests.support.building import check, moves, node, replicas, select
from tests.support.scenarios import HARD, LIKES_RED, RED

NODES = [node("grey"), node("red", labels={"pool": "red"}), node("blue", labels={"pool": "blue"})]


@pytest.mark.parametrize(
    ("spec", "pods"),
    [
        ({}, []),
        ({"node_selector": RED}, ["web-0", "web-2"]),
        ({"node_affinity": (NodeTerm(RED), NodeTerm(select(pool="blue")))}, ["web-0"]),
        ({"node_selector": RED, "node_affinity": (NodeTerm(select(pool="blue")),)}, ["web-0", "web-1", "web-2"]),
        ({"preferred_nodes": LIKES_RED}, []),
    ],
)
def test_a_node_must_match_the_selector_and_one_of_the_terms(spec, pods):
    assert violating("NodeAffinity", *NODES, *replicas("web", "grey", "red", "blue", **spec)) == pods


def test_the_pod_moves_to_a_node_that_matches():
    objects = [*NODES, *replicas("web", "grey", node_selector=RED)]
    assert message("NodeAffinity", *objects) == "web-0 on grey must run on a node with pool=red, which fails there."
    assert moves(check(objects, **HARD)) == [("web-0", "red")]
