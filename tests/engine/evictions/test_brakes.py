"""Pauses, the kill switch and windows."""

from streamer.model.records import Pause, moment
from tests.engine.scenarios import ONLY, stacked
from tests.support.building import NOW
from tests.support.driving import Driver


def test_a_pause_holds_until_its_end_and_is_acknowledged():
    driver = Driver(stacked("n2"), settle="10s", **ONLY)
    driver.engine.see_pauses([Pause(id="p", since=moment(NOW), until=moment(NOW + 7200))])
    driver.wait(7199)
    assert (driver.blocked(), driver.commands, driver.status().pauses) == ("Paused", [], ["p"])
    driver.wait(1)
    assert driver.status().outstanding_commands == 1
    driver.answer(driver.commands[0], "DryRun")
    assert driver.status().outstanding_commands == 0


def test_the_kill_switch_reads_as_a_pause():
    driver = Driver(stacked("n2"), settle="10s", **ONLY)
    driver.heartbeat = {"kill_switch": True}
    driver.wait(60)
    assert (driver.blocked(), driver.commands) == ("Paused", [])


def test_a_move_waits_for_its_window():
    in_an_hour = {"cron": "0 14 * * *", "duration": "1h", "timeZone": "Europe/Berlin"}
    driver = Driver(stacked("n2"), windows=[in_an_hour], **ONLY)
    driver.wait(3599)
    assert (driver.blocked(), driver.commands) == ("Paused", [])
    driver.wait(1)
    assert driver.commands
