"""What the commands and results on the topics amount to after a restart."""

from msgspec.structs import replace

from streamer.model.records import moment
from tests.support.building import NOW, replicas
from tests.support.driving import draining


def test_an_eviction_counts_though_both_roles_died_before_its_result():
    driver = draining(*replicas("web", "n1", "n1", "n1"))
    [command] = driver.commands
    old = driver.pod_of(command)
    driver.delete(old)
    new = driver.successor(old, "spare", ready=False)
    driver.answer(command, "Gone")
    driver.restart()
    assert len(driver.commands) == 1
    driver.put(replace(new, ready=True))
    assert [landing.eviction for landing in driver.landings] == [command.id]


def test_a_restart_does_not_take_earlier_dry_runs_for_moves():
    driver = draining(*replicas("web", "n1", "spare"))
    driver.answer(driver.commands[0], "DryRun")
    driver.wait(430)
    old = driver.evict(driver.commands[1])
    driver.restart()
    driver.successor(old, "spare")
    driver.delete(old)
    assert [landing.eviction for landing in driver.landings] == [driver.commands[1].id]


def test_a_command_is_outstanding_until_it_has_expired_by_the_clusters_clock_too():
    driver = draining(*replicas("web", "n1", "n1"))
    driver.heartbeat = {"time": moment(NOW + 110)}
    driver.skip_to(NOW + 130)
    assert driver.status().outstanding_commands == 1
    driver.heartbeat = None
    driver.wait(15)
    assert driver.status().outstanding_commands == 0
