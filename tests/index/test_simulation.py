"""The index changes nothing that it is given, and a simulation leaves nothing behind."""

from copy import deepcopy
from random import Random

import pytest

from streamer.engine.audit import Audit
from streamer.index.cluster import Cluster
from streamer.index.simulation import simulate
from streamer.model.labels import HOSTNAME
from streamer.model.pod import Owner, PodTerm
from tests.support.building import NOW, UNPROTECTED, node, replicas, select, settings
from tests.support.random_worlds import POD_NAME, Dice


@pytest.mark.parametrize("seed", range(5))
def test_the_objects_that_are_indexed_stay_as_they_were(seed):
    objects = deepcopy(Dice(Random(seed)).cluster())
    fields = [[getattr(item, name) for name in item.__struct_fields__] for item in objects]
    audit = Audit("test", settings(lift=UNPROTECTED), objects, NOW)
    audit.add_pods(objects[-3:])
    audit.plan()
    for item, before in zip(objects, fields, strict=True):
        assert all(getattr(item, name) is value for name, value in zip(item.__struct_fields__, before, strict=True))


def layout(cluster):
    groups = {group: (set(group.members), group.references, group.counted_in) for group in cluster.groups()}
    return groups, set(cluster.constraints.counters), cluster.grouping.ignored_labels


def test_a_simulation_undoes_the_regrouping_that_a_new_selector_causes():
    cluster = Cluster()
    for at, name in enumerate(("n1", "n2", "n2")):
        own = {"owner": Owner("StatefulSet", "db"), "labels": {"app": "db", POD_NAME: f"db-{at}"}}
        cluster.put(node(name))
        cluster.put(*replicas("db", name, first=at, pod=own))
    [follower] = replicas("backup", "n1", affinity=(PodTerm(HOSTNAME, select(**{POD_NAME: "db-1"})),))
    before = layout(cluster)

    with simulate(cluster) as outer:
        outer.remove(cluster.pod("shop", "db-2"))
        with simulate(cluster) as inner:
            [counter] = inner.add(follower).group.readings[0].affinity
            assert counter.live == {"n2": 1}
            assert cluster.pod("shop", "db-0").group is not cluster.pod("shop", "db-1").group
    assert layout(cluster) == before

    cluster.put(follower)
    assert cluster.pod("shop", "backup-0").group.readings[0].affinity[0].live == {"n2": 1}
