"""A scenario's own corner of the cluster: a namespace, and nodes that its pods and its policy select."""

import string
from collections import Counter

from tests.support.stack import manifests

SITE = "example.com/site"


class Site:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        self._nodes = []
        cluster.create(manifests.namespace(name))

    def add_nodes(self, *names, labels=None, **options):
        for name in names:
            self._nodes.append(name)
            self.cluster.create(manifests.node(self._full(name), labels={SITE: self.name} | (labels or {}), **options))

    def change_node(self, name, labels=None, **spec):
        self.cluster.patch("Node", self._full(name), {"metadata": {"labels": labels or {}}, "spec": spec})

    def deploy(self, app, replicas, *, on, nodeSelector=None, **options):
        """Returns the pods' names once they are Ready, on the nodes that `on` names."""
        others = [name for name in self._nodes if name not in on]
        for name in others:
            self.change_node(name, unschedulable=True)
        selector = {SITE: self.name} | (nodeSelector or {})
        self.cluster.create(manifests.deployment(app, replicas, namespace=self.name, nodeSelector=selector, **options))
        pods = self.cluster.wait_ready(app, replicas, self.name, timeout=120)
        for name in others:
            self.change_node(name, unschedulable=False)
        return sorted(pods)

    def add_bare_pod(self, name, *, on):
        self.cluster.create(manifests.pod(name, node=self._full(on), namespace=self.name))
        self.cluster.wait_ready(name, 1, self.name, timeout=120)

    def report(self, pod, *, ready, restarts=0, state=None, **status):
        """As the pod's kubelet would."""
        container = {"name": "main", "image": "any", "imageID": "", "ready": ready, "restartCount": restarts}
        status["containerStatuses"] = [container | {"state": state or {"running": {}}}]
        status["conditions"] = [{"type": "Ready", "status": str(ready)}]
        self.cluster.patch("Pod", pod, {"status": status}, self.name, subresource="status")

    def evictions(self):
        """By the first word of the pods' names, less its digits: web1 and web2 are interchangeable."""
        pods = [pod.partition("/")[2] for pod in self.cluster.evictions() if pod.startswith(f"{self.name}/")]
        return dict(Counter(pod.partition("-")[0].rstrip(string.digits) for pod in pods))

    def _full(self, node):
        return f"{self.name}-{node}"
