"""Small clusters and settings that the tests of placement, the rules and planning share."""

from streamer.model.pod import NodeTerm
from tests.support.building import DRAIN, check, node, replicas, select
from tests.support.outcomes import DRAINING, slim

HARD = {"only": ("PodAffinity", "PodAntiAffinity", "TopologySpread", "NodeAffinity"), "lift": ("LastReplica",)}
DRAINING_UNGUARDED = {"only": ("NodeTaints",), "evict": ("NodeTaints",), "lift": ("LastReplica", "WorkloadDegraded")}
DRAINING_ONE = DRAINING | {"lift": ("LastReplica", "PersistentVolume", "WorkloadDegraded")}
RED = select(pool="red")
LIKES_RED = (NodeTerm(RED, weight=100),)
TAINTED_AND_FREE = [node("n1", taints=(DRAIN,)), node("n2")]


def check_draining(*objects, **options):
    return check([*TAINTED_AND_FREE, *objects], **DRAINING_UNGUARDED | options)


def leaving(own, other, **spec):
    return [node("n1", labels=own, taints=(DRAIN,)), node("n2", labels=other), *replicas("web", "n1", **spec)]


def storage(mode="ReadWriteOnce"):
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        slim("PersistentVolumeClaim", "data", bound, spec={"volumeName": "pv", "accessModes": [mode]}),
        slim("PersistentVolume", "pv", spec={"accessModes": [mode], "csi": {"driver": "disk", "volumeHandle": "h"}}),
    ]
