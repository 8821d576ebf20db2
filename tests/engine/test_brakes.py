"""Pacing, back-offs and the breaker, at their default timings, and across a restart of the processor."""

import pytest
from msgspec.structs import replace

from streamer.model.objects import ReplicaSet
from streamer.model.records import Eviction, moment
from tests.support.building import NOW, budget, node, replicas, select
from tests.support.driving import Driver, draining


def test_a_workload_makes_one_move_at_a_time(perhaps_restart):
    driver = draining(*replicas("web", "n1", "n1", "n1"))
    old = driver.evict(driver.commands[0])
    new = driver.successor(old, "spare", ready=False)
    perhaps_restart(driver)
    driver.delete(old)
    driver.wait(60)
    assert (len(driver.commands), driver.blocked()) == (1, None)
    driver.put(replace(new, ready=True))
    assert len(driver.commands) == 2


@pytest.mark.parametrize("cap", ["inFlightPerNode", "inFlightPerNamespace", "inFlightPerCluster"])
def test_a_cap_in_flight_holds_the_next_move_until_one_has_ended(cap, perhaps_restart):
    pods = [pod for app in ("api", "cart", "web") for pod in replicas(app, "n1", "spare")]
    driver = draining(*pods, limits={cap: 2})
    perhaps_restart(driver)
    driver.wait(60)
    [held] = [violation for violation in driver.open.values() if violation.blocked]
    assert (len(driver.commands), held.blocked) == (2, "Pacing")
    assert cap in held.blocked_detail
    driver.carry_out(driver.commands[0])
    driver.wait(2)
    assert len(driver.commands) == 3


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


def test_an_eviction_counts_though_both_roles_died_before_its_result():
    driver = draining(*replicas("web", "n1", "n1", "n1"))
    [command] = driver.commands
    old = driver.pod_of(command)
    driver.delete(old)
    new = driver.successor(old, "spare", ready=False)
    driver.answer(command, "Gone")
    driver.restart()
    assert len(driver.commands) == 1
    driver.put(replace(new, ready=True))
    assert [landing.eviction for landing in driver.landings] == [command.id]


def test_a_restart_does_not_take_earlier_dry_runs_for_moves():
    driver = draining(*replicas("web", "n1", "spare"))
    driver.answer(driver.commands[0], "DryRun")
    driver.wait(430)
    old = driver.evict(driver.commands[1])
    driver.restart()
    driver.successor(old, "spare")
    driver.delete(old)
    assert [landing.eviction for landing in driver.landings] == [driver.commands[1].id]


def test_a_command_is_outstanding_until_it_has_expired_by_the_clusters_clock_too():
    driver = draining(*replicas("web", "n1", "n1"))
    driver.heartbeat = {"time": moment(NOW + 110)}
    driver.skip_to(NOW + 130)
    assert driver.status().outstanding_commands == 1
    driver.heartbeat = None
    driver.wait(15)
    assert driver.status().outstanding_commands == 0


def test_a_budget_is_not_spent_twice_on_moves_under_way():
    shared = replace(budget("any", 1), selector=())
    driver = draining(shared, *replicas("api", "n1", "spare"), *replicas("web", "n1", "spare"))
    driver.wait(10)
    assert (len(driver.commands), driver.blocked()) == (1, "DisruptionBudget")


@pytest.mark.parametrize(
    ("cap", "on", "namespace"),
    [
        (5, lambda at: "n0", lambda at: "shop"),
        (20, lambda at: f"n{at}", lambda at: "shop"),
        (50, "n{}".format, "s{}".format),
    ],
    ids=["node", "namespace", "cluster"],
)
def test_caps_hold_for_ten_minutes(cap, on, namespace, perhaps_restart):
    apps = range(cap + 1)
    pods = [pod for at in apps for pod in replicas(f"a{at}", on(at), pod={"namespace": namespace(at)})]
    driver = draining(*pods, nodes=[f"n{at}" for at in apps], lift=("LastReplica",))
    for command in list(driver.commands):
        old = driver.evict(command)
        driver.successor(old, "spare")
        driver.delete(old)
    perhaps_restart(driver)
    driver.wait(599)
    assert (len(driver.commands), [v.blocked for v in driver.open.values()]) == (cap, ["Pacing"])
    driver.wait(1)
    assert len(driver.commands) == cap + 1


def test_the_daily_cap_counts_moves_that_helped(perhaps_restart):
    nodes = [f"n{at}" for at in range(11)]
    driver = draining(*replicas("web", *nodes), nodes=nodes)
    for made in range(10):
        driver.carry_out(driver.commands[made])
    perhaps_restart(driver)
    assert (len(driver.commands), driver.blocked()) == (10, "Pacing")
    driver.skip_to(NOW + 86400 - 10)
    driver.wait(9)
    assert len(driver.commands) == 10
    driver.wait(1)
    assert len(driver.commands) == 11


def test_vain_moves_back_off_and_after_three_wait_for_a_change(perhaps_restart):
    driver = Driver([node("n1"), node("n2"), *replicas("web", "n1", "n1")], only=("SingleNode",))
    for made, wait in enumerate((300, 600), 1):
        driver.carry_out(driver.commands[-1], node="n1")
        perhaps_restart(driver)
        driver.wait(wait - 1)
        assert (len(driver.commands), driver.blocked()) == (made, "Backoff")
        driver.wait(1)
    driver.carry_out(driver.commands[2], node="n1")
    perhaps_restart(driver)
    driver.skip_to(NOW + 3 * 86400)
    driver.wait(10)
    assert (len(driver.commands), driver.blocked()) == (3, "Backoff")
    assert [landing.helped for landing in driver.landings] == [False] * 3
    driver.put(node("n3"))
    driver.wait(1)
    assert len(driver.commands) == 4


def test_a_dry_run_is_repeated_with_a_back_off_that_a_real_evictor_ends(perhaps_restart):
    driver = draining(*replicas("web", "n1", "n1"))
    driver.answer(driver.commands[0], "DryRun")
    driver.wait(120)
    assert driver.blocked() is None
    driver.wait(5)
    perhaps_restart(driver)
    assert driver.blocked() == "Backoff"
    driver.wait(295)
    assert len(driver.commands) == 2
    driver.wait(600)
    assert (len(driver.commands), driver.landings) == (2, [])
    driver.heartbeat = {"evictor": "executing"}
    driver.wait(6)
    assert len({command.id for command in driver.commands}) == 3


@pytest.mark.parametrize(("reason", "second"), [("Admission", "shop/web-1"), ("DisruptionBudget", "shop/web-0")])
def test_a_refused_pod_is_passed_over_unless_the_cause_was_passing(reason, second, perhaps_restart):
    driver = draining(*replicas("web", "n1", "n1"))
    driver.answer(driver.commands[0], "Refused", reason)
    perhaps_restart(driver)
    driver.wait(125)
    assert [command.pod for command in driver.commands] == ["shop/web-0", second]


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


def test_a_refusal_is_quoted_briefly_and_as_text():
    driver = draining(*replicas("web", "n1", "spare"))
    driver.answer(driver.commands[0], "Refused", message="\x1b[2J" + "no" * 400_000)
    driver.wait(130)
    [violation] = driver.open.values()
    assert "\\x1b[2Jnono" in violation.blocked_detail
    assert len(violation.blocked_detail) < 2000
