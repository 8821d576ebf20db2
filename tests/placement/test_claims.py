from streamer.model.objects import StorageClass
from streamer.model.pod import EphemeralVolume
from streamer.placement.claims import claims_of, claims_to_place
from tests.placement.scenarios import bound_claim, indexed
from tests.support.building import node, replicas


def test_a_running_pod_uses_its_own_ephemeral_claim_and_its_replacement_gets_a_new_one():
    pods = replicas("web", "n1", first=9, ephemeral=(EphemeralVolume("tmp"),), pod={"claims": ("data",)})
    default = StorageClass(name="fast", default=True)
    cluster, member = indexed([node("n1"), default, *bound_claim(), *bound_claim("web-9-tmp"), *pods])
    assert [claim.volume.name for claim in claims_of(cluster, member.pod)] == ["pv-data", "pv-web-9-tmp"]
    kept, new = claims_to_place(cluster, member.pod)
    assert (kept.volume.name, kept.fresh) == ("pv-data", False)
    assert (new.volume, new.fresh, new.storage_class) == (None, True, default)
