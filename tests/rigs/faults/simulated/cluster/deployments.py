"""The Deployment controller, with the default rolling update and with Recreate."""

import math

from tests.rigs.faults.simulated.cluster.controller import Controller, template_hash
from tests.rigs.faults.simulated.cluster.store import is_controlled_by, key_of, reference_to
from tests.support.merge_patch import merge_patch

HASH = "pod-template-hash"
DESIRED = "deployment.kubernetes.io/desired-replicas"
REVISION = "deployment.kubernetes.io/revision"


class DeploymentController(Controller):
    """Takes one step at each sync. It knows of pods only by its ReplicaSets' status, unless it recreates them."""

    kind = "Deployment"

    def __init__(self, store):
        super().__init__(store)
        self.follow_selected("ReplicaSet")
        store.listeners["Pod"].append(self._pod_changed)

    def sync(self, deployment):
        sets = self._replica_sets(deployment)
        name = f"{deployment['metadata']['name']}-{template_hash(deployment)}"
        new = next((one for one in sets if one["metadata"]["name"] == name), None)
        old, active = [one for one in sets if one is not new], [one for one in sets if _size(one)]
        if len(active) == 1 and active[0]["metadata"]["annotations"][DESIRED] != str(_size(deployment)):
            # Scaling in the middle of a rollout is left to the rollout, where Kubernetes scales in proportion.
            self._scale(deployment, active[0], _size(deployment))
        elif deployment["spec"].get("strategy", {}).get("type") == "Recreate":
            self._recreate(deployment, name, new, old)
        elif new:
            self._roll(deployment, new, old)
        else:
            self._create(deployment, name, _room(deployment, sets), sets)
        status = {
            "observedGeneration": deployment["metadata"]["generation"],
            "updatedReplicas": _count([new] if new else [], "replicas"),
            **{field: _count(sets, field) for field in ("replicas", "readyReplicas", "availableReplicas")},
        }
        noted = {"annotations": {REVISION: new["metadata"]["annotations"][REVISION]}} if new else {}
        self.store.patch(deployment, metadata=noted, status=status)

    def _pod_changed(self, event):
        if event.deleted:
            for deployment in self.store.list(self.kind, key_of(event.item)[0]):
                if "strategy" in deployment["spec"]:
                    self.enqueue(*key_of(deployment))

    def _replica_sets(self, deployment):
        """The oldest first."""
        return [
            one for one in self.store.list("ReplicaSet", key_of(deployment)[0]) if is_controlled_by(one, deployment)
        ]

    def _recreate(self, deployment, name, new, old):
        pods = self.store.list("Pod", key_of(deployment)[0])
        if any(map(_size, old)):
            for one in old:
                self._scale(deployment, one, 0)
        elif _count(old, "replicas") or any(is_controlled_by(pod, one) for one in old for pod in pods):
            return
        elif new:
            self._scale(deployment, new, _size(deployment))
        else:
            self._create(deployment, name, _size(deployment), old)

    def _roll(self, deployment, new, old):
        wanted, sets = _size(deployment), [*old, new]
        if (size := min(wanted, _size(new) + _room(deployment, sets))) != _size(new):
            self._scale(deployment, new, size)
            return
        least_available = wanted - wanted // 4
        removable = sum(map(_size, old)) + _count([new], "availableReplicas") - least_available
        is_behind = any(0 < _size(one) < _count([one], "availableReplicas") for one in old)
        if removable <= 0 or is_behind:
            return
        # Replicas that are not Available go first, from the oldest ReplicaSet on. Then the Available ones to spare.
        sizes = [_size(one) for one in old]
        for index, one in enumerate(old):
            unhealthy = max(0, min(removable, sizes[index] - _count([one], "availableReplicas")))
            sizes[index], removable = sizes[index] - unhealthy, removable - unhealthy
        spare = max(0, _count(sets, "availableReplicas") - least_available)
        for one, size in zip(old, sizes, strict=True):
            taken = min(size, spare)
            spare -= taken
            if size - taken != _size(one):
                self._scale(deployment, one, size - taken)

    def _scale(self, deployment, replica_set, size):
        self.store.patch(
            replica_set, spec={"replicas": size}, metadata={"annotations": {DESIRED: str(_size(deployment))}}
        )

    def _create(self, deployment, name, size, others):
        spec, hashed = deployment["spec"], {HASH: template_hash(deployment)}
        template = merge_patch(spec["template"], {"metadata": {"labels": hashed}})
        noted = {DESIRED: str(_size(deployment)), REVISION: str(len(others) + 1)}
        metadata = {
            "name": name,
            "namespace": key_of(deployment)[0],
            "labels": template["metadata"]["labels"],
            "annotations": deployment["metadata"].get("annotations", {}) | noted,
            "ownerReferences": [reference_to(deployment)],
        }
        spec = {
            "replicas": size,
            "minReadySeconds": spec.get("minReadySeconds", 0),
            "selector": merge_patch(spec["selector"], {"matchLabels": hashed}),
            "template": template,
        }
        self.store.create({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})


def _size(item):
    return item["spec"]["replicas"]


def _count(sets, field):
    return sum(one["status"].get(field, 0) for one in sets)


def _room(deployment, sets):
    """How many more pods maxSurge allows."""
    wanted = _size(deployment)
    return max(0, min(wanted, wanted + math.ceil(wanted / 4) - sum(map(_size, sets))))
