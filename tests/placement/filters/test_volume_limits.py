import pytest

from streamer.model.objects import CSINode, VolumeAttachment
from tests.placement.scenarios import bound_claim, refused, unbound
from tests.support.building import node, replicas

VOLUMES = [item for name in "abc" for item in bound_claim(name, {"driver": "disk", "handle": name})]
ATTACHED = VolumeAttachment(name="left-behind", node="n1", driver="disk", volume="pv-c")


@pytest.mark.parametrize(
    ("limits", "wanted", "others", "fits"),
    [
        pytest.param({"disk": 2}, "b", [], True, id="one slot left"),
        pytest.param({"disk": 1}, "b", [], False, id="none left"),
        pytest.param({"disk": 1}, "a", [], True, id="already attached"),
        pytest.param({"disk": 2}, "bc", [], False, id="two volumes for one slot"),
        pytest.param({"nfs": 0}, "b", [], True, id="another driver's limit"),
        pytest.param({"disk": 2}, "b", [ATTACHED], False, id="an attachment without a pod"),
    ],
)
def test_a_node_with_one_volume_attaches_only_as_many_as_its_driver_allows(limits, wanted, others, fits):
    pods = [*replicas("db", "n1", pod={"claims": ("a",)}), *unbound(pod={"claims": tuple(wanted)})]
    refusals = refused(node("n1"), CSINode(name="n1", limits=limits), *VOLUMES, *others, *pods)
    assert refusals == ({} if fits else {"n1": ["VolumeLimits"]})
