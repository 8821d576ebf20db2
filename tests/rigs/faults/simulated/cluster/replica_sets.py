"""The ReplicaSet controller."""

import math
from collections import Counter

from tests.rigs.faults.simulated.cluster.controller import Controller, pod_from_template
from tests.rigs.faults.simulated.cluster.selectors import selects
from tests.rigs.faults.simulated.cluster.store import (
    controller_of,
    is_controlled_by,
    is_terminating,
    key_of,
    labels_of,
    node_of,
    owners_of,
    ready_since,
    reference_to,
)
from tests.rigs.faults.simulated.loop import now

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


class ReplicaSetController(Controller):
    """Adopts and releases pods by its selector, and then makes or deletes the difference."""

    kind = "ReplicaSet"

    def __init__(self, store):
        super().__init__(store)
        self.follow_selected("Pod")

    def sync(self, replica_set):
        namespace, name = key_of(replica_set)
        active = [pod for pod in self.store.list("Pod", namespace) if not is_terminating(pod)]
        pods = [claimed for pod in active if (claimed := self._claim(replica_set, pod))]
        missing = replica_set["spec"]["replicas"] - len(pods)
        for _ in range(missing):
            self.store.create(pod_from_template(replica_set, f"{name}-{self.store.chance.getrandbits(24):06x}"))
        if missing < 0:
            crowds = Counter(map(node_of, self._related(replica_set, active)))
            for pod in sorted(pods, key=lambda pod: _deletion_rank(pod, crowds))[:-missing]:
                self.store.delete(pod)
        status = {
            "observedGeneration": replica_set["metadata"]["generation"],
            "replicas": len(pods),
            "readyReplicas": sum(bool(ready_since(pod)) for pod in pods),
            "availableReplicas": len(self.available(replica_set, pods)),
        }
        self.store.update(replica_set | {"status": status})

    def _claim(self, replica_set, pod):
        """The pod, if it is now one of the ReplicaSet's. One that has another controller is left alone."""
        matches, own = selects(replica_set["spec"]["selector"], labels_of(pod)), is_controlled_by(pod, replica_set)
        if matches != own and (own or not controller_of(pod)):
            others = [owner for owner in owners_of(pod) if owner["uid"] != replica_set["metadata"]["uid"]]
            pod = self.store.patch(pod, metadata={"ownerReferences": others + [reference_to(replica_set)] * matches})
            own = matches
        return pod if own else None

    def _related(self, replica_set, pods):
        """Those that any ReplicaSet of the same Deployment selects."""
        family = self.store.list(self.kind, key_of(replica_set)[0])
        selectors = [one["spec"]["selector"] for one in family if controller_of(one) == controller_of(replica_set)]
        return [pod for pod in pods if any(selects(selector, labels_of(pod)) for selector in selectors)]


def _deletion_rank(pod, crowds):
    """The lowest goes first. Times are compared by their binary logarithm, and the UID settles a tie."""
    since = ready_since(pod)
    return (
        bool(node_of(pod)),
        pod["status"]["phase"] == "Running",
        bool(since),
        int(pod["metadata"].get("annotations", {}).get(DELETION_COST, 0)),
        -crowds[node_of(pod)],
        int(math.log2(max(now() - since, 1e-9) * 1e9)) if since else 0,
        pod["metadata"]["uid"],
    )
