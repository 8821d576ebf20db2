"""The objects that own a pod, where they were seen."""

from streamer.index.entries import Siblings, Workload
from streamer.model.objects import Controller, Deployment, ReplicaSet, ReplicationController, StatefulSet

BUILT_IN_OWNERS: dict[str, type[Controller]] = {
    kind.__name__: kind for kind in (ReplicaSet, ReplicationController, StatefulSet)
}


def owner_object(siblings: Siblings) -> Controller | None:
    owner = siblings.owner
    if owner is None or owner.kind not in BUILT_IN_OWNERS:
        return None
    return siblings.workload.space.get(BUILT_IN_OWNERS[owner.kind], owner.name)


def deployment_of(workload: Workload) -> Deployment | None:
    kind, _, name = workload.name.partition("/")
    return workload.space.get(Deployment, name) if kind == "Deployment" else None


def min_ready_seconds(siblings: Siblings) -> int:
    """How long one of these pods must have been Ready before its controller counts it as Available."""
    owners = (owner_object(siblings), deployment_of(siblings.workload))
    return max((owner.min_ready_seconds for owner in owners if owner is not None), default=0)
