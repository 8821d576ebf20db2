"""When a violation opens and resolves, and which resolution it gives."""

import pytest
from msgspec.structs import replace

from streamer.model.records import moment
from tests.engine.scenarios import APART, ONLY, owners, stacked, surging
from tests.support.building import NOW, budget, node, replicas, settings, term
from tests.support.driving import Driver, draining


def driver_with_stacked_pods():
    pods = replicas("web", "n1", "n1", "n2", anti_affinity=(term("web"),))
    return Driver([node("n1"), node("n2"), *owners(3), *pods], only=("PodAntiAffinity",)), pods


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
    driver, pods = driver_with_stacked_pods()
    die(driver, pods)
    assert driver.published[-1].resolution == "Gone"


def test_a_violation_that_its_owner_ends_by_scaling_down_is_cured():
    driver, pods = driver_with_stacked_pods()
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


def test_a_violation_says_why_it_resolved():
    pods = replicas("web", "n1", "n1", **APART)
    driver = Driver([node("n1"), *pods], **ONLY)
    driver.delete(*pods)
    driver.put(*pods)
    driver.engine.configure(settings(only=("NodeTaints",)))
    driver.advance()
    assert [v.resolution for v in driver.published if v.state == "resolved"] == ["Gone", "RuleOff"]


def test_a_restart_publishes_only_the_difference_and_keeps_since():
    driver = Driver([*stacked(), *replicas("api", "n1", "n1", anti_affinity=(term("api"),))], **ONLY)
    driver.wait(100)
    del driver.objects[key := b"Pod/shop/api-0"]
    driver.write(key, None)
    driver.published.clear()
    driver.restart()
    assert [(v.workload, v.state) for v in driver.published] == [("Deployment/api", "resolved")]
    assert [violation.since for violation in driver.open.values()] == [moment(NOW)]


def test_a_former_owners_late_writes_are_corrected():
    driver = Driver(stacked(), **ONLY)
    [true] = driver.open.values()
    driver.open["ghost"] = ghost = replace(true, id="ghost", workload="Deployment/ghost")
    driver.engine.see_violation("ghost", ghost)
    driver.engine.see_violation(driver.open.pop(true.id).id, None)
    driver.advance()
    assert driver.open == {true.id: true}
