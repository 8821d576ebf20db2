"""A move under way is accounted for, whoever ordered it, and whatever its command says."""

import pytest
from msgspec.structs import replace

from streamer.model.objects import ReplicaSet
from streamer.model.records import Eviction, moment
from tests.support.building import NOW, budget, node, replicas, select
from tests.support.driving import Driver, draining


def foreign(**fields):
    """A command with the contract's fields alone."""
    bare = dict.fromkeys(("id", "rule", "violation", "message"), "theirs")
    bare |= {"cluster": "test", "workload": "Deployment/web", "pod": "shop/web-1", "uid": "uid-web-1"}
    return Eviction(
        **bare | {"node": None, "target": None, "issued": moment(NOW), "expires": moment(NOW + 120)} | fields
    )


def settling(command):
    driver = draining(*replicas("web", "n1", "n1"), settle="10s")
    [violation] = driver.open.values()
    driver.engine.apply_eviction(command := replace(command, workload=violation.workload))
    return driver, command


def test_another_programs_command_books_its_move():
    driver = draining(*replicas("web", "n1", "n1"), settle="10s")
    bare = dict.fromkeys(("id", "rule", "violation", "workload", "message"), "theirs")
    times = {"issued": moment(NOW), "expires": moment(NOW + 120)}
    driver.engine.apply_eviction(
        Eviction(**bare, **times, cluster="test", pod="shop/web-1", uid="uid-web-1", node=None, target=None)
    )
    driver.wait(120)
    assert driver.commands == []
    driver.wait(400)
    assert len(driver.commands) == 1


@pytest.mark.parametrize(
    ("fields", "outcome"), [({"uid": "another"}, "Gone"), ({"expires": moment(NOW - 1)}, "Expired")]
)
def test_a_command_that_an_evictor_found_void_causes_no_back_off(fields, outcome):
    driver, command = settling(foreign(**fields))
    driver.answer(command, outcome)
    driver.wait(10)
    assert len(driver.commands) == 1


def test_commands_for_unknown_pods_hold_nothing_and_spend_no_cap():
    driver, command = settling(foreign(uid="another"))
    for at in range(60):
        driver.engine.apply_eviction(replace(command, id=f"junk-{at}", pod=f"shop/junk-{at}", node="n1"))
    driver.wait(10)
    assert len(driver.commands) == 1


def test_a_command_that_overtakes_its_pod_is_no_vain_move():
    driver, _ = settling(foreign(pod="shop/new-1", uid="new-1"))
    driver.successor(driver.objects[b"Pod/shop/web-1"], "n1")
    driver.wait(120)
    assert driver.commands == []
    driver.wait(400)
    assert (len(driver.commands), driver.landings) == (1, [])


@pytest.mark.parametrize(
    ("issued", "expires", "held_until"),
    [(-7200, 120, 120), (0, 7200, 7200), (10**9, 10**9 + 120, 86400)],
    ids=["issued long ago", "long-lived", "from the future"],
)
def test_a_command_books_its_move_for_as_long_as_an_evictor_would_take_it(issued, expires, held_until):
    driver, _ = settling(foreign(issued=moment(NOW + issued), expires=moment(NOW + expires)))
    driver.skip_to(NOW + held_until - 5)
    assert (driver.commands, driver.blocked(), driver.status().outstanding_commands) == ([], None, 1)
    driver.wait(320)
    assert len(driver.commands) == 1


@pytest.mark.parametrize(
    "fields", [{"target": "nowhere"}, {"target": ""}, {"pod": ""}, {"method": "surge"}, {"controller": "x"}]
)
def test_a_command_that_makes_no_sense_only_delays_the_repair(fields):
    driver, _ = settling(foreign(**fields))
    driver.wait(425)
    assert len(driver.commands) == 1


def test_a_budget_is_not_spent_twice_on_moves_under_way():
    shared = replace(budget("any", 1), selector=())
    driver = draining(shared, *replicas("api", "n1", "spare"), *replicas("web", "n1", "spare"))
    driver.wait(10)
    assert (len(driver.commands), driver.blocked()) == (1, "DisruptionBudget")


def test_a_replacement_that_is_refused_holds_the_namespace(perhaps_restart):
    owner = ReplicaSet(namespace="shop", name="web-r1", replicas=2)
    driver = draining(owner, *replicas("web", "n1", "n1"))
    old = driver.evict(driver.commands[0])
    driver.put(replace(owner, create_failing=True))
    driver.delete(old)
    driver.put(*replicas("api", "n1", "n1"))
    assert driver.blocked("api") == "Backoff"
    driver.wait(3600)
    perhaps_restart(driver)
    assert (len(driver.commands), driver.blocked("api")) == (1, "Backoff")
    assert [(landing.pod, landing.helped) for landing in driver.landings] == [(None, False)]
    assert "admission or a quota" in driver.status().held_namespaces["shop"]

    driver.successor(old, "spare")
    assert (driver.blocked("api"), driver.status().held_namespaces) == (None, {})


def test_a_second_pod_is_not_moved_without_a_fit_while_the_first_is_pending(perhaps_restart):
    pods = [pod for app in ("api", "web") for pod in replicas(app, "n1", "n1", node_selector=select(pool=app))]
    driver = Driver([node("n1"), *pods], only=("NodeAffinity",), rules={"NodeAffinity": {"withoutFit": True}})
    old = driver.evict(driver.commands[0])
    new = driver.successor(old, None, phase="Pending", ready=False)
    driver.delete(old)
    driver.wait(3600)
    perhaps_restart(driver)
    assert len(driver.commands) == 1
    driver.put(node("n2", cpu=1, labels={"pool": "api"}), replace(new, node="n2", phase="Running", ready=True))
    driver.wait(1)
    assert len(driver.commands) == 2
