import pytest

from tests.rules.scenarios import message, violating
from tests.support.building import node, replicas, term


def waiting(**spec):
    return replicas("web", None, first=1, pod={"unschedulable": True}, **spec)


APART = waiting(anti_affinity=(term("web"),))


@pytest.mark.parametrize(
    ("objects", "pods"),
    [
        pytest.param([*replicas("web", "n1"), *APART], ["web-1"], id="repelled from the only node"),
        pytest.param([node("n2"), *replicas("web", "n1"), *APART], [], id="a node is free"),
        pytest.param([*replicas("web", "n1", pod={"terminating": True}), *APART], [], id="the other pod is leaving"),
        pytest.param(waiting(requests=(("cpu", 9000),)), [], id="only too large"),
    ],
)
def test_a_pending_pod_is_reported_only_where_other_pods_keep_it_out(objects, pods):
    assert violating("Unplaceable", node("n1"), *objects) == pods


def test_the_message_names_the_filter_and_what_a_new_node_needs():
    told = message("Unplaceable", node("n1"), *replicas("web", "n1"), *APART)
    assert told.endswith("ruled out by PodAntiAffinity, so it needs another node with room for 1 cpu.")
