"""Violations on the stream: when they open, change and resolve, and when the state can't be trusted."""

import msgspec
import pytest
from msgspec.structs import replace

from streamer.model.heartbeat import KindState, Tally
from streamer.model.records import Pause, moment
from tests.support.building import NOW, node, replicas, settings, term
from tests.support.driving import Driver

APART = {"anti_affinity": (term("web"),)}
ONLY = {"only": ("PodAntiAffinity",)}


def stacked(*spare, count=2):
    return [node("n1"), *map(node, spare), *replicas("web", *["n1"] * count, **APART)]


def story(driver):
    return [(violation.state, violation.blocked) for violation in driver.published]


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


def test_a_blocked_move_happens_by_itself_when_a_node_joins():
    driver = Driver(stacked(), **ONLY)
    assert driver.blocked() == "NoFeasibleNode"
    driver.put(node("n2"))
    driver.wait(1)
    assert [command.target for command in driver.commands] == ["n2"]


def test_one_pod_against_three_moves_the_one():
    loner = replicas("x", "n1", "n3", anti_affinity=(term("web"),))
    driver = Driver([node("n1"), node("n2"), node("n3"), *replicas("web", "n1", "n1", "n1"), *loner], **ONLY)
    assert (driver.blocked("web"), driver.blocked("x")) == (None, None)
    driver.carry_out(driver.commands[0])
    assert ([command.pod for command in driver.commands], driver.open) == (["shop/x-0"], {})


def test_a_rule_that_only_reports_says_so_while_another_rule_moves_its_pod():
    driver = Driver(stacked("n2"))
    driver.wait(5)
    blocked = {violation.rule: violation.blocked for violation in driver.open.values()}
    assert blocked == {"PodAntiAffinity": None, "SingleNode": None, "Duplicates": "ReportOnly"}


def test_booked_room_is_not_given_twice():
    others = replicas("api", "n1", "n1", anti_affinity=(term("api"),))
    driver = Driver([*stacked(), node("n2", cpu=1), *others], **ONLY)
    driver.evict(driver.commands[0])
    driver.wait(10)
    assert (len(driver.commands), driver.blocked("web")) == (1, "NoFeasibleNode")


def test_a_follower_waits_to_see_where_its_anchor_lands():
    anchors = replicas("web", "n1", "n1", **APART)
    driver = Driver([node("n1"), node("n2"), node("n3"), *anchors], only=("PodAntiAffinity", "PodAffinity"))
    old = driver.evict(driver.commands[0])
    driver.put(*replicas("fan", "n1", "n3", affinity=(term("web"),)))
    assert driver.blocked("fan") == "Pacing"
    driver.successor(old, "n3")
    assert (len(driver.commands), driver.open) == (1, {})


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


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (b"Pod/shop/web-0", b"{"),
        (b"Pod/shop/web-0", b'{"name": 1}'),
        (b"Pod/shop/web-0", b'{"name": "\xff"}'),
        (b"Node//n1", msgspec.json.encode(node("other"))),
        (b"Node/shop/n1", msgspec.json.encode(replace(node("n1"), namespace="shop"))),
        (b"\xff", b"{}"),
        (b"Heartbeat//informer", b"[]"),
    ],
)
def test_an_unreadable_record_is_reported_and_changes_nothing(key, value):
    driver = Driver(stacked(), **ONLY)
    assert not driver.engine.apply_event(key, value, driver.now)
    driver.advance()
    assert (len(driver.published), driver.status().pods, driver.status().nodes) == (1, 2, 1)


def test_an_object_that_the_informer_wrote_and_we_cannot_read_makes_the_cluster_stale():
    driver = Driver(stacked(), **ONLY)
    driver.write(b"Pod/shop/future", b'{"name": ["of", "a", "later", "release"]}')
    driver.write(b"Gadget/shop/future", b"{}")
    driver.wait(31)
    assert driver.blocked() == "Stale"
    driver.write(b"Pod/shop/future", None)
    driver.wait(5)
    assert driver.blocked() == "NoFeasibleNode"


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


def test_a_foreign_record_is_never_acted_on():
    first, second = replicas("web", "n1", "n1", **APART)
    driver = Driver([node("n1"), node("n2"), first], **ONLY)
    driver.engine.apply_event(f"Pod/shop/{second.name}".encode(), msgspec.json.encode(second), driver.now)
    driver.advance()
    driver.wait(60)
    assert (driver.blocked(), driver.commands) == ("Stale", [])
