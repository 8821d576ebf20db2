"""Undoes what a rollout did to a Deployment's ReplicaSets because a surge's replacement was not Available.

A rollout removes unavailable replicas first, from the oldest ReplicaSet on. So it can take a replica from the released
pod's ReplicaSet, where with no surge it would have taken one from a later ReplicaSet whose pods don't start.
"""

from streamer.kube.workloads import list_replica_sets
from streamer.model.labels import parse_int64
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.surge_view import SurgeView


async def restore_replica(gates: Gates, view: SurgeView) -> bool:
    """Gives the pod's ReplicaSet one replica more, so that it can take the pod back. Returns whether it did.

    The other old ReplicaSets lose their unavailable replicas first. Otherwise the rollout would at once remove the
    new replica again. After that it removes none, since the Deployment is short of Available pods.
    """
    deployment, own = view.deployment, view.replica_set
    if deployment is None or own is None or deployment.spec.paused or not deployment.observed:
        return False
    # A ReplicaSet that was sized for another number of replicas would make the Deployment scale them all anew.
    if own.sized_for != deployment.spec.replicas:
        return False
    replica_sets = await list_replica_sets(gates.api, deployment)
    newest = max(replica_sets, key=lambda replica_set: parse_int64(replica_set.revision or "") or 0, default=own)
    if newest.revision != deployment.revision or newest.metadata.uid == own.metadata.uid:
        return False
    for other in replica_sets:
        is_old = other.metadata.uid not in (own.metadata.uid, newest.metadata.uid)
        if is_old and other.status.available_replicas < other.spec.replicas:
            await gates.scale(other, other.status.available_replicas)
    await gates.scale(own, own.spec.replicas + 1)
    return True
