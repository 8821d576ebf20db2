import pytest

from streamer.model.objects import Taint
from streamer.model.pod import Toleration
from tests.placement.scenarios import refused, unbound
from tests.support.building import DRAIN, node, replicas
from tests.support.scenarios import RED


@pytest.mark.parametrize(
    ("state", "spec", "filters"),
    [
        ({}, {"node_selector": RED}, ["NodeAffinity"]),
        ({"labels": {"pool": "red"}}, {"node_selector": RED}, []),
        ({}, {"pod": {"pin": "n2"}}, ["NodeAffinity"]),
        ({"cordoned": True}, {}, ["Cordon"]),
        ({"cordoned": True}, {"tolerations": (Toleration(operator="Exists"),)}, []),
        ({"taints": (DRAIN,)}, {}, ["NodeTaints"]),
        ({"taints": (DRAIN,)}, {"tolerations": (Toleration(DRAIN.key),)}, []),
        ({"taints": (Taint("spot", "PreferNoSchedule"),)}, {}, []),
        ({}, {"features": ("Swap",)}, ["NodeDeclaredFeatures"]),
        ({"cordoned": True, "cpu": 0}, {}, ["Cordon", "Resources"]),
    ],
)
def test_every_filter_that_refuses_a_node_is_named(state, spec, filters):
    assert refused(node("n1", **state), *unbound(**spec)).get("n1", []) == filters


@pytest.mark.parametrize(("priority", "reserved"), [(1, True), (0, True), (-1, False)])
def test_a_nominated_pod_keeps_its_room_from_pods_that_are_no_more_important(priority, reserved):
    nominee = replicas("db", None, priority=priority, pod={"nominated": "n1"})
    assert refused(node("n1", cpu=1), *nominee, *unbound()) == ({"n1": ["Resources"]} if reserved else {})
