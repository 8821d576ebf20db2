"""The workloads of tests/rigs/faults, which share the fake cluster with a copy of the operations' workloads."""

from tests.rigs.faults import workloads
from tests.rigs.faults.judge import Judgement
from tests.rigs.faults.simulated.cluster.store import is_terminating, key_of, node_of, owners_of
from tests.support.stack import manifests


class Background:
    """The client that tests/rigs/faults/workloads.py needs. It sees only those workloads and their nodes."""

    def __init__(self, cluster, present):
        self._cluster, self.patch, self.delete = cluster, cluster.patch, cluster.delete
        self.movable = workloads.MOVABLE if present else []
        for item in workloads.everything() if present else ():
            cluster.create(item)

    def list(self, kind):
        return [item for item in self._cluster.list(kind) if _is_own(item)]

    def placement(self, app, namespace):
        pods = self._cluster.list("Pod", namespace, labelSelector=f"app={app}")
        return {key_of(pod)[1]: node_of(pod) for pod in pods if not is_terminating(pod)}

    def label_node(self, name, labels):
        self.patch("Node", name, {"metadata": {"labels": labels}})

    def unrest(self) -> bool:
        """Whether a pod has yet to be made, to start or to go."""
        pods, wanted = self.list("Pod"), sum(one["spec"]["replicas"] for one in self.list("Deployment"))
        return sum(bool(owners_of(pod)) for pod in pods) != wanted or not all(map(manifests.is_ready, pods))

    def judge(self, terms):
        changes = [one for one in self._cluster.changes if one.item["kind"] in ("Pod", "Node") and _is_own(one.item)]
        uids = {change.item["metadata"]["uid"] for change in changes}
        return Judgement(changes, {uid: time for uid, time in self._cluster.evicted.items() if uid in uids}, terms)


def _is_own(item):
    namespace, name = key_of(item)
    return namespace in workloads.NAMESPACES if namespace else name in workloads.NODES
