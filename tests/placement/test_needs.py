"""What a new node would need in order to take a pod."""

import pytest

from streamer.model.labels import HOSTNAME, ZONE
from streamer.model.objects import PersistentVolume, PersistentVolumeClaim
from streamer.model.pod import NodeTerm
from tests.placement.scenarios import filler, stranded
from tests.support.building import check, node, replicas, select, spread, term
from tests.support.outcomes import held
from tests.support.scenarios import HARD, RED


def needs_of_only_violation(*objects):
    [violation] = check(objects, **HARD | {"lift": ("LastReplica", "PersistentVolume")}).violations
    assert violation.blocked == "NoFeasibleNode"
    return violation.needs and (violation.needs.requests, violation.needs.labels, violation.needs.avoid)


def needs(rule, objects, **options):
    return held(check(objects, only=(rule,), evict=(rule,), lift=("LastReplica",), **options)).needs


def full_elsewhere(own=None, other=None):
    return [node("n1", "a", labels=own), node("n2", "b", labels=other), *filler("n2")]


def test_needs_say_which_racks_would_not_do():
    racked = [node(name, labels={"rack": "r1", "pool": "red"}) for name in ("n1", "n2")]
    web = replicas("web", "n1", "n2", anti_affinity=(term("web", "rack"),), node_selector=RED)
    assert needs_of_only_violation(*racked, *web) == ({"cpu": "1"}, {"pool": ["red"]}, {"rack": ["r1"]})


def test_needs_join_alternative_terms_and_follow_the_volume():
    either = (NodeTerm(RED), NodeTerm(select(pool="blue")))
    volume = PersistentVolume(name="pv", node_affinity=(NodeTerm(select(**{ZONE: "a"})),))
    claim = PersistentVolumeClaim(namespace="shop", name="data", volume="pv", bound=True)
    web = replicas("web", "n1", node_affinity=either, pod={"claims": ("data",)})
    assert needs_of_only_violation(node("n1", "a"), volume, claim, *web)[1] == {"pool": ["blue", "red"], ZONE: ["a"]}


def test_needs_are_null_where_no_new_node_could_help():
    follower = replicas("web", "n1", affinity=(term("db"),))
    assert needs_of_only_violation(node("n1"), node("n2", cpu=1), *replicas("db", "n2"), *follower) is None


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
