"""When the stream orders a move, and how moves under way bear on the next."""

from tests.engine.scenarios import APART, ONLY, stacked
from tests.support.building import node, replicas, term
from tests.support.driving import Driver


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
