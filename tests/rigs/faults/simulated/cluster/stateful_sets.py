"""The StatefulSet controller, with the default rolling update."""

from tests.rigs.faults.simulated.cluster.controller import Controller, pod_from_template, template_hash
from tests.rigs.faults.simulated.cluster.store import is_controlled_by, is_terminating, key_of, labels_of, ready_since
from tests.support.merge_patch import merge_patch

REVISION = "controller-revision-hash"


class StatefulSetController(Controller):
    """Makes missing pods, then deletes surplus ones, then updates. OrderedReady stops at a pod that isn't Available."""

    kind = "StatefulSet"

    def __init__(self, store):
        super().__init__(store)
        self.follow_selected("Pod")

    def sync(self, owner):
        namespace, name = key_of(owner)
        pods = {_ordinal(pod): pod for pod in self.store.list("Pod", namespace) if is_controlled_by(pod, owner)}
        available = set(map(_ordinal, self.available(owner, pods.values())))
        revision = f"{name}-{template_hash(owner)}"
        self._step(owner, pods, available, revision)
        updated = sum(labels_of(pod)[REVISION] == revision and not is_terminating(pod) for pod in pods.values())
        ready = sum(bool(ready_since(pod)) for pod in pods.values())
        finished = updated == ready == len(pods) == owner["spec"]["replicas"]
        status = {
            "observedGeneration": owner["metadata"]["generation"],
            "replicas": len(pods),
            "readyReplicas": ready,
            "availableReplicas": len(available),
            "updatedReplicas": updated,
            "updateRevision": revision,
            "currentRevision": revision if finished else owner["status"].get("currentRevision", revision),
        }
        self.store.update(owner | {"status": status})

    def _step(self, owner, pods, available, revision):
        ordered, wanted = owner["spec"].get("podManagementPolicy") != "Parallel", range(owner["spec"]["replicas"])
        for ordinal in wanted:
            if ordinal not in pods:
                self._create(owner, ordinal, revision)
            if ordered and ordinal not in available:
                return
        surplus = sorted(pods.keys() - set(wanted), reverse=True)
        for ordinal in surplus:
            if not ordered or ordinal in available or ordinal == min(pods.keys() - available):
                self.store.delete(pods[ordinal])
            if ordered:
                return
        for ordinal in reversed(wanted):
            if ordinal in pods and labels_of(pods[ordinal])[REVISION] != revision:
                self.store.delete(pods[ordinal])
                return
            if ordinal not in available:
                return

    def _create(self, owner, ordinal, revision):
        name = f"{owner['metadata']['name']}-{ordinal}"
        if self.store.get("Pod", name, key_of(owner)[0]):  # A deleted namesake's pod is still terminating.
            return
        labels = {REVISION: revision, "statefulset.kubernetes.io/pod-name": name}
        labels["apps.kubernetes.io/pod-index"] = str(ordinal)
        claims = [claim["metadata"]["name"] for claim in owner["spec"].get("volumeClaimTemplates", ())]
        volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name}"}} for claim in claims]
        own = {"metadata": {"labels": labels}, "spec": {"volumes": volumes}}
        self.store.create(merge_patch(pod_from_template(owner, name), own))


def _ordinal(pod):
    return int(pod["metadata"]["name"].rpartition("-")[2])
