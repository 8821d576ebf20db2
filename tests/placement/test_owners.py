import pytest

from streamer.model.objects import Deployment, ReplicaSet
from streamer.placement.owners import min_ready_seconds
from tests.placement.scenarios import indexed, unbound


@pytest.mark.parametrize(
    ("owners", "seconds"),
    [
        ([], 0),
        ([ReplicaSet(namespace="shop", name="web-r1", min_ready_seconds=5)], 5),
        (
            [
                Deployment(namespace="shop", name="web", min_ready_seconds=9),
                ReplicaSet(namespace="shop", name="web-r1"),
            ],
            9,
        ),
        ([ReplicaSet(namespace="shop", name="web-r0", min_ready_seconds=5)], 0),
    ],
)
def test_min_ready_seconds_comes_from_the_pods_replica_set_or_its_deployment(owners, seconds):
    _, member = indexed([*owners, *unbound()])
    assert min_ready_seconds(member.group.controller) == seconds
