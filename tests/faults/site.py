"""A real cluster with the workloads in it, and a record of every change to its pods and nodes."""

import contextlib
import threading
import time

from tests.faults import workloads
from tests.faults.judge import Change, Judgement, Terms
from tests.faults.proxy import Proxy
from tests.stack import manifests, wait_until
from tests.stack.api import ApiError, Unreachable

STOP_DELAY = 0.7
WATCH_SECONDS = 20


class Site:
    """`cluster` must be empty."""

    def __init__(self, cluster, limits, command_lifetime):
        self.cluster, self.proxy, self.terms = cluster, Proxy(cluster), Terms(limits, command_lifetime)
        self.changes = []
        self._present = {"Pod": {}, "Node": {}}  # by UID
        self._closed = threading.Event()
        cluster.kubelet.stop_delay = STOP_DELAY
        cluster.create_all(*workloads.everything())
        for kind in self._present:
            threading.Thread(target=self._record, args=[kind, self._list(kind)], daemon=True).start()
        wait_until(lambda: not self.unrest(), 180, "the workloads to start")

    def close(self):
        self._closed.set()
        self.proxy.close()

    def unrest(self) -> list[str]:
        """What has yet to happen: pods to start or go, and violations to be repaired."""
        pods, nodes = (list(self._present[kind].copy().values()) for kind in ("Pod", "Node"))
        found = [f"{pod['metadata']['name']} is not ready" for pod in pods if not manifests.is_ready(pod)]
        for workload in () if found else workloads.WORKLOADS.values():
            own = [pod for pod in pods if pod["metadata"]["labels"]["app"] == workload.name]
            placement = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in own}
            if len(own) < workload.replicas:
                found.append(f"{workload.name} is short of pods")
            elif workload.movable:
                broken = workload.violators(placement, workloads.domains_of(workload, nodes))
                found += [f"{pod} is in violation" for pod in sorted(broken)]
        return found

    def judge(self) -> Judgement:
        # Of two accepted calls for one pod, the first is the eviction.
        requests = [request for request in reversed(self.cluster.eviction_requests()) if request.carried_out]
        evicted = {request.uid: request.time.timestamp() for request in requests}
        # A killed API server may not have logged its last eviction, but the pod's own condition tells.
        for change in self.changes.copy():
            conditions = change.item["status"].get("conditions", ())
            if any(condition.get("reason") == "EvictionByEvictionAPI" for condition in conditions):
                leaving = change.deleted or "deletionTimestamp" in change.item["metadata"]
                if leaving:
                    evicted.setdefault(change.item["metadata"]["uid"], change.time)
        return Judgement(self.changes.copy(), evicted, self.terms)

    def _record(self, kind, version):
        while not self._closed.is_set():
            with contextlib.suppress(ApiError, Unreachable):  # The API server may be restarting.
                version = version or self._list(kind)
                for change, item in self.cluster.watch(kind, resourceVersion=version, timeoutSeconds=WATCH_SECONDS):
                    if change == "ERROR":
                        version = None
                        break
                    version = item["metadata"]["resourceVersion"]
                    self._note(version, item, deleted=change == "DELETED")
            self._closed.wait(0.05)

    def _list(self, kind):
        found = self.cluster.request("GET", self.cluster.path(kind))
        version, absent = found["metadata"]["resourceVersion"], dict(self._present[kind])
        for item in found["items"]:
            known = absent.pop(item["metadata"]["uid"], None)
            if not known or known["metadata"]["resourceVersion"] != item["metadata"]["resourceVersion"]:
                self._note(item["metadata"]["resourceVersion"], {"kind": kind, **item})
        for item in absent.values():
            self._note(version, item, deleted=True)
        return version

    def _note(self, version, item, deleted=False):
        item["metadata"].pop("managedFields", None)
        self.changes.append(Change(int(version), time.time(), item, deleted))
        if deleted:
            self._present[item["kind"]].pop(item["metadata"]["uid"], None)
        else:
            self._present[item["kind"]][item["metadata"]["uid"]] = item
