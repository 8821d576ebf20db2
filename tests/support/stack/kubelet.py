"""Plays the kubelets of every node: starts bound pods, and removes terminating ones after a while."""

import contextlib
import threading
import time
from datetime import UTC, datetime

from tests.support.stack.api import ApiError, Unreachable

STOP_DELAY = 2.0
RETRY_DELAY = 0.2
WATCH_SECONDS = 50  # Within the client's read timeout.
NEVER_READY = "stack.test/never-ready"  # A pod with this annotation runs, but does not become Ready.


class Kubelet:
    """`start_delay` and `stop_delay`, in seconds, may be changed at any time, also for pods that are waiting.

    With a delay of `math.inf`, pods stay Pending or terminating until it is lowered.
    """

    def __init__(self, api):
        self._api = api
        self._stopped = threading.Event()
        self._waiting = {}  # (uid, is terminating) -> (since when, the pod)
        self.reset()

    def reset(self):
        self.start_delay, self.stop_delay = 0.0, STOP_DELAY

    def start(self):
        for work in (self._watch, self._act):
            threading.Thread(target=work, name="kubelet", daemon=True).start()

    def stop(self):
        self._stopped.set()

    def set_ready(self, name, ready, namespace="default"):
        """Make a running pod's readiness probe pass or fail."""
        self._report({"name": name, "namespace": namespace}, {"conditions": ready_conditions(ready)})

    def _watch(self):
        """From version 0: a watch from the latest is refused until a pod changes, as this etcd reports no progress."""
        while not self._stopped.is_set():
            with contextlib.suppress(ApiError, Unreachable):  # The API server may be restarting.
                for change, pod in self._api.watch(
                    "Pod", fieldSelector="spec.nodeName!=", resourceVersion="0", timeoutSeconds=WATCH_SECONDS
                ):
                    if change in ("ADDED", "MODIFIED", "DELETED"):
                        self._note(change, pod)
            self._stopped.wait(RETRY_DELAY)

    def _note(self, change, pod):
        uid, terminating = pod["metadata"]["uid"], "deletionTimestamp" in pod["metadata"]
        if change != "DELETED" and (terminating or pod["status"]["phase"] == "Pending"):
            self._waiting.setdefault((uid, terminating), (time.monotonic(), pod))
        if change == "DELETED" or terminating or pod["status"]["phase"] != "Pending":
            self._waiting.pop((uid, False), None)
        if change == "DELETED":
            self._waiting.pop((uid, True), None)

    def _act(self):
        while not self._stopped.wait(0.05):
            for (uid, terminating), (since, pod) in self._waiting.copy().items():
                if time.monotonic() - since < (self.stop_delay if terminating else self.start_delay):
                    continue
                try:
                    (self._remove if terminating else self._run)(pod)
                except ApiError as error:
                    if error.status not in (404, 409, 422):  # Those mean that the pod is gone or is another.
                        continue
                except Unreachable:
                    break
                self._waiting.pop((uid, terminating), None)

    def _run(self, pod):
        metadata = pod["metadata"]
        ready = NEVER_READY not in metadata.get("annotations", {})
        self._report(metadata, {"phase": "Running", "startTime": timestamp(), "conditions": ready_conditions(ready)})

    def _remove(self, pod):
        metadata = pod["metadata"]
        self._api.delete("Pod", metadata["name"], metadata["namespace"], grace=0, uid=metadata["uid"])

    def _report(self, metadata, status):
        # A strategic merge keeps the conditions that others have set, and the UID keeps it off a namesake.
        patch = {"status": status} | ({"metadata": {"uid": metadata["uid"]}} if "uid" in metadata else {})
        path = self._api.path("Pod", metadata["name"], metadata["namespace"]) + "/status"
        self._api.request("PATCH", path, patch, content_type="application/strategic-merge-patch+json")


def timestamp():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def ready_conditions(ready):
    return [
        {"type": kind, "status": str(ready), "lastTransitionTime": timestamp()} for kind in ("ContainersReady", "Ready")
    ]
