"""PodLifetime, TooManyRestarts and FailedPods."""

import pytest
from msgspec.structs import replace

from streamer.model.pod import Condition, Containers, Owner, Trouble
from streamer.model.records import moment
from tests.support.building import NOW, blocked, check, moves, node, replicas
from tests.support.driving import Driver

HOUR = 3600
LOOPING = Containers(9, ("CrashLoopBackOff", "Error"), (2,))
COMPLETED = Condition("Initialized", "True", "PodCompleted", moment(NOW - HOUR))


def only(rule, **arguments):
    return {"only": (rule,), "rules": {rule: {"mode": "evict", **arguments}}}


def aged(*hours, **fields):
    pods = replicas("web", *["n1"] * len(hours), pod=fields)
    return [replace(pod, created=moment(NOW - age * HOUR)) for pod, age in zip(pods, hours, strict=True)]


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


@pytest.mark.parametrize(
    ("arguments", "trouble", "violates"),
    [
        ({"threshold": 9}, Trouble(regular=LOOPING), True),
        ({"threshold": 10}, Trouble(regular=LOOPING, init=LOOPING), False),
        ({"threshold": 18, "includingInitContainers": True}, Trouble(regular=LOOPING, init=LOOPING), True),
        ({"threshold": 9, "states": ["CrashLoopBackOff"]}, Trouble(regular=LOOPING), True),
        ({"threshold": 9, "states": ["CrashLoopBackOff"]}, Trouble(regular=Containers(9)), False),
    ],
)
def test_restarts_are_summed(arguments, trouble, violates):
    report = check([node("n1"), *aged(1, ready=False, trouble=trouble)], **only("TooManyRestarts", **arguments))
    assert moves(report) == [("web-0", "n1")] * violates


def test_a_restart_count_alone_opens_a_violation_and_further_ones_publish_nothing():
    [pod] = aged(1)
    driver = Driver([node("n1"), pod], **only("TooManyRestarts", threshold=3))
    for restarts, published in ((2, 0), (3, 1), (4, 1)):
        driver.put(replace(pod, trouble=Trouble(regular=Containers(restarts))))
        assert len(driver.published) == published


def test_with_these_rules_off_a_restart_has_nothing_judged():
    [pod] = aged(1)
    cluster = Driver([node("n1"), pod]).engine.cluster
    cluster.put(replace(pod, trouble=Trouble(regular=LOOPING)))
    assert not cluster.dirty and not cluster.utilizations


@pytest.mark.parametrize(
    ("arguments", "fields", "removed"),
    [
        ({}, {}, True),
        ({}, {"phase": "Succeeded"}, False),
        ({"minAge": "3h"}, {}, False),
        ({"reasons": ["Evicted"]}, {}, True),
        ({"reasons": ["OOMKilled"]}, {}, False),
        ({"reasons": ["Error"], "exitCodes": [2]}, {}, True),
        ({"exitCodes": [1]}, {}, False),
    ],
)
def test_failed_pods_are_removed_by_age_reason_and_exit_code(arguments, fields, removed):
    failed = {"phase": "Failed", "ready": False, "trouble": Trouble("Evicted", LOOPING)}
    report = check([node("n1"), *aged(2, **failed | fields)], **only("FailedPods", **arguments))
    assert moves(report) == [("web-0", None)] * removed


def test_a_failed_pod_is_removed_when_it_comes_of_age():
    driver = Driver([node("n1"), *aged(0.99, phase="Failed", ready=False)], **only("FailedPods"))
    driver.wait(35)
    assert driver.commands == []
    driver.wait(1)
    assert [command.pod for command in driver.commands] == ["shop/web-0"]
