import pytest

from streamer.model.pod import Condition, Owner, Trouble
from streamer.model.records import moment
from tests.rules.scenarios import HOUR, LOOPING, aged, only
from tests.support.building import NOW, blocked, check, moves, node
from tests.support.driving import Driver

COMPLETED = Condition("Initialized", "True", "PodCompleted", moment(NOW - HOUR))


def test_the_oldest_pods_restart_first_and_may_come_back_to_their_own_node():
    report = check([node("n1", cpu=12), *aged(*range(12))], **only("PodLifetime", maxAge="90m"))
    assert moves(report) == [(f"web-{n}", "n1") for n in range(11, 1, -1)]


def test_a_restart_needs_a_node_that_takes_the_replacement():
    report = check([node("n1", cordoned=True), *aged(5, 5)], **only("PodLifetime", maxAge="1h"))
    assert (moves(report), blocked(report)) == ([], {("web", "PodLifetime"): "NoFeasibleNode"})


def test_a_timer_opens_the_violation_and_the_restart_closes_it():
    driver = Driver([node("n1"), *aged(0, 0.99)], **only("PodLifetime", maxAge="1h"))
    driver.wait(35)
    assert driver.published == []
    driver.wait(1)
    [command] = driver.commands
    driver.carry_out(command)
    assert (command.pod, driver.open) == ("shop/web-1", {})
    assert [(landing.node, landing.helped) for landing in driver.landings] == [("n1", True)]


@pytest.mark.parametrize(
    ("arguments", "fields", "violates"),
    [
        ({"states": ["Pending"]}, {}, False),
        ({"states": ["ContainerCreating"]}, {"phase": "Pending"}, True),
        ({"states": ["PodInitializing"]}, {"phase": "Pending"}, False),
        ({"states": ["ContainerCreating"]}, {"phase": "Pending", "trouble": Trouble(regular=LOOPING)}, False),
        ({"states": ["Pending"]}, {"phase": "Pending", "node": None}, False),
        ({"states": ["NodeLost"]}, {"trouble": Trouble("NodeLost")}, True),
        ({"states": ["Error"]}, {"trouble": Trouble(init=LOOPING)}, False),
        ({"states": ["Error"], "includingInitContainers": True}, {"trouble": Trouble(init=LOOPING)}, True),
        ({"states": ["Error"]}, {"trouble": Trouble(ephemeral=LOOPING)}, False),
        ({"states": ["Error"], "includingEphemeralContainers": True}, {"trouble": Trouble(ephemeral=LOOPING)}, True),
        ({"exitCodes": [2]}, {"trouble": Trouble(regular=LOOPING)}, True),
        ({"exitCodes": [1], "states": ["Error"]}, {"trouble": Trouble(regular=LOOPING)}, False),
        ({"conditions": [{"status": "True", "minAge": "1h"}]}, {"trouble": Trouble(conditions=(COMPLETED,))}, True),
        ({"conditions": [{"minAge": "61m"}]}, {"trouble": Trouble(conditions=(COMPLETED,))}, False),
        ({"conditions": [{"type": "Ready"}]}, {"trouble": Trouble(conditions=(COMPLETED,))}, False),
        ({}, {"terminating": True}, False),
    ],
)
def test_a_pod_must_match_each_list(arguments, fields, violates):
    report = check([node("n1"), *aged(2, **fields)], **only("PodLifetime", maxAge="1h", **arguments))
    assert bool(report.violations) == violates


def test_a_finished_pod_is_removed_and_no_replacement_is_awaited():
    done = aged(2, phase="Succeeded", ready=False, owner=Owner("Job", "backup"))
    driver = Driver([node("n1", cordoned=True), *done], **only("PodLifetime", maxAge="1h"))
    [command] = driver.commands
    driver.delete(driver.evict(command))
    assert command.target is None
    assert [(landing.pod, landing.helped) for landing in driver.landings] == [(None, True)]
