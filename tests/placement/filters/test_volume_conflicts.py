import pytest

from streamer.model.pod import Disk
from tests.placement.scenarios import bound_claim, refused, unbound
from tests.support.building import node, replicas


@pytest.mark.parametrize(
    ("mounted", "wanted", "clash"),
    [
        (Disk("gce:a"), Disk("gce:a"), True),
        (Disk("gce:a"), Disk("gce:b"), False),
        (Disk("gce:a", shareable=True), Disk("gce:a"), True),
        (Disk("gce:a", shareable=True), Disk("gce:a", shareable=True), False),
    ],
)
def test_two_pods_of_a_node_share_a_disk_only_if_both_read_it(mounted, wanted, clash):
    objects = [node("n1"), node("n2"), *replicas("db", "n1", disks=(mounted,)), *unbound(disks=(wanted,))]
    assert refused(*objects) == ({"n1": ["DiskConflict"]} if clash else {})


@pytest.mark.parametrize(
    ("single_pod", "user", "closed"),
    [(True, {}, True), (True, {"terminating": True}, True), (True, {"phase": "Succeeded"}, False), (False, {}, False)],
)
def test_a_read_write_once_pod_claim_that_is_in_use_closes_every_node(single_pod, user, closed):
    claims = {"claims": ("data",)}
    pods = [*replicas("db", "n1", pod=claims | user), *unbound(pod=claims)]
    refusals = refused(node("n1"), node("n2"), *bound_claim(single_pod=single_pod), *pods)
    assert refusals == ({"n1": ["ReadWriteOncePod"], "n2": ["ReadWriteOncePod"]} if closed else {})
