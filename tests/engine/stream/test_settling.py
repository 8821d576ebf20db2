"""A pod moves only when its own violation, and the state of the nodes that allows the move, have lasted `settle`."""

import pytest
from msgspec.structs import replace

from streamer.model.objects import Taint
from streamer.model.records import moment
from tests.support.building import DRAIN, NOW, node, replicas, select, spread, term
from tests.support.driving import Driver, draining

IN_POOL = {"node_selector": select(pool="web")}
OPTED_OUT = {"opt_out": "streamer.io/do-not-evict"}
SETTLE = {"settle": "1m", "only": ("NodeAffinity",)}


def pooled(name, **more):
    return node(name, labels={"pool": "web"}, **more)


ACCIDENTS = {
    "label lost": lambda each: replace(each, labels={k: v for k, v in each.labels.items() if k != "pool"}),
    "label mistyped": lambda each: replace(each, labels=each.labels | {"pool": "wbe"}),
    "tainted": lambda each: replace(each, taints=(DRAIN,)),
}


@pytest.mark.parametrize("accident", ACCIDENTS)
@pytest.mark.parametrize(("size", "seconds_apart"), [(14, 3), (42, 3), (6, 50)])
def test_a_pool_that_is_repaired_node_by_node_loses_no_pod(accident, size, seconds_apart, perhaps_restart):
    nodes = [pooled(f"n{at}") for at in range(size)]
    pods = [pod for app in ("api", "cart", "web") for pod in replicas(app, *(each.name for each in nodes), **IN_POOL)]
    driver = Driver([*nodes, *pods], settle="1m", evict=("NodeTaints",))
    driver.put(*map(ACCIDENTS[accident], nodes))
    driver.wait(180)
    perhaps_restart(driver)
    for each in nodes:
        driver.put(each)
        driver.wait(seconds_apart)
    driver.wait(600)
    assert (driver.commands, driver.open) == ([], {})


def test_a_wrong_first_fix_does_not_make_the_right_one_look_like_flapping():
    nodes = [pooled(f"n{at}") for at in range(42)]
    driver = Driver([*nodes, *replicas("web", *(each.name for each in nodes), **IN_POOL)], **SETTLE)
    for accident in ("label lost", "label mistyped"):
        driver.put(*map(ACCIDENTS[accident], nodes))
        driver.wait(20)
    for each in nodes:
        driver.put(each)
        driver.wait(3)
    assert driver.commands == []


def test_a_repair_that_stops_half_way_is_finished_by_evictions():
    nodes = [pooled(f"n{at}") for at in range(3)]
    driver = Driver([*nodes, *replicas("web", "n0", "n1", "n2", **IN_POOL)], **SETTLE)
    driver.put(*map(ACCIDENTS["label lost"], nodes))
    driver.wait(180)
    driver.put(*nodes[:2])
    driver.wait(59)
    [violation] = driver.open.values()
    assert (violation.blocked, driver.commands) == ("Settling", [])
    assert "the label pool has just changed" in violation.blocked_detail
    driver.wait(2)
    assert [command.pod for command in driver.commands] == ["shop/web-2"]


def test_a_flap_evicts_nothing_though_an_opted_out_pod_keeps_the_violation_open(perhaps_restart):
    pods = [*replicas("web", "n0", pod=OPTED_OUT, **IN_POOL), *replicas("web", "n1", "n2", first=1, **IN_POOL)]
    driver = Driver([node("n0"), pooled("n1"), pooled("n2"), *pods], **SETTLE)
    driver.wait(600)
    for _ in range(5):
        driver.put(node("n1"))
        perhaps_restart(driver)
        driver.wait(50)
        driver.put(pooled("n1"))
        driver.wait(5)
    assert driver.commands == []
    driver.put(node("n1"))
    driver.wait(60)
    assert [command.pod for command in driver.commands] == ["shop/web-1"]


def nowhere_to_go(*others):
    driver = Driver([node("n0"), *others, *replicas("web", "n0", "n0", **IN_POOL)], **SETTLE)
    driver.wait(600)
    assert driver.blocked() == "NoFeasibleNode"
    return driver


BLOCKER = replicas("other", "n1")[0]
OPENINGS = {
    "a node joins": ([], lambda driver: driver.put(pooled("n1"))),
    "a node is uncordoned": ([pooled("n1", cordoned=True)], lambda driver: driver.put(pooled("n1"))),
    "a node has started": (
        [pooled("n1", taints=(Taint("node.cilium.io/agent-not-ready", "NoSchedule"),))],
        lambda driver: driver.put(pooled("n1")),
    ),
    "room is freed": ([pooled("n1", cpu=1), BLOCKER], lambda driver: driver.delete(BLOCKER)),
}


@pytest.mark.parametrize("opening", OPENINGS)
def test_a_place_to_go_must_last_too(opening):
    objects, open_up = OPENINGS[opening]
    driver = nowhere_to_go(*objects)
    open_up(driver)
    driver.wait(59)
    assert (driver.blocked(), driver.commands) == ("Settling", [])
    driver.wait(2)
    assert len(driver.commands) == 1


def test_room_that_was_freed_while_something_else_held_the_pod_must_last_too():
    driver = nowhere_to_go(pooled("n1", cpu=1), BLOCKER)
    driver.heartbeat = {"kill_switch": True}
    driver.wait(600)
    driver.delete(BLOCKER)
    driver.wait(20)
    driver.heartbeat = {}
    driver.wait(39)
    assert (driver.blocked(), driver.commands) == ("Settling", [])
    driver.wait(1)
    assert driver.commands


@pytest.mark.parametrize(
    ("before", "after", "options"),
    [({"ready": "Unknown"}, {}, {}), ({}, {"labels": {"drain": "yes"}}, {"sourceNodes": "drain=yes"})],
)
def test_the_state_of_the_pods_own_node_must_last_too(before, after, options):
    driver = Driver([node("n0", **before), pooled("n1"), *replicas("web", "n0", "n1", **IN_POOL)], **SETTLE | options)
    driver.wait(600)
    driver.put(node("n0", **after))
    driver.wait(59)
    assert (driver.blocked(), driver.commands) == ("Settling", [])
    driver.wait(2)
    assert driver.commands


def test_a_pod_whose_own_labels_keep_changing_settles_all_the_same():
    pods = replicas("web", "n1", "spare")
    driver = draining(*pods, settle="1m")
    for at in range(2):
        driver.put(replace(pods[0], labels=pods[0].labels | {"busy": str(at)}))
        driver.wait(45)
    assert driver.commands


def test_a_node_that_joined_while_something_else_held_the_pod_must_last_too():
    driver = nowhere_to_go()
    unready = replace(
        driver.objects[b"Pod/shop/web-1"], name="web-9", uid="web-9", node=None, phase="Pending", ready=False
    )
    driver.put(pooled("n1"))
    driver.wait(10)
    driver.put(unready)
    driver.wait(100)
    driver.put(pooled("n1", cordoned=True), pooled("n2"))
    driver.delete(unready)
    driver.wait(59)
    assert driver.commands == []
    driver.wait(2)
    assert [command.target for command in driver.commands] == ["n2"]


CHURN = {
    "nodes join": lambda at: [pooled(f"new{at}")],
    "nodes join and are labelled": lambda at: [node(f"new{at}"), pooled(f"new{at}")],
    "nodes are tainted as they start": lambda at: [pooled(f"new{at}", taints=taints) for taints in ((), (DRAIN,), ())],
    "a soft taint comes and goes": lambda at: [pooled("n2", taints=(Taint(f"soft-{at}", "PreferNoSchedule"),))],
    "a node flaps": lambda at: [pooled("n2") if at % 2 else node("n2")],
    "another label changes": lambda at: [node("n1", labels={"pool": "web", "build": str(at)})],
}


@pytest.mark.parametrize("churn", CHURN)
def test_endless_changes_to_other_nodes_do_not_hold_a_move_for_ever(churn):
    driver = Driver([node("n0"), pooled("n1"), pooled("n2"), *replicas("web", "n0", "n1", **IN_POOL)], **SETTLE)
    for at in range(7):
        driver.put(*CHURN[churn](at))
        driver.wait(10)
    assert len(driver.commands) == 1


def test_zone_labels_that_are_put_right_node_by_node_move_no_pod():
    nodes = [node(f"n{at}", "abc"[at % 3]) for at in range(30)]
    pods = replicas("web", *(each.name for each in nodes), spreads=(spread("web"),))
    driver = Driver([*nodes, *pods], settle="1m")
    driver.put(*(node(each.name, "a") for each in nodes))
    driver.wait(180)
    for each in nodes:
        driver.put(each)
        driver.wait(4)
    driver.wait(600)
    assert (driver.commands, driver.open) == ([], {})


def test_time_spent_stale_does_not_count():
    driver = draining(*replicas("web", "n1", "n1"), settle="1m")
    driver.heartbeat = None
    driver.wait(300)
    driver.heartbeat = {}
    driver.wait(60)
    assert (driver.blocked(), driver.commands) == ("Settling", [])
    driver.wait(5)
    assert driver.commands


YOUNG, OPTED_OUT_FOR_NOW = {"created": moment(NOW)}, OPTED_OUT | {"opt_out_until": moment(NOW + 600)}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (YOUNG, YOUNG),
        (OPTED_OUT, YOUNG),
        (OPTED_OUT, OPTED_OUT_FOR_NOW),
        (OPTED_OUT_FOR_NOW | {"created": moment(NOW - 300)}, OPTED_OUT),
        ({"created": moment(NOW + 300)}, {"created": moment(NOW), "deletion_cost": 5}),
    ],
)
def test_a_hold_with_an_end_wakes_up_on_time_in_a_quiet_cluster(first, second):
    pods = [*replicas("web", "n1", pod=first), *replicas("web", "n1", first=1, pod=second)]
    driver = draining(*pods, minPodAge="10m")
    driver.wait(599)
    assert (driver.blocked(), driver.commands) == ("Protected", [])
    driver.wait(1)
    assert driver.commands


def test_a_move_wakes_up_when_its_followers_are_old_enough():
    fans = replicas("fan", "n1", "n1", "n1", pod=YOUNG, affinity=(term("web"),))
    anchor = [*replicas("web", "n1", **IN_POOL), *replicas("web", "n2", first=1, **IN_POOL)]
    driver = Driver([node("n1"), pooled("n2"), *anchor, *fans], minPodAge="10m", only=("NodeAffinity", "PodAffinity"))
    driver.wait(599)
    assert (driver.blocked(), driver.commands) == ("WouldBreakOthers", [])
    driver.wait(1)
    assert driver.commands
