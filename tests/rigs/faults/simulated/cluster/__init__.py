"""A fake cluster under fake time: an API server, the controllers, a scheduler and kubelets, each in its own file.

The controllers follow those of Kubernetes 1.34 as far as the suite's workloads need. Each reacts after a short random
delay, and then reads the current state: none has a stale cache.
"""

from typing import NamedTuple

from tests.rigs.faults.simulated.cluster import selectors
from tests.rigs.faults.simulated.cluster.api_server import ApiServer
from tests.rigs.faults.simulated.cluster.deployments import DeploymentController
from tests.rigs.faults.simulated.cluster.disruption import DisruptionController
from tests.rigs.faults.simulated.cluster.garbage_collector import GarbageCollector
from tests.rigs.faults.simulated.cluster.kubelets import Kubelets
from tests.rigs.faults.simulated.cluster.node_lifecycle import NodeLifecycleController
from tests.rigs.faults.simulated.cluster.replica_sets import ReplicaSetController
from tests.rigs.faults.simulated.cluster.scheduler import Scheduler
from tests.rigs.faults.simulated.cluster.stateful_sets import StatefulSetController
from tests.rigs.faults.simulated.cluster.store import Store
from tests.rigs.faults.simulated.cluster.volumes import AttachDetachController
from tests.support.merge_patch import merge_patch
from tests.support.stack.api import ApiError

CONTROLLERS = (
    *(DeploymentController, ReplicaSetController, StatefulSetController, DisruptionController, GarbageCollector),
    *(Scheduler, AttachDetachController),
)


class Delays(NamedTuple):
    """In seconds. A cluster and its twin have the same."""

    controllers: float  # The most that one takes to react.
    start: float
    stop: float

    @classmethod
    def draw(cls, chance):
        return cls(chance.choice([0.05, 0.3]), chance.uniform(1, 6), chance.choice([1, 5, 30]))


class FakeCluster:
    """An administrator's client, with the methods of the real one. Streamer's calls go to `api_server`."""

    def __init__(self, chance, delays):
        self.store = Store(chance, delays.controllers)
        self.api_server = ApiServer(self.store)
        self.changes, self.evicted = self.store.changes, self.api_server.evicted
        self.kubelets = Kubelets(self.store, delays)
        self._node_lifecycle = NodeLifecycleController(self.store, self.kubelets)
        for controller in CONTROLLERS:
            controller(self.store)

    def create(self, manifest):
        return self.store.create(manifest)

    def get(self, kind, name, namespace="default"):
        return self.store.get(kind, name, namespace)

    def list(self, kind, namespace=None, labelSelector=""):
        return self.store.list(kind, namespace, selectors.parse(labelSelector))

    def patch(self, kind, name, patch, namespace="default", *, subresource=None):
        if not (item := self.get(kind, name, namespace)):
            raise ApiError(f"PATCH {kind} {name}", 404, b"")
        return self.store.update(merge_patch(item, patch))

    def delete(self, kind, name, namespace="default"):
        if item := self.get(kind, name, namespace):
            self.store.delete(item)

    def stop_node(self, name):
        self.kubelets.silent.add(name)
        self._node_lifecycle.enqueue(None, name)

    def resume_node(self, name):
        self.kubelets.resume(name)
        self._node_lifecycle.enqueue(None, name)
