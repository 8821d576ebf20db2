"""The garbage collector, for deletion in the background."""

from tests.rigs.faults.simulated.cluster.store import key_of, owners_of
from tests.rigs.faults.simulated.loop import later

OWNERS = ("Deployment", "StatefulSet", "ReplicaSet", "ClusterRoleBinding")
DEPENDENTS = ("ReplicaSet", "Pod")


class GarbageCollector:
    """Deletes an object whose owners are all gone. If one is left, it only strips the references to the others."""

    def __init__(self, store):
        self._store = store
        for kind in OWNERS:
            store.listeners[kind].append(lambda event: event.deleted and self._soon())
        for kind in DEPENDENTS:
            store.listeners[kind].append(
                lambda event: not event.deleted and self._dangling(event.item) and self._soon()
            )

    def _soon(self):
        later(self._store.chance.uniform(0.005, self._store.reaction), self._collect)

    def _collect(self):
        for kind in DEPENDENTS:
            for item in self._store.list(kind):
                if dangling := self._dangling(item):
                    if solid := [owner for owner in owners_of(item) if owner not in dangling]:
                        self._store.patch(item, metadata={"ownerReferences": solid})
                    else:
                        self._store.delete(item)

    def _dangling(self, item):
        def exists(reference):
            owner = self._store.get(reference["kind"], reference["name"], key_of(item)[0])
            return owner and owner["metadata"]["uid"] == reference["uid"]

        return [reference for reference in owners_of(item) if not exists(reference)]
