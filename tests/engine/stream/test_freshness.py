"""Nothing is published or evicted while the state can't be trusted."""

import msgspec
import pytest

from streamer.model.heartbeat import KindState, Tally
from streamer.model.records import moment
from tests.engine.scenarios import APART, ONLY, stacked, story
from tests.support.building import NOW, node, replicas, term
from tests.support.driving import Driver

SICK = {"kinds": {"Pod": KindState(False, Tally(), "silent")}}


@pytest.mark.parametrize("heartbeat", [None, SICK, {"kinds": {}}, {"time": moment(NOW)}, {"time": moment(NOW + 7200)}])
def test_a_stale_cluster_neither_opens_nor_resolves_nor_evicts(heartbeat):
    driver = Driver(stacked(), **ONLY)
    driver.heartbeat = heartbeat
    driver.wait(29)
    assert driver.blocked() == "NoFeasibleNode"
    driver.wait(2)
    driver.put(node("n2"), *replicas("api", "n1", "n1", anti_affinity=(term("api"),)))
    driver.wait(60)
    assert (story(driver)[1:], driver.commands) == ([("open", "Stale")], [])
    assert driver.status().stale

    driver.heartbeat = {}
    driver.wait(5)
    assert (len(driver.open), len(driver.commands), driver.status().stale) == (2, 2, None)


def test_one_bad_heartbeat_is_enough_to_hold_a_move():
    driver = Driver(stacked(), **ONLY)
    driver.heartbeat = SICK
    driver.wait(5)
    driver.put(node("n2"))
    driver.wait(2)
    assert (driver.blocked(), driver.commands) == ("Stale", [])


def test_a_record_that_the_informer_did_not_write_ends_in_a_replay():
    driver = Driver(stacked(), **ONLY)
    driver.engine.apply_event(b"Node//forged", msgspec.json.encode(node("forged", cpu=0)), driver.now)
    driver.wait(10)
    assert not driver.engine.needs_replay
    driver.wait(15)
    assert driver.engine.needs_replay


def test_an_object_that_the_informer_wrote_and_we_cannot_read_makes_the_cluster_stale():
    driver = Driver(stacked(), **ONLY)
    driver.write(b"Pod/shop/future", b'{"name": ["of", "a", "later", "release"]}')
    driver.write(b"Gadget/shop/future", b"{}")
    driver.wait(31)
    assert driver.blocked() == "Stale"
    driver.write(b"Pod/shop/future", None)
    driver.wait(5)
    assert driver.blocked() == "NoFeasibleNode"


def test_a_foreign_record_is_never_acted_on():
    first, second = replicas("web", "n1", "n1", **APART)
    driver = Driver([node("n1"), node("n2"), first], **ONLY)
    driver.engine.apply_event(f"Pod/shop/{second.name}".encode(), msgspec.json.encode(second), driver.now)
    driver.advance()
    driver.wait(60)
    assert (driver.blocked(), driver.commands) == ("Stale", [])
