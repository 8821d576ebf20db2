"""The objects of a fake cluster, with their history. An object is never changed in place."""

import functools
from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from tests.rigs.faults.judge import Change
from tests.rigs.faults.operations import KINDS
from tests.rigs.faults.simulated.cluster.selectors import selects
from tests.rigs.faults.simulated.loop import now
from tests.support.merge_patch import merge_patch

GRACE_SECONDS = 30
CLUSTER_WIDE = {"Namespace", "Node", "PersistentVolume", "VolumeAttachment", "ClusterRoleBinding"}


class Event(NamedTuple):
    version: int
    old: dict | None
    item: dict
    deleted: bool


class Store:
    def __init__(self, chance, reaction):
        self.chance, self.reaction = chance, reaction
        self.version = 0
        self.history = defaultdict(list)  # Events by kind.
        self.listeners = defaultdict(list)  # By kind: what is called with each event.
        self.changes = []  # For the judges.
        self._objects = defaultdict(lambda: defaultdict(dict))  # By kind, namespace and name.

    def get(self, kind, name, namespace=None):
        return self._objects[kind][None if kind in CLUSTER_WIDE else namespace].get(name)

    def list(self, kind, namespace=None, selector=None):
        spaces = self._objects[kind]
        items = spaces[namespace].values() if namespace else (one for each in spaces.values() for one in each.values())
        return [item for item in items if not selector or selects(selector, labels_of(item))]

    def create(self, item):
        birth = {"uid": f"{self.chance.getrandbits(64):016x}", "creationTimestamp": timestamp(), "generation": 1}
        status = {"phase": "Pending", "conditions": []} if item["kind"] == "Pod" else {}
        return self._announce(None, {"status": status} | item | {"metadata": item["metadata"] | birth})

    def update(self, item):
        old = self.get(item["kind"], *reversed(key_of(item)))
        if item == old:
            return old
        kept = {key: old["metadata"][key] for key in ("uid", "creationTimestamp")}
        kept["generation"] = old["metadata"]["generation"] + (item.get("spec") != old.get("spec"))
        return self._announce(old, item | {"metadata": item["metadata"] | kept})

    def patch(self, item, **patch):
        return self.update(merge_patch(item, patch))

    def delete(self, item):
        """A pod that has a node only begins to terminate. Its kubelet removes it."""
        if item["kind"] != "Pod" or not node_of(item):
            self.remove(item)
        elif not is_terminating(item):
            grace = {"deletionTimestamp": timestamp(GRACE_SECONDS), "deletionGracePeriodSeconds": GRACE_SECONDS}
            self.patch(item, metadata=grace)

    def remove(self, item):
        self._announce(item, item, deleted=True)

    def _announce(self, old, item, deleted=False):
        self.version += 1
        item = item | {"metadata": item["metadata"] | {"resourceVersion": str(self.version)}}
        kind, (namespace, name) = item["kind"], key_of(item)
        if deleted:
            del self._objects[kind][namespace][name]
        else:
            self._objects[kind][namespace][name] = item
        self.history[kind].append(event := Event(self.version, old, item, deleted))
        if kind in KINDS:
            self.changes.append(Change(self.version, now(), item, deleted))
        for listener in self.listeners[kind]:
            listener(event)
        return item


def key_of(item):
    return item["metadata"].get("namespace"), item["metadata"]["name"]


def labels_of(item):
    return item["metadata"].get("labels", {})


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_terminating(item):
    return "deletionTimestamp" in item["metadata"]


def owners_of(item):
    return item["metadata"].get("ownerReferences") or ()


def controller_of(item):
    return next((owner for owner in owners_of(item) if owner.get("controller")), None)


def is_controlled_by(item, owner):
    return (controller_of(item) or {}).get("uid") == owner["metadata"]["uid"]


def reference_to(owner):
    identity = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
    return identity | {"uid": owner["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}


def condition(item, kind):
    return next((one for one in item["status"].get("conditions", ()) if one["type"] == kind), {})


def with_condition(item, kind, status, **fields):
    """A status patch. The time of the transition stays if the condition does."""
    others = [one for one in item["status"].get("conditions", ()) if one["type"] != kind]
    old = condition(item, kind)
    since = old.get("lastTransitionTime") if old.get("status") == str(status) else None
    new = {"type": kind, "status": str(status), "lastTransitionTime": since or timestamp(), **fields}
    return {"conditions": sorted([*others, new], key=lambda one: one["type"])}


def ready_since(pod):
    ready = condition(pod, "Ready")
    return seconds_of(ready["lastTransitionTime"]) if ready.get("status") == "True" else None


def timestamp(ahead=0):
    return datetime.fromtimestamp(int(now() + ahead), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@functools.cache
def seconds_of(text):
    return datetime.fromisoformat(text).timestamp()
