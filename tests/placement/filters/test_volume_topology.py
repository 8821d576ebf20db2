import pytest

from streamer.model.labels import ZONE
from streamer.model.objects import PersistentVolumeClaim, StorageClass
from streamer.model.pod import NodeTerm
from tests.placement.scenarios import bound_claim, refused, unbound
from tests.support.building import node, select

IN_A = (NodeTerm(select(**{ZONE: "a"})),)
EVERY_NODE = ["a", "b", "bare"]


def unbound_claim(selected_node=None, **storage_class):
    claim = PersistentVolumeClaim(namespace="shop", name="data", storage_class="fast", selected_node=selected_node)
    return [claim, StorageClass(name="fast", **storage_class)]


@pytest.mark.parametrize(
    ("storage", "closed"),
    [
        pytest.param(bound_claim(), [], id="anywhere"),
        pytest.param(bound_claim(volume={"node_affinity": IN_A}), ["b", "bare"], id="node affinity"),
        pytest.param(bound_claim(volume={"zones": {ZONE: "a"}}), ["b"], id="zone label"),
        pytest.param(bound_claim(volume={"zones": {ZONE: "a__b"}}), [], id="two zones"),
        pytest.param(bound_claim(volume={"zones": {"failure-domain.beta.kubernetes.io/zone": "b"}}), ["a"], id="beta"),
        pytest.param([], EVERY_NODE, id="missing claim"),
        pytest.param(bound_claim(unusable=True), EVERY_NODE, id="lost claim"),
        pytest.param(unbound_claim(), EVERY_NODE, id="unbound and Immediate"),
        pytest.param(unbound_claim(waits_for_consumer=True, topologies=IN_A), ["b", "bare"], id="allowed topologies"),
        pytest.param(unbound_claim("b", waits_for_consumer=True), ["a", "bare"], id="being provisioned"),
    ],
)
def test_a_pod_goes_only_where_its_volume_can(storage, closed):
    objects = [node("a", "a"), node("b", "b"), node("bare"), *storage, *unbound(pod={"claims": ("data",)})]
    assert refused(*objects) == {name: ["VolumeTopology"] for name in closed}
