"""The kubelets of every node."""

import math

from tests.rigs.faults.operations import start_up
from tests.rigs.faults.simulated.cluster.store import is_terminating, key_of, node_of, timestamp, with_condition
from tests.rigs.faults.simulated.cluster.volumes import has_its_volumes
from tests.rigs.faults.simulated.loop import later, now


class Kubelets:
    """Start, probe and remove pods. A `silent` node's containers run on, but nothing is reported of them."""

    def __init__(self, store, delays):
        self.silent = set()
        self.start_delay, self.stop_delay = delays.start, delays.stop
        self._store = store
        self._ready = {}  # By UID: from when and until when the pod passes its probe.
        store.listeners["Pod"].append(self._pod_changed)

    def resume(self, node):
        self.silent.discard(node)
        for pod in self._store.list("Pod"):
            if node_of(pod) == node:
                self._after(0.5, self._probe if pod["status"]["phase"] == "Running" else self._start, pod)
                if is_terminating(pod):
                    self._after(self.stop_delay, self._store.remove, pod)

    def _pod_changed(self, event):
        pod, old = event.item, event.old
        if node_of(pod) and not (old and node_of(old)):
            self._after(self.start_delay + self._store.chance.uniform(0, 0.5), self._start, pod)
        if is_terminating(pod) and not is_terminating(old):
            self._after(self.stop_delay, self._store.remove, pod)

    def _after(self, seconds, action, pod):
        def act():
            found = self._store.get("Pod", *reversed(key_of(pod)))
            if found and found["metadata"]["uid"] == pod["metadata"]["uid"] and node_of(found) not in self.silent:
                action(found)

        if seconds < math.inf:
            later(seconds, act)

    def _start(self, pod):
        if is_terminating(pod) or pod["status"]["phase"] != "Pending":
            return
        if not has_its_volumes(self._store, pod):
            self._after(1, self._start, pod)
            return
        ready_after, fails_after = start_up(pod, self._store)
        self._ready[pod["metadata"]["uid"]] = now() + ready_after, now() + ready_after + fails_after
        self._probe(pod, phase="Running", startTime=timestamp())
        for seconds in (ready_after, ready_after + fails_after):
            if seconds:
                self._after(seconds + 0.001, self._probe, pod)

    def _probe(self, pod, **status):
        since, until = self._ready[pod["metadata"]["uid"]]
        self._store.patch(pod, status=with_condition(pod, "Ready", since <= now() < until) | status)
