"""Caps and back-offs, at their default timings, and across a restart of the processor."""

import pytest
from msgspec.structs import replace

from tests.support.building import NOW, node, replicas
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


def test_a_refusal_is_quoted_briefly_and_as_text():
    driver = draining(*replicas("web", "n1", "spare"))
    driver.answer(driver.commands[0], "Refused", message="\x1b[2J" + "no" * 400_000)
    driver.wait(130)
    [violation] = driver.open.values()
    assert "\\x1b[2Jnono" in violation.blocked_detail
    assert len(violation.blocked_detail) < 2000


def test_an_outdated_command_is_tried_again_soon_and_then_less_often(perhaps_restart):
    driver = draining(*replicas("web", "n1", "spare"))
    for tries, wait in enumerate((5, 10, 20), 1):
        driver.answer(driver.commands[-1], "Refused", "Outdated", "node n1 has changed")
        perhaps_restart(driver)
        driver.wait(wait - 1)
        [violation] = driver.open.values()
        assert (len(driver.commands), violation.blocked) == (tries, "Backoff")
        assert "node n1 has changed" in violation.blocked_detail
        driver.wait(1)
    assert ({command.pod for command in driver.commands}, driver.landings) == ({"shop/web-0"}, [])
