"""What a new node would need, and when a move without a fit would make an autoscaler add one."""

import pytest

from streamer.model.labels import HOSTNAME, OS, ZONE
from streamer.model.pod import NodeTerm
from tests.support.building import DRAIN, check, moves, node, replicas, select, spread, term
from tests.support.outcomes import detail, held

WITHOUT_FIT = {"only": ("NodeTaints",), "rules": {"NodeTaints": {"mode": "evict", "withoutFit": True}}}


def filler(on, **more):
    return replicas(f"filler{on}", on, requests=(("cpu", 8000),), **more)


def stranded(**spec):
    return [node("n1", taints=(DRAIN,)), node("n2"), *replicas("web", "n1", "n1", **spec)]


def test_one_pod_goes_without_a_fit_when_its_replacement_would_wait():
    assert moves(check([*stranded(), *filler("n2")], **WITHOUT_FIT)) == [("web-0", None)]


def test_no_pod_goes_without_a_fit_if_its_replacement_would_preempt():
    assert "preempt" in detail(check([*stranded(priority=10), *filler("n2")], **WITHOUT_FIT))
    assert moves(check([*stranded(priority=10, never_preempts=True), *filler("n2")], **WITHOUT_FIT))


def test_a_lower_pod_whose_leaving_would_not_help_is_no_obstacle():
    repelled = stranded(priority=10, anti_affinity=(term("db"),))
    assert moves(check([*repelled, *replicas("db", "n2", priority=10), *replicas("low", "n2")], **WITHOUT_FIT))


def test_no_pod_goes_without_a_fit_while_room_is_about_to_be_freed():
    assert "terminating" in detail(check([*stranded(), *filler("n2", pod={"terminating": True})], **WITHOUT_FIT))


def test_no_pod_goes_without_a_fit_beside_a_node_that_could_not_run_it():
    objects = [*stranded(), *filler("n2"), node("win", labels={OS: "windows"})]
    assert "would put the replacement on win" in detail(check(objects, **WITHOUT_FIT))


def needs(rule, objects, **options):
    return held(check(objects, only=(rule,), evict=(rule,), lift=("LastReplica",), **options)).needs


def full_elsewhere(own=None, other=None):
    return [node("n1", "a", labels=own), node("n2", "b", labels=other), *filler("n2")]


def test_a_new_node_must_meet_more_of_the_preferences_than_the_present_one():
    terms = NodeTerm(select(disk="ssd"), weight=50), NodeTerm(select(capacity="spot"), weight=10)
    nodes = full_elsewhere({"disk": "ssd"}, {"disk": "ssd", "capacity": "spot"})
    got = needs("PreferredNodeAffinity", [*nodes, *replicas("web", "n1", preferred_nodes=terms)])
    assert got.labels == {"capacity": ["spot"], "disk": ["ssd"]}


@pytest.mark.parametrize(("key", "labels"), [(ZONE, {ZONE: ["b"]}), (HOSTNAME, None)])
def test_a_new_node_must_be_beside_the_preferred_pods(key, labels):
    web = replicas("web", "n1", preferred_pods=(term("fillern2", key, weight=10),))
    got = needs("PreferredPodAffinity", [*full_elsewhere(), *web])
    assert (got and got.labels) == labels


@pytest.mark.parametrize(
    ("rule", "spec", "avoid"),
    [
        ("PreferredPodAntiAffinity", {"preferred_pods": (term("web", ZONE, weight=-10),)}, {ZONE: ["a"]}),
        ("SoftTopologySpread", {"spreads": (spread("web", hard=False),)}, {ZONE: ["a"]}),
        ("SingleZone", {}, {ZONE: ["a"]}),
        ("SingleNode", {}, {HOSTNAME: ["n1"]}),
        ("Duplicates", {}, {HOSTNAME: ["n1"]}),
    ],
)
def test_a_new_node_must_be_outside_the_crowded_domain(rule, spec, avoid):
    assert needs(rule, [*full_elsewhere(), *replicas("web", "n1", "n1", **spec)]).avoid == avoid


def test_a_new_node_must_be_one_of_the_target_nodes():
    assert needs("NodeTaints", stranded(), targetNodes="pool=spare").labels == {"pool": ["spare"]}


def test_no_new_node_helps_to_empty_another():
    assert needs("HighNodeUtilization", [*full_elsewhere(), *replicas("web", "n1")]) is None
