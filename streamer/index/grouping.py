"""Sorts pods into groups of those that are alike."""

from collections.abc import Iterator

from msgspec.structs import replace

from streamer.index.constraints import Constraints
from streamer.index.entries import ControllerPods, NamespaceIndex, PodGroup, Workload, without
from streamer.index.sharing import shared, shared_spec
from streamer.model.pod import Pod, PodSpec, workload_of

# Controllers give each pod its own value for these. They split no group until some selector names them.
_PER_POD_LABELS = frozenset(
    {"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index"}
)


class Grouping:
    """Finds or creates the group of a pod, and ends a group when nothing refers to it any more."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self.ignored_labels = _PER_POD_LABELS
        self._latest: PodGroup | None = None  # Replicas mostly come one after another.

    def find(self, ns: NamespaceIndex, pod: Pod) -> PodGroup | None:
        labels, latest = self._grouping_labels(pod), self._latest
        if latest is not None and latest.namespace is ns and _belongs(pod, labels, latest):
            return latest
        workload = ns.workloads.get(workload_of(pod))
        for group in workload.groups() if workload else ():
            if _belongs(pod, labels, group):
                self._latest = group
                return group
        return None

    def create(self, ns: NamespaceIndex, pod: Pod) -> PodGroup:
        name = workload_of(pod)
        workload = ns.workloads.get(name) or ns.workloads.setdefault(name, Workload(ns, name))
        controller = next((controller for controller in workload.controllers if controller.owner == pod.owner), None)
        if controller is None:
            controller = ControllerPods(workload, pod.owner and replace(pod.owner, kind=shared(pod.owner.kind)))
            workload.controllers += (controller,)
        equal_specs = (group.spec for group in controller.groups if group.spec == pod.spec)
        spec = next(equal_specs, None) or shared_spec(pod.spec)
        group = PodGroup(ns, controller, self._grouping_labels(pod), spec, self._constraints.eligible(spec))
        controller.groups += (group,)
        self._constraints.link(group)
        self._latest = group
        return group

    def end(self, group: PodGroup) -> None:
        self._latest = None
        self._constraints.unlink(group)
        controller, workload = group.controller, group.controller.workload
        controller.groups = without(controller.groups, group)
        if not controller.groups:
            workload.controllers = without(workload.controllers, controller)
            if not workload.controllers:
                del group.namespace.workloads[workload.name]

    def _grouping_labels(self, pod: Pod) -> dict[str, str]:
        if self.ignored_labels.isdisjoint(pod.labels):
            return pod.labels
        return {key: value for key, value in pod.labels.items() if key not in self.ignored_labels}


def _belongs(pod: Pod, labels: dict[str, str], group: PodGroup) -> bool:
    if group.labels != labels or pod.owner != group.controller.owner or group.spec != pod.spec:
        return False
    return pod.owner is not None or group.controller.workload.name == workload_of(pod)  # Such a pod stands alone.


def selected_keys(spec: PodSpec) -> Iterator[str]:
    """Yields the keys of the pod labels that a spec's selectors name."""
    for constraint in (*spec.affinity, *spec.anti_affinity, *spec.preferred_pods, *spec.spreads):
        for requirement in constraint.selector or ():  # type: ignore[attr-defined]
            yield requirement.key
