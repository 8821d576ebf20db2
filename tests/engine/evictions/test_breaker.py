"""What holds a whole cluster, and what must not."""

import pytest
from msgspec.structs import replace

from streamer.model.objects import Taint
from streamer.model.records import moment
from tests.support.building import DRAIN, NOW, node, replicas
from tests.support.driving import DRAINING, Driver, draining


def fleet(size, zones=1, *others, **options):
    nodes = [node(f"f{at}", f"z{at % zones}") for at in range(size)]
    objects = [*nodes, node("n1", taints=(DRAIN,)), *replicas("web", "n1", "n1"), *others]
    return nodes, Driver(objects, **{"settle": "1m"} | DRAINING | options)


@pytest.mark.parametrize("loss", [{"ready": "False"}, {"ready": "Unknown"}, {"cordoned": True}])
def test_lost_nodes_hold_the_cluster_until_five_minutes_after(loss, perhaps_restart):
    nodes, driver = fleet(45, zones=3)
    taint = Taint("node.kubernetes.io/not-ready", "NoSchedule")  # Without it the scheduler might choose such a node.
    driver.put(*(replace(each, taints=(taint,) if "ready" in loss else (), **loss) for each in nodes[:9:3]))
    driver.wait(1000)
    perhaps_restart(driver)
    assert "z0" in driver.status().degraded
    driver.put(nodes[0])
    driver.wait(100)
    perhaps_restart(driver)
    driver.wait(199)
    assert (driver.blocked(), driver.commands) == ("ClusterDegraded", [])
    driver.wait(1)
    assert driver.commands


@pytest.mark.parametrize(("size", "lost"), [(4, 2), (16, 3)])
def test_fewer_than_three_nodes_or_than_a_fifth_hold_nothing(size, lost):
    nodes, driver = fleet(size)
    driver.put(*(replace(each, cordoned=True) for each in nodes[:lost]))
    assert driver.blocked() == "Settling"


def test_nodes_that_join_unready_are_not_lost():
    _, driver = fleet(3)
    driver.put(*(node(f"new{at}", ready="False") for at in range(9)))
    assert driver.blocked() == "Settling"


def test_spot_nodes_that_are_replaced_hold_nothing_once_they_are_gone():
    nodes, driver = fleet(9, zones=3)
    driver.put(*(replace(each, cordoned=True) for each in nodes[:3]))
    driver.wait(15)
    driver.delete(*nodes[:3])
    driver.put(*(node(f"spot{at}") for at in range(3)))
    assert driver.status().degraded is None
    driver.wait(45)
    assert driver.commands


def test_a_node_that_joins_does_not_end_an_outage_at_once():
    nodes, driver = fleet(15)
    driver.put(*(replace(each, ready="Unknown") for each in nodes[:3]))
    driver.wait(70)
    driver.put(node("new", "z0", ready="False"))
    assert driver.status().degraded_until == moment(NOW + 370)


def test_nodes_that_are_deleted_after_a_long_outage_leave_a_cooldown():
    nodes, driver = fleet(9, zones=3)
    driver.put(*(replace(each, ready="Unknown") for each in nodes[:3]))
    driver.wait(600)
    driver.delete(*nodes[:3])
    assert driver.status().degraded_until == moment(NOW + 900)


@pytest.mark.parametrize(
    ("breaker", "opens"), [({"lostNodes": 0}, False), ({"lostNodesPercent": 50}, False), ({}, True)]
)
def test_the_share_of_lost_nodes_can_be_set(breaker, opens):
    nodes, driver = fleet(9, breaker=breaker)
    driver.put(*(replace(each, cordoned=True) for each in nodes[:3]))
    assert bool(driver.status().degraded) == opens


def break_workloads(driver, count, seconds_apart=0):
    """Each has one replica, so none is repaired."""
    driver.put(node("n2", taints=(DRAIN,)))
    pods = [pod for at in range(count) for pod in replicas(f"a{at}", f"n{1 + at % 2}")]
    for pod in pods:
        driver.wait(seconds_apart)
        driver.put(pod)
    return pods


@pytest.mark.parametrize(("workloads", "seconds_apart", "spike"), [(20, 0, True), (19, 0, False), (20, 16, False)])
def test_a_spike_of_new_violations_holds_the_cluster(workloads, seconds_apart, spike):
    _, driver = fleet(3)
    break_workloads(driver, workloads, seconds_apart)
    driver.wait(30)
    assert bool(driver.status().degraded) == spike
    driver.wait(300)
    assert driver.status().degraded is None


def test_a_spike_holds_the_cluster_before_its_first_move_is_due():
    nodes, driver = fleet(3, 1, *(pod for at in range(25) for pod in replicas(f"a{at}", "f0", "f1")))
    driver.put(*(replace(each, taints=(DRAIN,)) for each in nodes[:2]))
    driver.wait(329)
    assert (driver.blocked(), driver.commands) == ("ClusterDegraded", [])
    driver.wait(1)
    assert driver.commands


def test_one_tainted_node_is_no_spike():
    nodes, driver = fleet(3, 1, *(pod for at in range(25) for pod in replicas(f"a{at}", "f0", "f1")))
    driver.put(replace(nodes[0], taints=(DRAIN,)))
    driver.wait(60)
    assert (driver.status().degraded, bool(driver.commands)) == (None, True)


def test_blips_are_no_spike():
    _, driver = fleet(3)
    for _ in range(3):
        pods = break_workloads(driver, 30)
        driver.wait(20)
        driver.delete(*pods)
    assert (driver.status().degraded, len(driver.commands)) == (None, 1)


def test_findings_that_are_only_reported_are_no_spike():
    _, driver = fleet(3, evict=())
    break_workloads(driver, 30)
    driver.wait(60)
    assert (len(driver.open), driver.status().degraded) == (31, None)


def test_a_spike_ends_when_its_cause_is_put_right():
    _, driver = fleet(3)
    pods = break_workloads(driver, 30)
    driver.wait(90)
    assert driver.commands == []
    driver.delete(*pods)
    assert (driver.status().degraded, len(driver.commands)) == (None, 1)


@pytest.mark.parametrize(
    ("breaker", "spike"),
    [({}, False), ({"spikePercent": 5}, True), ({"spikePercent": 5, "spikeWorkloads": 0}, False)],
)
def test_a_spike_is_measured_against_the_size_of_the_cluster(breaker, spike):
    healthy = [pod for at in range(400) for pod in replicas(f"fine{at}", "f0")]
    _, driver = fleet(3, 1, *healthy, breaker=breaker)
    break_workloads(driver, 30)
    driver.wait(30)
    assert bool(driver.status().degraded) == spike


def test_what_is_found_on_first_sight_is_no_spike():
    driver = draining(*(pod for at in range(30) for pod in replicas(f"a{at}", "n1")))
    driver.wait(60)
    assert driver.status().degraded is None


def test_an_inherited_hold_lasts_no_longer_than_the_cooldown():
    driver = draining(*replicas("web", "n1", "n1"), settle="10s")
    driver.engine.inherit(replace(driver.status(), degraded="a spike", degraded_until=moment(NOW + 7200)))
    driver.wait(299)
    assert driver.blocked() == "ClusterDegraded"
    driver.wait(10)
    assert len(driver.commands) == 1
