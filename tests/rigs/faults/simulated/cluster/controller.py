"""What the fake controllers share."""

import json
import math
import zlib

from tests.rigs.faults.simulated.cluster.selectors import selects
from tests.rigs.faults.simulated.cluster.store import is_terminating, key_of, labels_of, ready_since, reference_to
from tests.rigs.faults.simulated.loop import later, now


class Controller:
    """Calls `sync` with an object of its `kind`, shortly after that has changed or was enqueued."""

    kind = None

    def __init__(self, store):
        self.store, self._queued = store, set()
        store.listeners[self.kind].append(lambda event: self.enqueue(*key_of(event.item)))

    def enqueue(self, namespace, name):
        if (namespace, name) not in self._queued:
            self._queued.add((namespace, name))
            later(self.store.chance.uniform(0.005, self.store.reaction), self._work, namespace, name)

    def enqueue_at(self, time, item):
        later(time - now(), self.enqueue, *key_of(item))

    def follow_selected(self, kind):
        """Sync each object whose selector matches an object of that kind, before or after it changes."""

        def changed(event):
            before, after = labels_of(event.old or event.item), labels_of(event.item)
            for item in self.store.list(self.kind, key_of(event.item)[0]):
                selector = item["spec"]["selector"]
                if selects(selector, after) or (before is not after and selects(selector, before)):
                    self.enqueue(*key_of(item))

        self.store.listeners[kind].append(changed)

    def available(self, owner, pods):
        """Those of the pods that are Available. The owner is synced again when the next one will be."""
        wait = owner["spec"].get("minReadySeconds", 0)
        times = [(pod, (ready_since(pod) or math.inf) + wait) for pod in pods if not is_terminating(pod)]
        if coming := [time for _, time in times if now() < time < math.inf]:
            self.enqueue_at(min(coming), owner)
        return [pod for pod, time in times if time <= now()]

    def _work(self, namespace, name):
        self._queued.remove((namespace, name))
        if item := self.store.get(self.kind, name, namespace):
            self.sync(item)


def template_hash(owner):
    return f"{zlib.crc32(json.dumps(owner['spec']['template'], sort_keys=True).encode()):08x}"


def pod_from_template(owner, name):
    template = owner["spec"]["template"]
    identity = {"name": name, "namespace": key_of(owner)[0], "ownerReferences": [reference_to(owner)]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | identity, "spec": template["spec"]}
