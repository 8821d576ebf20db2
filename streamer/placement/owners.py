"""Looks up the objects that own a pod, as far as they were seen."""

from streamer.index.entries import ControllerPods, Workload
from streamer.model.objects import Controller, Deployment, ReplicaSet, ReplicationController, StatefulSet

BUILT_IN_OWNERS: dict[str, type[Controller]] = {
    kind.__name__: kind for kind in (ReplicaSet, ReplicationController, StatefulSet)
}


def owner_object(controller: ControllerPods) -> Controller | None:
    owner = controller.owner
    if owner is None or owner.kind not in BUILT_IN_OWNERS:
        return None
    return controller.workload.namespace.get(BUILT_IN_OWNERS[owner.kind], owner.name)


def deployment_of(workload: Workload) -> Deployment | None:
    kind, _, name = workload.name.partition("/")
    return workload.namespace.get(Deployment, name) if kind == "Deployment" else None


def min_ready_seconds(controller: ControllerPods) -> int:
    """Returns how long a pod must have been Ready before its controller counts it as Available."""
    owners = (owner_object(controller), deployment_of(controller.workload))
    return max((owner.min_ready_seconds for owner in owners if owner is not None), default=0)
