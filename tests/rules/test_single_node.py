import pytest

from streamer.model.pod import Owner
from tests.rules.scenarios import violating
from tests.support.building import blocked, check, moves, node, replicas


def test_stacked_replicas_are_parted_with_one_eviction():
    report = check([node("n1"), node("n2"), node("n3"), *replicas("web", "n1", "n1", "n1")])
    assert moves(report) == [("web-0", "n2")]
    assert blocked(report) == {("web", "SingleNode"): None, ("web", "Duplicates"): "ReportOnly"}


@pytest.mark.parametrize(
    ("on", "pod", "pods"),
    [("aa", {}, ["web-0", "web-1"]), ("a", {}, []), ("aab", {}, []), ("aa", {"owner": Owner("DaemonSet", "web")}, [])],
)
def test_it_takes_two_or_more_replicas_that_are_all_on_one_node(on, pod, pods):
    assert violating("SingleNode", node("a"), node("b"), *replicas("web", *on, pod=pod)) == pods
