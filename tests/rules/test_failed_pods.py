import pytest

from streamer.model.pod import Trouble
from tests.rules.scenarios import LOOPING, aged, only
from tests.support.building import check, moves, node
from tests.support.driving import Driver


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
