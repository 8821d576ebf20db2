"""Sorts pods into groups of those that are alike."""

from collections.abc import Iterator

from msgspec.structs import replace

from streamer.index.constraints import Constraints
from streamer.index.entries import Group, Siblings, Space, Workload, without
from streamer.index.sharing import shared, shared_spec
from streamer.model.pod import Pod, PodSpec, workload_of

# Controllers give each pod its own value for these. They part no pods until some selector names them.
_PERSONAL_LABELS = frozenset(
    {"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index"}
)


class Roster:
    """Finds or creates the group of a pod, and ends a group when nothing refers to it any more."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self.ignored_labels = _PERSONAL_LABELS
        self._latest: Group | None = None  # Replicas mostly come one after another.

    def find(self, space: Space, pod: Pod) -> Group | None:
        labels, latest = self._telling_labels(pod), self._latest
        if latest is not None and latest.space is space and _belongs(pod, labels, latest):
            return latest
        workload = space.workloads.get(workload_of(pod))
        for group in workload.groups() if workload else ():
            if _belongs(pod, labels, group):
                self._latest = group
                return group
        return None

    def create(self, space: Space, pod: Pod) -> Group:
        name = workload_of(pod)
        workload = space.workloads.get(name) or space.workloads.setdefault(name, Workload(space, name))
        siblings = next((siblings for siblings in workload.controllers if siblings.owner == pod.owner), None)
        if siblings is None:
            siblings = Siblings(workload, pod.owner and replace(pod.owner, kind=shared(pod.owner.kind)))
            workload.controllers += (siblings,)
        spec = next((group.spec for group in siblings.groups if group.spec == pod.spec), None) or shared_spec(pod.spec)
        group = Group(siblings, self._telling_labels(pod), spec, self._constraints.admission(spec))
        siblings.groups += (group,)
        self._constraints.link(group)
        self._latest = group
        return group

    def end(self, group: Group) -> None:
        self._latest = None
        self._constraints.unlink(group)
        siblings, workload = group.siblings, group.siblings.workload
        siblings.groups = without(siblings.groups, group)
        if not siblings.groups:
            workload.controllers = without(workload.controllers, siblings)
            if not workload.controllers:
                del group.space.workloads[workload.name]

    def _telling_labels(self, pod: Pod) -> dict[str, str]:
        if self.ignored_labels.isdisjoint(pod.labels):
            return pod.labels
        return {key: value for key, value in pod.labels.items() if key not in self.ignored_labels}


def _belongs(pod: Pod, labels: dict[str, str], group: Group) -> bool:
    if group.labels != labels or pod.owner != group.siblings.owner or group.spec != pod.spec:
        return False
    return pod.owner is not None or group.siblings.workload.name == workload_of(pod)  # Such a pod stands alone.


def selected_keys(spec: PodSpec) -> Iterator[str]:
    """The pod labels that a spec's selectors name."""
    for constraint in (*spec.affinity, *spec.anti_affinity, *spec.preferred_pods, *spec.spreads):
        for requirement in constraint.selector or ():  # type: ignore[attr-defined]
            yield requirement.key
