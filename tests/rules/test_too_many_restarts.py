import pytest
from msgspec.structs import replace

from streamer.model.pod import Containers, Trouble
from tests.rules.scenarios import LOOPING, aged, only
from tests.support.building import check, moves, node
from tests.support.driving import Driver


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


def test_with_these_rules_off_a_restart_has_nothing_evaluated():
    [pod] = aged(1)
    cluster = Driver([node("n1"), pod]).engine.cluster
    cluster.put(replace(pod, trouble=Trouble(regular=LOOPING)))
    assert not cluster.dirty and not cluster.utilizations
