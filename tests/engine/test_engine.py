from msgspec.structs import replace

from streamer.model.records import moment
from tests.engine.scenarios import ONLY, stacked, story
from tests.support.building import NOW, node, replicas, term
from tests.support.driving import Driver


def test_a_violation_is_published_at_once_and_repaired_once_it_has_settled():
    driver = Driver(stacked("n2"), settle="1m", **ONLY)
    driver.wait(59)
    assert (story(driver), driver.commands) == ([("open", "Settling")], [])
    driver.wait(1)
    [command] = driver.commands
    assert (command.expires, command.cluster_uid) == (moment(NOW + 60 + 120), "uid")

    driver.carry_out(command)
    driver.wait(3600)
    assert story(driver) == [("open", "Settling"), ("open", None), ("resolved", None)]
    assert driver.published[-1].resolution == "Cured"
    assert [(landing.pod, landing.node, landing.helped) for landing in driver.landings] == [("shop/new-1", "n2", True)]
    assert driver.commands == [command]


def test_work_is_done_in_slices_without_changing_the_outcome():
    objects = [
        node("n1"),
        *(pod for app in range(40) for pod in replicas(f"a{app}", "n1", "n1", anti_affinity=(term(f"a{app}"),))),
    ]
    driver, slices = Driver([], **ONLY), 0
    for item in objects:
        driver.engine.put(replace(item))
    while driver.engine.next_wakeup <= driver.now:
        assert len(driver.engine.advance(driver.now, lambda: True).violations) <= 1
        slices += 1
    assert slices > 40
    assert len(driver.engine.violations) == 40
