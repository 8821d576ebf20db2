import pytest

from streamer.model.labels import HOSTNAME, ZONE, Requirement
from streamer.model.objects import Namespace
from streamer.model.pod import PodTerm
from tests.rules.scenarios import two_zones, violating
from tests.support.building import blocked, check, moves, node, replicas, select, term
from tests.support.scenarios import HARD


def test_one_pod_against_three_moves_the_one():
    loner = replicas("x", "n1", anti_affinity=(term("web"),), priority=1000)
    report = check([node("n1"), node("n2"), *loner, *replicas("web", "n1", "n1", "n1")], **HARD)
    assert moves(report) == [("x-0", "n2")]
    assert blocked(report) == {("web", "PodAntiAffinity"): None, ("x", "PodAntiAffinity"): None}


def test_two_pods_against_three_move_the_two():
    pair = replicas("x", "n1", "n1", anti_affinity=(term("web"),), priority=1000)
    report = check([node("n1"), node("n2"), *pair, *replicas("web", "n1", "n1", "n1")], **HARD)
    assert moves(report) == [("x-0", "n2"), ("x-1", "n2")]


def test_a_violation_that_only_some_releases_see_is_held():
    not_prod = PodTerm(HOSTNAME, select(app="db"), namespace_selector=(Requirement("env", "NotIn", ("prod",)),))
    objects = [node("n1"), node("n2"), Namespace(name="shop", labels={"env": "prod"}), *replicas("db", "n1")]
    report = check([*objects, *replicas("web", "n1", anti_affinity=(not_prod,))], **HARD)
    assert blocked(report) == {("web", "PodAntiAffinity"): "Unknown"}


@pytest.mark.parametrize(
    ("on", "repelled", "pods"),
    [
        (("a1", "a2"), term("web"), []),
        (("a1", "a1", "a2"), term("web"), ["web-0", "web-1"]),
        (("a1", "a2", "b1"), term("web", ZONE), ["web-0", "web-1"]),
        (("a1", "b1"), term("db"), ["db-0", "web-1"]),
    ],
)
def test_both_sides_of_a_conflict_are_in_violation(on, repelled, pods):
    assert violating("PodAntiAffinity", *two_zones(*on, anti_affinity=(repelled,))) == pods
