"""How a move ends, and what its landing and its violation then say."""

import pytest
from msgspec.structs import replace

from streamer.engine.evictions.states import EvictionEvent, EvictionState, after
from streamer.model.errors import IllegalTransition
from streamer.model.objects import Deployment, ReplicaSet
from tests.support.building import budget, node, replicas, term
from tests.support.driving import Driver, draining


def owners(wanted, min_ready_seconds=0):
    same = {"namespace": "shop", "replicas": wanted, "min_ready_seconds": min_ready_seconds}
    return [Deployment(name="web", strategy="RollingUpdate", **same), ReplicaSet(name="web-r1", **same)]


def landings(driver):
    return [(landing.pod, landing.node, landing.helped) for landing in driver.landings]


@pytest.mark.parametrize(
    ("state", "event"),
    [(EvictionState.LANDED, EvictionEvent.POD_RUNNING), (EvictionState.RELEASED, EvictionEvent.ABANDONED)],
)
def test_an_illegal_transition_raises(state, event):
    with pytest.raises(IllegalTransition, match=state.name):
        after(state, event)


def warming_up():
    driver = draining(*owners(2, min_ready_seconds=120), *replicas("web", "n1", "n1"))
    old = driver.evict(driver.commands[0])
    driver.delete(old)
    return driver, driver.successor(old, "spare")


def test_a_move_lasts_until_its_replacement_has_been_ready_for_min_ready_seconds(perhaps_restart):
    driver, _ = warming_up()
    perhaps_restart(driver)
    driver.wait(119)
    assert (len(driver.commands), driver.landings) == (1, [])
    driver.wait(1)
    assert (len(driver.commands), landings(driver)) == (2, [("shop/new-1", "spare", True)])


def test_a_replacement_that_keeps_failing_before_it_is_available_did_not_help():
    driver, new = warming_up()
    for _ in range(5):
        driver.wait(100)
        driver.put(replace(new, ready=False))
        driver.put(new)
    assert (len(driver.commands), landings(driver)) == (1, [("shop/new-1", "spare", False)])


def test_a_move_ends_soon_when_its_owner_no_longer_wants_a_replacement():
    driver = draining(*owners(3), *replicas("web", "n1", "spare", "spare"))
    driver.delete(driver.evict(driver.commands[0]))
    driver.put(*owners(2))
    driver.wait(30)
    assert (landings(driver), driver.status().held_namespaces) == ([(None, None, False)], {})


def surging(lands_on="n2"):
    web = replicas("web", "n1", affinity=(term("db"),))
    driver = Driver([node("n1"), node("n2"), *owners(1), *replicas("db", "n2"), *web], surge=True)
    driver.put(released := replace(web[0], released=True))
    return driver, web[0], released, driver.successor(web[0], lands_on, ready=False)


def test_a_slow_surge_is_given_more_time_and_counts_as_one_move(perhaps_restart):
    driver, _, released, new = surging()
    driver.wait(100)
    perhaps_restart(driver)
    first, renewal = driver.commands
    assert (first.method, renewal.renews, renewal.expires > first.expires) == ("surge", first.id, True)
    driver.wait(30)
    driver.answer(first, "Expired")
    driver.put(replace(new, ready=True))
    driver.evict(renewal)
    driver.delete(released)
    assert [(landing.eviction, landing.helped) for landing in driver.landings] == [(first.id, True)]
    assert (driver.open, driver.status().recent_evictions) == ({}, 1)


def test_a_surge_that_is_given_back_backs_off_and_its_landing_names_the_spare_pod():
    driver, old, _, new = surging(lands_on="n1")
    driver.answer(driver.commands[0], "Failed", "NoBetter")
    driver.put(old)
    driver.delete(new)
    assert (landings(driver), driver.status().recent_evictions) == ([("shop/new-1", "n1", False)], 0)
    driver.wait(200)
    assert (len(driver.commands), driver.blocked()) == (1, "Backoff")


def test_a_surges_spare_pod_opens_no_violation():
    driver, old, _, new = surging(lands_on="n1")
    driver.put(replace(new, ready=True))
    driver.put(old)
    driver.wait(1)
    driver.delete(new)
    driver.wait(200)
    assert {violation.rule for violation in driver.published} == {"PodAffinity"}


def test_a_surges_spare_pod_cures_no_violation_before_the_old_pod_has_left(perhaps_restart):
    pods = replicas("web", "n1", "n1")
    driver = Driver([node("n1"), node("n2"), budget("web", 0), *owners(2), *pods], only=("SingleNode",), surge=True)
    old = driver.pod_of(driver.commands[0])
    driver.put(replace(old, released=True))
    new = driver.successor(old, "n2", ready=False)
    perhaps_restart(driver)
    driver.answer(driver.commands[0], "Refused", "KillSwitch")
    driver.put(old)
    driver.delete(new)
    assert {violation.state for violation in driver.published} == {"open"}


def test_a_pod_that_its_owner_deletes_after_a_give_back_is_no_move_that_helped():
    driver, old, _, new = surging()
    driver.put(replace(new, ready=True))
    driver.put(replace(old, terminating=True))
    driver.answer(driver.commands[0], "Failed", "GivenBack")
    driver.delete(old)
    driver.wait(130)
    assert landings(driver) == [("shop/new-1", "n2", False)]


def stacked():
    pods = replicas("web", "n1", "n1", "n2", anti_affinity=(term("web"),))
    return Driver([node("n1"), node("n2"), *owners(3), *pods], only=("PodAntiAffinity",)), pods


@pytest.mark.parametrize(
    "die",
    [
        lambda driver, pods: driver.delete(pods[0]),
        lambda driver, pods: driver.put(replace(pods[0], terminating=True)),
        lambda driver, pods: driver.put(replace(pods[0], phase="Failed", ready=False)),
        lambda driver, pods: driver.delete(node("n1")),
    ],
    ids=["deleted", "terminating", "failed", "its node is deleted"],
)
def test_a_violation_that_ends_because_its_pods_died_is_not_cured(die):
    driver, pods = stacked()
    die(driver, pods)
    assert driver.published[-1].resolution == "Gone"


def test_a_violation_that_its_owner_ends_by_scaling_down_is_cured():
    driver, pods = stacked()
    driver.put(*owners(2))
    driver.delete(pods[0])
    assert driver.published[-1].resolution == "Cured"


def test_a_dry_run_does_not_turn_a_death_into_a_cure():
    driver = draining(*owners(2), *replicas("web", "n1", "spare"))
    driver.answer(driver.commands[0], "DryRun")
    driver.delete(driver.pod_of(driver.commands[0]))
    assert driver.published[-1].resolution == "Gone"


@pytest.mark.parametrize("fail", [True, False])
def test_a_command_that_nobody_has_carried_out_does_not_either(fail):
    pods = replicas("web", "n1", "n1")
    driver = draining(*pods)
    driver.put(*(replace(pod, phase="Failed", ready=False) for pod in pods)) if fail else driver.delete(*pods)
    assert driver.published[-1].resolution == "Gone"


def test_a_move_has_helped_though_the_old_pod_hangs_on():
    driver = draining(*replicas("web", "n1", "spare"))
    driver.successor(driver.evict(driver.commands[0]), "spare")
    driver.wait(330)
    assert landings(driver) == [("shop/new-1", "spare", True)]
