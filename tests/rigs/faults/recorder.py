"""The API server's own account of a run: every change to some kinds, and every eviction."""

import threading
import time

from tests.rigs.faults.judge import Change
from tests.support.stack.reflector import Reflector


class Recorder:
    """Appends to `changes` until it is closed."""

    def __init__(self, cluster, kinds):
        self.changes = []
        self._cluster, self._closed = cluster, threading.Event()
        self._reflectors = {kind: Reflector(cluster, kind, self._closed, self._note) for kind in kinds}

    def close(self):
        self._closed.set()

    def present(self, kind) -> list[dict]:
        return self._reflectors[kind].items()

    def evicted(self) -> dict[str, float]:
        """The time of each eviction, by the pod's UID."""
        # Of two accepted calls for one pod, the first is the eviction.
        requests = [request for request in reversed(self._cluster.eviction_requests()) if request.carried_out]
        evicted = {request.uid: request.time.timestamp() for request in requests}
        # A killed API server may not have logged its last eviction, but the pod's own condition tells.
        for change in self.changes.copy():
            conditions = change.item["status"].get("conditions", ())
            if any(condition.get("reason") == "EvictionByEvictionAPI" for condition in conditions):
                leaving = change.deleted or "deletionTimestamp" in change.item["metadata"]
                if leaving:
                    evicted.setdefault(change.item["metadata"]["uid"], change.time)
        return evicted

    def _note(self, version, item, deleted):
        self.changes.append(Change(version, time.time(), item, deleted))
