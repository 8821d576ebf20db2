import pytest

from streamer.model.labels import ZONE
from streamer.model.pod import Spread
from tests.rules.scenarios import two_zones, violating
from tests.support.building import check, moves, node, replicas, select, spread
from tests.support.scenarios import HARD


@pytest.mark.parametrize(
    ("rule", "hard"), [("TopologySpread", True), ("SoftTopologySpread", False)], ids=["hard", "soft"]
)
@pytest.mark.parametrize(("in_a", "in_b", "fewest"), [(6, 3, 3), (5, 3, 2), (9, 4, 4), (4, 4, 2), (130, 65, 65)])
def test_a_domain_that_has_no_pod_to_spare_gives_none(rule, hard, in_a, in_b, fewest):
    nodes = [node(f"{zone}{index}", zone, cpu=100) for zone in "abc" for index in range(2)]
    places = [f"{zone}{index % 2}" for zone, count in (("a", in_a), ("b", in_b)) for index in range(count)]
    web = replicas("web", *places, spreads=(spread("web", hard=hard),))
    made = moves(check([*nodes, *web], only=(rule,), evict=(rule,), margin=0))
    assert len(made) == fewest


def test_the_fullest_domain_gives_though_its_pods_are_another_workloads():
    nodes = [node("a1", "a"), node("b1", "b"), node("c1", "c")]
    shared = {"spreads": (Spread(ZONE, 1, select(tier="front")),), "pod": {"labels": {"tier": "front"}}}
    report = check([*nodes, *replicas("web", *["a1"] * 6, **shared), *replicas("api", *["b1"] * 3, **shared)], **HARD)
    assert moves(report) == [("web-0", "c1"), ("web-1", "c1"), ("web-2", "c1")]


def test_a_lesser_domain_gives_where_the_fullest_cannot():
    nodes = [node("a1", "a"), node("b1", "b"), node("c1", "c")]
    held = replicas("web", *["a1"] * 6, spreads=(spread("web"),), pod={"opt_out": "streamer.io/do-not-evict"})
    free = replicas("web", *["b1"] * 3, first=6, spreads=(spread("web"),))
    assert moves(check([*nodes, *held, *free], **HARD)) == [("web-6", "c1")]


@pytest.mark.parametrize(
    ("on", "constraint", "pods"),
    [
        (("a1", "a2", "b1"), spread("web"), []),
        (("a1", "a2"), spread("web"), ["web-0", "web-1"]),
        (("a1", "a2"), spread("web", max_skew=2), []),
        (("a1", "a2", "b1"), spread("web", min_domains=3), ["web-0", "web-1"]),
        (("a1",), spread("web", "rack"), ["web-0"]),
    ],
)
def test_a_pod_is_in_violation_where_it_would_not_be_scheduled_again(on, constraint, pods):
    assert violating("TopologySpread", *two_zones(*on, spreads=(constraint,))) == pods
