"""A move waits until the informer's watches have caught up with its cause."""

from msgspec.structs import replace

from streamer.model.records import moment
from tests.engine.scenarios import APART, ONLY
from tests.support.building import node, replicas
from tests.support.driving import Driver


def busy_informer(driver, seconds):
    """Heartbeats that confirm only what was on the topic this long before."""
    driver.heartbeat = {"confirmed_until": moment(driver.now - seconds)}


def test_a_move_waits_until_the_watches_are_confirmed_past_its_cause():
    first, second = replicas("web", "n1", "n1", **APART)
    driver = Driver([node("n1"), node("n2"), first], **ONLY)
    driver.wait(1)
    busy_informer(driver, 1)
    driver.put(second)
    driver.wait(20)
    assert (driver.blocked(), driver.commands) == ("Settling", [])

    busy_informer(driver, 20)
    driver.beat()
    driver.advance()
    assert len(driver.commands) == 1


def test_a_new_violator_waits_for_confirmation_though_its_violation_has_settled():
    *old, new = replicas("web", "n1", "n1", "n1", **APART)
    driver = Driver([node("n1"), node("n2"), *old], settle="1m", **ONLY)
    driver.wait(59)
    busy_informer(driver, 1)
    driver.put(replace(new, deletion_cost=-1))  # The first to be moved.
    driver.wait(10)
    assert (driver.blocked(), driver.commands) == ("Settling", [])
