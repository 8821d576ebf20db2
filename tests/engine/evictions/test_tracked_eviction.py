"""How a move ends, and what its landing then says."""

from msgspec.structs import replace

from tests.engine.scenarios import owners, surging
from tests.support.building import replicas
from tests.support.driving import draining


def landings(driver):
    return [(landing.pod, landing.node, landing.helped) for landing in driver.landings]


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


def test_a_pod_that_its_owner_deletes_after_a_give_back_is_no_move_that_helped():
    driver, old, _, new = surging()
    driver.put(replace(new, ready=True))
    driver.put(replace(old, terminating=True))
    driver.answer(driver.commands[0], "Failed", "GivenBack")
    driver.delete(old)
    driver.wait(130)
    assert landings(driver) == [("shop/new-1", "n2", False)]


def test_a_move_has_helped_though_the_old_pod_hangs_on():
    driver = draining(*replicas("web", "n1", "spare"))
    driver.successor(driver.evict(driver.commands[0]), "spare")
    driver.wait(330)
    assert landings(driver) == [("shop/new-1", "spare", True)]
