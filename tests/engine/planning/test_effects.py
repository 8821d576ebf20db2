"""A move must not leave other pods worse off."""

from tests.support.building import blocked, check, moves, node, replicas, term
from tests.support.scenarios import HARD, LIKES_RED, RED


def anchored(followers, **follower):
    return [
        node("n1"),
        node("n2", labels={"pool": "red"}),
        *replicas("anchor", "n1", node_selector=RED),
        *replicas("follower", *["n1"] * followers, affinity=(term("anchor"),), **follower),
    ]


def test_followers_follow_an_anchor_that_must_move():
    report = check(anchored(3), **HARD)
    assert moves(report) == [("anchor-0", "n2"), ("follower-0", "n2"), ("follower-1", "n2"), ("follower-2", "n2")]
    assert blocked(report) == {("anchor", "NodeAffinity"): None}


def test_an_anchor_stays_where_its_followers_could_not_follow():
    report = check(anchored(2, host_path=True), **HARD)
    assert blocked(report) == {("anchor", "NodeAffinity"): "WouldBreakOthers"}
    assert "PodAffinity for shop/Deployment/follower" in report.violations[0].blocked_detail


def test_a_hard_rule_counts_as_harm_even_when_it_is_off():
    report = check(anchored(2), only=("NodeAffinity",), lift=("LastReplica",))
    assert blocked(report) == {("anchor", "NodeAffinity"): "WouldBreakOthers"}


def test_a_move_may_break_as_many_pods_as_it_cures():
    assert moves(check(anchored(1, host_path=True), **HARD)) == [("anchor-0", "n2")]


def test_a_move_that_only_a_rule_in_evict_mode_forbids_names_the_flag():
    nodes = [node("n1"), node("n2", labels={"pool": "red"}), node("full", cpu=1, labels={"pool": "red"})]
    objects = [*nodes, *replicas("web", "n1", "n2", node_selector=RED), *replicas("filler", "full")]
    [violation] = check(objects).violations
    assert (violation.blocked, violation.lifted_by) == ("WouldBreakOthers", "--mode SingleNode=report")
    assert moves(check(objects, rules={"SingleNode": {"mode": "report"}})) == [("web-0", "n2")]


def test_a_pod_stays_where_those_that_it_clashes_with_must_leave_anyway():
    nodes = [node("n1"), node("n2", labels={"pool": "red"}), node("n3")]
    loner = replicas("x", "n1", anti_affinity=(term("web"),))
    report = check([*nodes, *loner, *replicas("web", "n1", "n1", "n1", node_selector=RED)], **HARD)
    assert moves(report) == [("web-0", "n2"), ("web-1", "n2"), ("web-2", "n2")]


def test_a_pod_is_not_moved_from_one_soft_violation_into_another():
    wishes = {"preferred_nodes": LIKES_RED, "preferred_pods": (term("db", weight=-1),)}
    objects = [node("n1"), node("n2", labels={"pool": "red"}), *replicas("db", "n2"), *replicas("web", "n1", **wishes)]
    both = ("PreferredNodeAffinity", "PreferredPodAntiAffinity")
    assert not check(objects, evict=both, lift=("LastReplica",), margin=0).evictions
