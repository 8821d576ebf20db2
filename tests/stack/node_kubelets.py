"""Plays kubelets that keep their nodes alive, can fall silent, attach volumes, and start pods slowly or badly."""

import contextlib
import math
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.stack import manifests
from tests.stack.api import ApiError, Unreachable
from tests.stack.kubelet import NEVER_READY, RETRY_DELAY, WATCH_SECONDS, Kubelet, ready_conditions, timestamp

READY_AFTER = "stack.test/ready-after"  # A pod's annotation: the seconds from its start until it is Ready.
FAILS_AFTER = "stack.test/fails-after"  # Likewise: the seconds for which it then stays Ready.
LEASES = "kube-node-lease"
RENEWAL_PERIOD = 3.0


@dataclass(frozen=True)
class Startup:
    """A pod is Ready from `ready_after` seconds after its start, for `ready_for` seconds."""

    ready_after: float = 0.0
    ready_for: float = math.inf

    def is_ready(self, age) -> bool:
        return self.ready_after <= age < self.ready_after + self.ready_for


def startup_by_annotations(pod) -> Startup:
    annotations = pod["metadata"].get("annotations", {})
    ready_after = math.inf if NEVER_READY in annotations else float(annotations.get(READY_AFTER, 0))
    return Startup(ready_after, float(annotations.get(FAILS_AFTER, math.inf)))


@dataclass
class _Pod:
    item: dict
    bound: float
    started: float | None = None
    startup: Startup | None = None
    terminating: float | None = None  # Since when.
    written: str | None = None  # The version that the last write answered, which is not written to twice.


class NodeKubelets(Kubelet):
    """For a cluster with the node lifecycle controller. `startup_of(pod)` may be replaced; it is asked once a pod.

    A ReadWriteOnce claim is attached to one node at a time: a pod waits until no pod on another node has it.
    """

    def __init__(self, api):
        self._pods, self._nodes, self._renewed = {}, {}, {}
        super().__init__(api)

    def reset(self):
        super().reset()
        self.startup_of = startup_by_annotations
        self._lost, self._single_node_claims = set(), {}

    def start(self):
        super().start()
        for work in (self._watch_nodes, self._keep_nodes_alive):
            threading.Thread(target=work, name="kubelet", daemon=True).start()

    def lose(self, *nodes):
        """These nodes' kubelets renew nothing, and neither start nor remove pods."""
        self._lost |= set(nodes)

    def recover(self, *nodes):
        self._lost -= set(nodes)

    def set_ready(self, name, ready, namespace="default"):
        uid = self._api.get("Pod", name, namespace)["metadata"]["uid"]
        self._pods[uid].startup = Startup(0 if ready else math.inf)

    def _note(self, change, pod):
        uid, now = pod["metadata"]["uid"], time.monotonic()
        if change == "DELETED":
            self._pods.pop(uid, None)
            return
        state = self._pods.setdefault(uid, _Pod(pod, now))
        state.item = pod
        if "deletionTimestamp" in pod["metadata"] and state.terminating is None:
            state.terminating = now

    def _act(self):
        while not self._stopped.wait(0.1):
            for state in self._pods.copy().values():
                node = state.item["spec"]["nodeName"]
                if node in self._nodes and node not in self._lost:
                    with contextlib.suppress(ApiError, Unreachable):  # The next round tries again.
                        self._sync(state, time.monotonic())

    def _sync(self, state, now):
        pod = state.item
        if state.terminating is not None:
            if now - state.terminating >= self.stop_delay:
                self._remove(pod)
                self._pods.pop(pod["metadata"]["uid"], None)
            return
        if pod["status"]["phase"] in ("Succeeded", "Failed"):
            return
        if state.started is None:
            if now - state.bound < self.start_delay or self._awaits_a_volume(pod):
                return
            state.started, state.startup = now, self.startup_of(pod)
        ready, pending = state.startup.is_ready(now - state.started), pod["status"]["phase"] == "Pending"
        # This also makes a pod Ready again that the node lifecycle controller marked while its node was lost.
        if (pending or ready != manifests.is_ready(pod)) and state.written != pod["metadata"]["resourceVersion"]:
            begun = {"phase": "Running", "startTime": timestamp()} if pending else {}
            self._report(pod["metadata"], begun | {"conditions": ready_conditions(ready)})
            state.written = pod["metadata"]["resourceVersion"]

    def _awaits_a_volume(self, pod) -> bool:
        claims = set(filter(self._is_single_node, _claims(pod)))
        return bool(claims) and any(
            other.started is not None
            and other.item["spec"]["nodeName"] != pod["spec"]["nodeName"]
            and claims & _claims(other.item)
            for other in self._pods.copy().values()
        )

    def _is_single_node(self, claim) -> bool:
        if claim not in self._single_node_claims:
            namespace, name = claim
            found = self._api.request("GET", self._api.path("PersistentVolumeClaim", name, namespace))
            self._single_node_claims[claim] = not any(mode.endswith("Many") for mode in found["spec"]["accessModes"])
        return self._single_node_claims[claim]

    def _watch_nodes(self):
        while not self._stopped.is_set():
            with contextlib.suppress(ApiError, Unreachable):
                for change, node in self._api.watch("Node", resourceVersion="0", timeoutSeconds=WATCH_SECONDS):
                    if change == "DELETED":
                        self._nodes.pop(node["metadata"]["name"], None)
                    elif change in ("ADDED", "MODIFIED"):
                        self._nodes[node["metadata"]["name"]] = node
            self._stopped.wait(RETRY_DELAY)

    def _keep_nodes_alive(self):
        while not self._stopped.wait(0.2):
            for name, node in self._nodes.copy().items():
                if name in self._lost:
                    continue
                with contextlib.suppress(ApiError, Unreachable):
                    if time.monotonic() - self._renewed.get(name, -math.inf) >= RENEWAL_PERIOD:
                        self._renew(node)
                        self._renewed[name] = time.monotonic()
                    if any(condition["status"] == "Unknown" for condition in node["status"].get("conditions", ())):
                        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp()}
                        status = {"conditions": [ready | {"lastTransitionTime": timestamp()}]}
                        self._api.patch("Node", name, {"status": status}, subresource="status")

    def _renew(self, node):
        name = node["metadata"]["name"]
        spec = {"holderIdentity": name, "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        try:
            self._api.patch("Lease", name, {"spec": spec}, LEASES)
        except ApiError as error:
            if error.status != 404:
                raise
            lease = manifests.manifest("coordination.k8s.io/v1", "Lease", name, LEASES, spec=spec)
            owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]}
            lease["metadata"]["ownerReferences"] = [owner]
            self._api.create(lease)


def _claims(pod) -> set[tuple[str, str]]:
    volumes = [volume for volume in pod["spec"].get("volumes", ()) if "persistentVolumeClaim" in volume]
    return {(pod["metadata"]["namespace"], volume["persistentVolumeClaim"]["claimName"]) for volume in volumes}
