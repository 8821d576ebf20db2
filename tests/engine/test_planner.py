"""The contract's guarantees for a plan, and each reason why nothing moves."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from streamer.model.labels import HOSTNAME, ZONE, Requirement
from streamer.model.objects import Namespace, PersistentVolume, PersistentVolumeClaim, ReplicaSet, Taint
from streamer.model.pod import EphemeralVolume, NodeTerm, PodTerm, Spread
from tests.support.building import DRAIN, blocked, budget, check, moves, node, replicas, select, spread, term

HARD = {"only": ("PodAffinity", "PodAntiAffinity", "TopologySpread", "NodeAffinity"), "lift": ("LastReplica",)}
DRAINING = {"only": ("NodeTaints",), "evict": ("NodeTaints",), "lift": ("LastReplica", "WorkloadDegraded")}
RED = select(pool="red")


def test_one_pod_against_three_moves_the_one():
    loner = replicas("x", "n1", anti_affinity=(term("web"),), priority=1000)
    report = check([node("n1"), node("n2"), *loner, *replicas("web", "n1", "n1", "n1")], **HARD)
    assert moves(report) == [("x-0", "n2")]
    assert blocked(report) == {("web", "PodAntiAffinity"): None, ("x", "PodAntiAffinity"): None}


def test_two_pods_against_three_move_the_two():
    pair = replicas("x", "n1", "n1", anti_affinity=(term("web"),), priority=1000)
    report = check([node("n1"), node("n2"), *pair, *replicas("web", "n1", "n1", "n1")], **HARD)
    assert moves(report) == [("x-0", "n2"), ("x-1", "n2")]


def test_the_three_move_where_the_one_is_protected():
    loner = replicas("x", "n1", anti_affinity=(term("web"),), pod={"opt_out": "streamer.io/do-not-evict"})
    report = check([node("n1"), node("n2"), *loner, *replicas("web", "n1", "n1", "n1")], **HARD)
    assert [pod for pod, _ in moves(report)] == ["web-0", "web-1", "web-2"]


def test_a_move_that_cures_two_constraints_beats_two_moves():
    nodes = [node("a1", "a"), node("a2", "a"), node("b1", "b"), node("b2", "b")]
    web = replicas("web", "a1", "a2", "a2", "b1", spreads=(spread("web"), spread("web", HOSTNAME)))
    assert moves(check([*nodes, *web], **HARD)) == [("web-1", "b2")]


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


@pytest.mark.parametrize(
    ("pod", "spec"),
    [
        ({"ready": False}, {"priority": 9}),
        ({}, {"priority": -1, "qos": "Guaranteed"}),
        ({"deletion_cost": 9}, {"qos": "BestEffort"}),
        ({"deletion_cost": -1, "created": datetime(2020, 1, 1, tzinfo=UTC)}, {}),
        ({"created": datetime(2026, 1, 2, tzinfo=UTC)}, {}),
    ],
    ids=["unready", "priority", "qos", "deletion cost", "younger"],
)
def test_each_tie_break_outranks_the_later_ones_across_workloads(pod, spec):
    room_for_one = [node("n1", taints=(DRAIN,)), node("n2", cpu=1)]
    report = check([*room_for_one, *replicas("a", "n1"), *replicas("z", "n1", pod=pod, **spec)], **DRAINING)
    assert moves(report) == [("z-0", "n2")]
    assert blocked(report) == {("a", "NodeTaints"): "NoFeasibleNode", ("z", "NodeTaints"): None}


def draining(*objects, **options):
    return check([node("n1", taints=(DRAIN,)), node("n2"), *objects], **DRAINING | options)


@pytest.mark.parametrize(
    ("budgets", "pod", "evicted"),
    [
        ([budget("web", 2)], {}, 2),
        ([budget("web", 0)], {}, 0),
        ([budget("web", 3, behind=True)], {}, 0),
        ([budget("web", 3), budget("web", 3, name="second")], {}, 0),
        ([budget("other", 0)], {}, 3),
        ([budget("web", 0)], {"ready": False}, 3),
        ([budget("web", 0, healthy=0)], {"ready": False}, 0),
        ([budget("web", 0, healthy=0, always_evict_unhealthy=True)], {"ready": False}, 3),
        ([budget("web", 0, healthy=0)], {"ready": False, "phase": "Pending"}, 3),
    ],
)
def test_budgets_are_spent_as_the_eviction_api_would(budgets, pod, evicted):
    report = draining(*budgets, *replicas("web", "n1", "n1", "n1", pod=pod))
    assert len(report.evictions) == evicted
    assert report.violations[0].blocked == (None if evicted else "DisruptionBudget")


@pytest.mark.parametrize(
    ("objects", "named"),
    [
        (replicas("web", "n1", scheduler="volcano"), "volcano"),
        (replicas("web", "n1", opaque=("resourceClaims",)), "resourceClaims"),
        (replicas("web", "n1", pod={"claims": ("data",)}), "claim data wasn't seen"),
        (replicas("web", "n1", ephemeral=(EphemeralVolume("scratch"),)), "ephemeral"),
        (replicas("web", "n1", anti_affinity=(term("db", namespace_selector=select(env="prod")),)), "namespaces"),
        ([*replicas("web", "n1"), ReplicaSet(namespace="shop", name="web-r1", deleting=True)], "being deleted"),
        ([*replicas("web", "n1"), Namespace(name="shop", terminating=True)], "being deleted"),
    ],
)
def test_what_is_unknown_holds_the_pod(objects, named):
    [violation] = draining(*objects, lift=("LastReplica", "PersistentVolume")).violations
    assert (violation.blocked, named in violation.blocked_detail) == ("Unknown", True)


def test_a_listed_scheduler_is_not_unknown():
    assert draining(*replicas("web", "n1", scheduler="mine"), schedulers=["mine"]).evictions


@pytest.mark.parametrize(
    ("state", "held"),
    [
        ({"ready": "Unknown"}, True),
        ({"taints": (Taint("node.kubernetes.io/unreachable", "NoExecute"),)}, True),
        ({"taints": (Taint("ToBeDeletedByClusterAutoscaler", "NoSchedule"),)}, True),
        ({"taints": (Taint("karpenter.sh/disrupted", "NoSchedule"),)}, True),
        ({"cordoned": True}, False),
    ],
)
def test_nothing_is_evicted_from_a_node_that_is_unreachable_or_being_deleted(state, held):
    objects = [node("n1", **state), node("n2", labels={"pool": "red"}), *replicas("web", "n1", node_selector=RED)]
    assert blocked(check(objects, **HARD)) == {("web", "NodeAffinity"): "NodeUnavailable" if held else None}


def test_a_terminating_pod_neither_draws_a_follower_nor_gives_up_its_room():
    follower = replicas("web", "n1", affinity=(term("db"),))
    leaving = replicas("db", "n2", pod={"terminating": True})
    assert not check([node("n1"), node("n2"), *follower, *leaving], **HARD).evictions
    staying = replicas("db", "n2", first=1)
    assert not check([node("n1"), node("n2", cpu=2), *follower, *leaving, *staying], **HARD).evictions
    assert check([node("n1"), node("n2", cpu=3), *follower, *leaving, *staying], **HARD).evictions


def test_a_violation_that_only_some_releases_see_is_held():
    not_prod = PodTerm(HOSTNAME, select(app="db"), namespace_selector=(Requirement("env", "NotIn", ("prod",)),))
    objects = [node("n1"), node("n2"), Namespace(name="shop", labels={"env": "prod"}), *replicas("db", "n1")]
    report = check([*objects, *replicas("web", "n1", anti_affinity=(not_prod,))], **HARD)
    assert blocked(report) == {("web", "PodAntiAffinity"): "Unknown"}


def test_a_target_must_have_room_however_a_resize_is_counted():
    resizing = replicas("db", "n2", pod={"disputed": (("cpu", 6500),)})
    assert blocked(draining(*resizing, *replicas("web", "n1"))) == {("web", "NodeTaints"): "NoFeasibleNode"}


def needs(*objects):
    [violation] = check(objects, **HARD | {"lift": ("LastReplica", "PersistentVolume")}).violations
    assert violation.blocked == "NoFeasibleNode"
    return violation.needs and (violation.needs.requests, violation.needs.labels, violation.needs.avoid)


def test_needs_say_which_racks_would_not_do():
    racked = [node(name, labels={"rack": "r1", "pool": "red"}) for name in ("n1", "n2")]
    web = replicas("web", "n1", "n2", anti_affinity=(term("web", "rack"),), node_selector=RED)
    assert needs(*racked, *web) == ({"cpu": "1"}, {"pool": ["red"]}, {"rack": ["r1"]})


def test_needs_join_alternative_terms_and_follow_the_volume():
    either = (NodeTerm(RED), NodeTerm(select(pool="blue")))
    volume = PersistentVolume(name="pv", node_affinity=(NodeTerm(select(**{ZONE: "a"})),))
    claim = PersistentVolumeClaim(namespace="shop", name="data", volume="pv", bound=True)
    web = replicas("web", "n1", node_affinity=either, pod={"claims": ("data",)})
    assert needs(node("n1", "a"), volume, claim, *web)[1] == {"pool": ["blue", "red"], ZONE: ["a"]}


def test_needs_are_null_where_no_new_node_could_help():
    follower = replicas("web", "n1", affinity=(term("db"),))
    assert needs(node("n1"), node("n2", cpu=1), *replicas("db", "n2"), *follower) is None


def test_a_scope_limits_victims_and_never_counts():
    web = replicas("web", "a", "a", "a", "b", spreads=(spread("web"),))
    web[0] = replace(web[0], labels=web[0].labels | {"keep": "yes"})
    kept = {"match": {"labels": "keep=yes"}, "rules": {"TopologySpread": {"mode": "report"}}}
    report = check([node("a", "a"), node("b", "b"), *web], kept, **HARD)
    assert moves(report) == [("web-1", "b")]
    assert report.violations[0].counts == {"a": 3, "b": 1}


def test_an_id_lasts_through_a_rollout_and_tells_of_the_worst_revision():
    def revision(name, *nodes, first):
        constraint = replace(spread("web"), selector=select(**{"app": "web", "pod-template-hash": name}))
        return replicas("web", *nodes, revision=name, first=first, spreads=(constraint,))

    nodes, old, new = (
        [node("a", "a"), node("b", "b")],
        revision("r1", "a", "a", first=0),
        revision("r2", *"bbb", first=2),
    )
    [before], [during] = (check([*nodes, *pods], **HARD).violations for pods in (old, old + new))
    assert (during.id, during.pod_count, during.counts, during.blocked) == (
        before.id,
        5,
        {"b": 3, "a": 0},
        "RollingOut",
    )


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


def test_every_protection_that_holds_a_pod_is_named():
    web = replicas("web", "n1", "n1", priority=2_000_000_000, empty_dir=True)
    [violation] = check([node("n1"), node("n2"), *web], only=("SingleNode",)).violations
    assert violation.lifted_by == "--unprotect SystemCritical --unprotect ScratchVolume"
    assert all(f"--unprotect {name}" in violation.blocked_detail for name in ("SystemCritical", "ScratchVolume"))


def test_a_move_that_only_a_rule_in_evict_mode_forbids_names_the_flag():
    nodes = [node("n1"), node("n2", labels={"pool": "red"}), node("full", cpu=1, labels={"pool": "red"})]
    objects = [*nodes, *replicas("web", "n1", "n2", node_selector=RED), *replicas("filler", "full")]
    [violation] = check(objects).violations
    assert (violation.blocked, violation.lifted_by) == ("WouldBreakOthers", "--mode SingleNode=report")
    assert moves(check(objects, rules={"SingleNode": {"mode": "report"}})) == [("web-0", "n2")]


def test_a_move_that_serves_a_hard_rule_and_another_goes_by_the_hard_one():
    report = check([node("a1", "a"), node("b1", "b"), *replicas("web", "a1", "a1", spreads=(spread("web"),))])
    assert blocked(report)["web", "SingleNode"] is None
    assert [eviction.rule for eviction in report.evictions] == ["TopologySpread"]


def test_a_pod_stays_where_those_that_it_clashes_with_must_leave_anyway():
    nodes = [node("n1"), node("n2", labels={"pool": "red"}), node("n3")]
    loner = replicas("x", "n1", anti_affinity=(term("web"),))
    report = check([*nodes, *loner, *replicas("web", "n1", "n1", "n1", node_selector=RED)], **HARD)
    assert moves(report) == [("web-0", "n2"), ("web-1", "n2"), ("web-2", "n2")]
