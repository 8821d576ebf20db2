"""The disruption controller, for budgets with whole numbers."""

from tests.rigs.faults.simulated.cluster.controller import Controller
from tests.rigs.faults.simulated.cluster.store import controller_of, is_terminating, key_of, ready_since


class DisruptionController(Controller):
    """Keeps each budget's status, by which the API server grants evictions."""

    kind = "PodDisruptionBudget"

    def __init__(self, store):
        super().__init__(store)
        self.follow_selected("Pod")

    def sync(self, budget):
        spec = budget["spec"]
        pods = self.store.list("Pod", key_of(budget)[0], spec["selector"])
        expected, desired = len(pods), spec.get("minAvailable")
        if desired is None:
            scaled = [self._scaled_owner(pod) for pod in pods if controller_of(pod)]
            if None in scaled:  # The sync fails, and only closes the budget.
                self.store.patch(budget, status={"disruptionsAllowed": 0})
                return
            expected = sum({owner["metadata"]["uid"]: owner["spec"]["replicas"] for owner in scaled}.values())
            desired = max(0, expected - spec["maxUnavailable"])
        healthy = sum(bool(ready_since(pod)) and not is_terminating(pod) for pod in pods)
        status = {
            "observedGeneration": budget["metadata"]["generation"],
            "expectedPods": expected,
            "desiredHealthy": desired,
            "currentHealthy": healthy,
            "disruptionsAllowed": max(0, healthy - desired) if expected else 0,
        }
        self.store.update(budget | {"status": status})

    def _scaled_owner(self, item):
        """The Deployment or StatefulSet above the item, or None if its controller is gone or has no scale."""
        reference = controller_of(item)
        owner = self.store.get(reference["kind"], reference["name"], key_of(item)[0])
        if not owner or owner["metadata"]["uid"] != reference["uid"] or "replicas" not in owner.get("spec", {}):
            return None
        return self._scaled_owner(owner) if controller_of(owner) else owner
