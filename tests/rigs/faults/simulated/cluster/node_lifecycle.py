"""The node-lifecycle controller, with the eviction of pods by taint."""

from tests.rigs.faults.simulated.cluster.controller import Controller
from tests.rigs.faults.simulated.cluster.scheduler import toleration_of
from tests.rigs.faults.simulated.cluster.store import condition, key_of, node_of, with_condition
from tests.rigs.faults.simulated.loop import now

GRACE_PERIOD = 50
DEFAULT_TOLERATION = 300
CORDONED = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": effect} for effect in ("NoSchedule", "NoExecute")]


class NodeLifecycleController(Controller):
    """Taints a cordoned or silent node. A silent one's pods become unready, and go as their tolerations end."""

    kind = "Node"

    def __init__(self, store, kubelets):
        super().__init__(store)
        self._kubelets, self._lost_at = kubelets, {}

    def sync(self, node):
        name = key_of(node)[1]
        if name not in self._kubelets.silent:
            self._lost_at.pop(name, None)
        elif name not in self._lost_at:
            self._lost_at[name] = now() + GRACE_PERIOD
            self.enqueue_at(self._lost_at[name], node)
        lost = name in self._lost_at and self._lost_at[name] <= now()
        taints = [taint for taint in node["spec"].get("taints", ()) if taint not in (CORDONED, *UNREACHABLE)]
        taints += [CORDONED] * bool(node["spec"].get("unschedulable")) + UNREACHABLE * lost
        ready = "Unknown" if lost else "True"
        status = with_condition(node, "Ready", ready) if condition(node, "Ready")["status"] != ready else {}
        self.store.patch(node, spec={"taints": taints}, status=status)
        for pod in self.store.list("Pod") if lost else ():
            if node_of(pod) == name:
                self._give_up(pod, node)

    def _give_up(self, pod, node):
        pod = self.store.patch(pod, status=with_condition(pod, "Ready", False))
        toleration = toleration_of(pod, UNREACHABLE[1]) or {"tolerationSeconds": DEFAULT_TOLERATION}
        if (end := self._lost_at[node_of(pod)] + toleration["tolerationSeconds"]) <= now():
            self.store.delete(pod)
        else:
            self.enqueue_at(end, node)
