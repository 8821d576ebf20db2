"""Moves that rest on the forecast, surges, and moves without a fit."""

import pytest

from streamer.model.labels import ZONE
from streamer.model.objects import Taint
from streamer.model.pod import NodeTerm
from tests.support.building import blocked, budget, check, moves, node, replicas, select, spread, term

RED = select(pool="red")
LIKES_RED = (NodeTerm(RED, weight=100),)


def test_stacked_replicas_are_parted_with_one_eviction():
    report = check([node("n1"), node("n2"), node("n3"), *replicas("web", "n1", "n1", "n1")])
    assert moves(report) == [("web-0", "n2")]
    assert blocked(report) == {("web", "SingleNode"): None, ("web", "Duplicates"): "ReportOnly"}


@pytest.mark.parametrize(
    ("other", "spec"),
    [
        ({}, {"preferred_nodes": LIKES_RED}),
        ({}, {"preferred_pods": (term("web", weight=100),)}),
        ({"taints": (Taint("spot", "PreferNoSchedule"),)}, {}),
    ],
    ids=["preferred node", "preferred company", "soft taint"],
)
def test_a_pod_that_the_scheduler_would_put_back_stays(other, spec):
    objects = [node("n1", labels={"pool": "red"}), node("n2", **other), *replicas("web", "n1", "n1", **spec)]
    assert blocked(check(objects, only=("SingleNode",))) == {("web", "SingleNode"): "WouldReturn"}


def test_the_margin_stands_for_what_we_cannot_see():
    # Its own constraint turns default spreading off, so only the 12 points of the emptier node speak for a move.
    objects = [node("n1", "a"), node("n2", "a"), *replicas("web", "n1", "n1", spreads=(spread("web", max_skew=5),))]
    assert blocked(check(objects, only=("SingleNode",))) == {("web", "SingleNode"): "WouldReturn"}
    assert moves(check(objects, only=("SingleNode",), margin=0)) == [("web-0", "n2")]


def test_one_good_node_among_hundreds_may_never_be_scored():
    def report(red):
        nodes = [node(f"n{index}", labels={"pool": "red" if index > 300 - red else "grey"}) for index in range(1, 301)]
        web = replicas("web", "n1", "n2", preferred_nodes=LIKES_RED)
        return check([*nodes, *web], only=("PreferredNodeAffinity",), evict=("PreferredNodeAffinity",))

    assert blocked(report(red=1)) == {("web", "PreferredNodeAffinity"): "WouldReturn"}
    assert len(report(red=100).evictions) == 2


@pytest.mark.parametrize(
    ("rule", "on", "spec", "expected"),
    [
        ("SingleZone", ("a1", "a2"), {"spreads": (spread("web", hard=False),)}, [("web-0", "b1")]),
        ("SoftTopologySpread", ("a1", "a1", "a2", "b1"), {"spreads": (spread("web", hard=False),)}, [("web-0", "b1")]),
        ("PreferredNodeAffinity", ("a1", "b1"), {"preferred_nodes": LIKES_RED}, [("web-0", "b1")]),
        ("PreferredPodAffinity", ("a1", "b1"), {"preferred_pods": (term("db", ZONE, weight=50),)}, [("web-0", "b1")]),
        (
            "PreferredPodAntiAffinity",
            ("a1", "a1", "b1"),
            {"preferred_pods": (term("web", weight=-50),)},
            [("web-0", "a2")],
        ),
    ],
)
def test_each_soft_rule_is_repaired_in_evict_mode_only(rule, on, spec, expected):
    nodes = [node("a1", "a"), node("a2", "a"), node("b1", "b", labels={"pool": "red"})]
    objects = [*nodes, *replicas("db", "b1"), *replicas("web", *on, **spec)]
    assert moves(check(objects, only=(rule,), evict=(rule,))) == expected
    assert blocked(check(objects, only=(rule,))) == {("web", rule): "ReportOnly"}


def test_a_soft_spread_is_not_held_to_a_zone_that_is_unusable():
    nodes = [node("a", "a"), node("b", "b"), node("c", "c", cordoned=True)]
    web = replicas("web", *"aaaa", spreads=(spread("web", hard=False),))
    assert len(check([*nodes, *web], only=("SoftTopologySpread",), evict=("SoftTopologySpread",)).evictions) == 2


def test_a_pod_is_not_moved_from_one_soft_violation_into_another():
    wishes = {"preferred_nodes": LIKES_RED, "preferred_pods": (term("db", weight=-1),)}
    objects = [node("n1"), node("n2", labels={"pool": "red"}), *replicas("db", "n2"), *replicas("web", "n1", **wishes)]
    both = ("PreferredNodeAffinity", "PreferredPodAntiAffinity")
    assert not check(objects, evict=both, lift=("LastReplica",), margin=0).evictions


def follower(*more, room=8):
    return [
        node("n1"),
        node("n2", cpu=room),
        *replicas("db", "n2"),
        *replicas("web", "n1", affinity=(term("db"),)),
        *more,
    ]


@pytest.mark.parametrize("budgets", [(), (budget("web", 0, healthy=1, desired=1),)])
def test_a_last_replica_is_moved_by_surge_and_is_told_so(budgets):
    [eviction] = check(follower(*budgets), surge=True).evictions
    assert (eviction.method, eviction.target) == ("surge", "n2")
    [violation] = check(follower(*budgets)).violations
    assert (violation.blocked, "--surge" in violation.blocked_detail) == ("Protected", True)


@pytest.mark.parametrize("objects", [follower(room=1), follower(budget("web", 0, healthy=1, desired=2))])
def test_a_surge_that_would_not_help_is_neither_made_nor_offered(objects):
    assert not check(objects, surge=True).evictions
    assert "--surge" not in check(objects).violations[0].blocked_detail


def test_a_surge_must_fit_while_the_old_pod_still_runs():
    nodes = [node("n1", "a"), node("n2", "a", labels={"pool": "red"})]
    web = replicas("web", "n1", node_selector=RED, anti_affinity=(term("web", ZONE),))
    assert blocked(check([*nodes, *web], surge=True)) == {("web", "NodeAffinity"): "NoFeasibleNode"}
    assert moves(check([*nodes, *web], lift=("LastReplica",))) == [("web-0", "n2")]


def test_a_pod_that_nothing_holds_is_evicted_and_not_surged():
    [eviction] = check([node("n1"), node("n2"), *replicas("web", "n1", "n1")], surge=True).evictions
    assert eviction.method == "evict"


def without_fit(*objects, **options):
    rules = {rule: {"withoutFit": True} for rule in ("NodeAffinity", "PodAffinity")}
    return check([node("n1"), *objects], only=tuple(rules), rules=rules, **options)


def test_without_a_fit_one_pod_moves_at_a_time():
    report = without_fit(*replicas("a", "n1", "n1", node_selector=RED), *replicas("b", "n1", "n1", node_selector=RED))
    assert [(e.pod, e.target, e.without_fit) for e in report.evictions] == [("shop/a-0", None, True)]
    assert blocked(report) == {("a", "NodeAffinity"): None, ("b", "NodeAffinity"): "NoFeasibleNode"}


def test_without_a_fit_a_last_ready_pod_moves_only_by_surge():
    single = replicas("web", "n1", node_selector=RED)
    assert not without_fit(*single, lift=("LastReplica",)).evictions
    assert [eviction.method for eviction in without_fit(*single, surge=True).evictions] == ["surge"]


def test_without_a_fit_nothing_moves_where_no_new_node_could_help():
    objects = [node("n2", cpu=1), *replicas("db", "n2"), *replicas("web", "n1", "n1", affinity=(term("db"),))]
    assert blocked(without_fit(*objects)) == {("web", "PodAffinity"): "NoFeasibleNode"}
