"""The entries of the index: nodes, pods, and pods gathered by group, controller, workload and namespace.

They all refer to each other, so they share this file. Only `Cluster` and its parts change them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar, cast

from streamer.index.counters import Counter, SpreadCounter, TermCounter
from streamer.index.eligible_nodes import Admission
from streamer.index.nodes import NumberedNode
from streamer.index.selectors import Target
from streamer.model.labels import Labels, Requirement, Selector, matches
from streamer.model.objects import Namespace, Slim
from streamer.model.pod import FINISHED_PHASES, Owner, Pod, PodSpec, Resources, Spread

Kind = TypeVar("Kind", bound=Slim)
Item = TypeVar("Item")


class Host(NumberedNode):
    """A node with the pods on it, and the sum of their requests. A variable of this type is called `host`."""

    __slots__ = ("assumed", "disputes", "members", "used")

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.members: list[Member] = []  # Terminating ones too; finished ones never.
        self.used: dict[str, int] = {}
        self.assumed: dict[str, int] = {}  # What scoring adds to `used`.
        self.disputes = 0  # Pods of which some Kubernetes release counts more than is in `used`.

    def charge(self, requests: Resources, assumed: Resources, sign: int) -> None:
        used = self.used
        for name, amount in requests:
            used[name] = used.get(name, 0) + sign * amount
        for name, amount in assumed:
            self.assumed[name] = self.assumed.get(name, 0) + sign * amount


class Member:
    """A pod with its group and its node. A variable of this type is called `member`, as it is one of its group."""

    __slots__ = ("group", "host", "pod", "running")

    host: Host  # Only of a pod that `occupies_node`.

    def __init__(self, pod: Pod, group: Group) -> None:
        self.pod = pod
        self.group = group
        self.running = False  # Counted on a known node, and not terminating.


def is_finished(pod: Pod) -> bool:
    return pod.phase in FINISHED_PHASES


def is_active(pod: Pod) -> bool:
    """Whether its controller counts it as a replica."""
    return not pod.terminating and not is_finished(pod)


def occupies_node(pod: Pod) -> bool:
    return pod.node is not None and pod.phase not in FINISHED_PHASES


class Reading(NamedTuple):
    """The counters behind a group's required terms, as some Kubernetes releases understand those terms."""

    affinity: tuple[TermCounter[Group], ...] = ()
    anti_affinity: tuple[TermCounter[Group], ...] = ()


NO_TERMS = (Reading(),)


class Group:
    """Pods of one controller with the same spec, and the same labels as far as any selector can tell."""

    __slots__ = (
        "admission",
        "counted_in",
        "enrolled",
        "labels",
        "members",
        "readings",
        "reads",
        "siblings",
        "space",
        "spec",
        "spreads",
        "strays",
        "unschedulable",
    )

    def __init__(self, siblings: Siblings, labels: dict[str, str], spec: PodSpec, admission: Admission) -> None:
        self.siblings = siblings
        self.space = siblings.workload.space
        self.labels = labels
        self.spec = spec
        self.admission = admission
        self.members: dict[Member, None] = {}  # A set, in half the memory.
        self.enrolled = 0  # Its members, and those that a simulation has taken out for now. At 0 the group ends.
        self.strays = 0  # Running members on a node that `admission` would not let them stay on.
        self.unschedulable = 0
        self.counted_in: tuple[Counter[Group], ...] = ()  # The counters whose selectors match it.
        self.reads: tuple[Counter[Group], ...] = ()  # The counters of its own constraints, which it keeps alive.
        # First as Kubernetes 1.34 to 1.36 read its terms, last as documented; nearly always those are one.
        self.readings: tuple[Reading, ...] = NO_TERMS
        self.spreads: tuple[tuple[Spread, SpreadCounter[Group]], ...] = ()  # The hard ones.

    def running(self) -> list[Member]:
        return [member for member in self.members if member.running]

    def matches(self, target: Target) -> bool:
        return self.space.is_reached_by(target) and matches(target.selector, self.labels)


class Siblings:
    """The pods of one direct controller. An ownerless pod stands alone."""

    __slots__ = ("by_host", "groups", "owner", "running", "workload")

    def __init__(self, workload: Workload, owner: Owner | None) -> None:
        self.workload = workload
        self.owner = owner
        self.groups: tuple[Group, ...] = ()
        self.running = 0
        self.by_host: dict[Host, int] = {}  # Running pods.

    def members(self) -> Iterator[Member]:
        for group in self.groups:
            yield from group.members


class Workload:
    """All revisions of one workload."""

    __slots__ = ("controllers", "name", "space", "version")

    def __init__(self, space: Space, name: str) -> None:
        self.space = space
        self.name = name  # `Kind/name`.
        self.controllers: tuple[Siblings, ...] = ()
        self.version = 0  # The cluster's version when one of its pods last changed.

    def groups(self) -> Iterator[Group]:
        for siblings in self.controllers:
            yield from siblings.groups

    def members(self) -> Iterator[Member]:
        for siblings in self.controllers:
            yield from siblings.members()


class Space:
    """One namespace's pods and other objects, with an inverted index from labels to groups.

    The one named "" holds the objects that have no namespace.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.namespace: Namespace | None = None
        self.pods: dict[str, Member] = {}
        self.workloads: dict[str, Workload] = {}
        self.groups: set[Group] = set()
        self.objects: dict[type[Slim], dict[str, Slim]] = {}
        # By key, then value. A key is indexed from the first time that a selector is looked up by it.
        self._by_label: dict[str, dict[str, tuple[Group, ...]]] = {}

    @property
    def labels(self) -> Labels:
        return self.namespace.labels if self.namespace else {"kubernetes.io/metadata.name": self.name}

    @property
    def idle(self) -> bool:
        return self.namespace is None and not self.groups and not any(self.objects.values())

    def is_reached_by(self, target: Target) -> bool:
        return self.name in target.namespaces or (
            target.namespace_selector is not None and matches(target.namespace_selector, self.labels)
        )

    def get(self, kind: type[Kind], name: str) -> Kind | None:
        return cast("Kind | None", self.objects.get(kind, {}).get(name))

    def each(self, kind: type[Kind]) -> Iterable[Kind]:
        return cast("Iterable[Kind]", self.objects.get(kind, {}).values())

    def add(self, group: Group) -> None:
        self.groups.add(group)
        for key in self._by_label.keys() & group.labels.keys():
            self._file(group, key)

    def remove(self, group: Group) -> None:
        self.groups.remove(group)
        for key in self._by_label.keys() & group.labels.keys():
            by_value, value = self._by_label[key], group.labels[key]
            by_value[value] = without(by_value[value], group)
            if not by_value[value]:
                del by_value[value]

    def matching(self, selector: Selector, anchor: Requirement | None = None) -> Iterator[Group]:
        """`anchor` is the `In` requirement to look the groups up by; by default, the first."""
        anchor = anchor or next((requirement for requirement in selector if requirement.operator == "In"), None)
        candidates: Iterable[Group] = self.groups
        if anchor is not None:
            by_value = self._indexed(anchor.key)
            candidates = (group for value in anchor.values for group in by_value.get(value, ()))
        return (group for group in candidates if matches(selector, group.labels))

    def _indexed(self, key: str) -> dict[str, tuple[Group, ...]]:
        if key not in self._by_label:
            self._by_label[key] = {}
            for group in self.groups:
                if key in group.labels:
                    self._file(group, key)
        return self._by_label[key]

    def _file(self, group: Group, key: str) -> None:
        by_value, value = self._by_label[key], group.labels[key]
        by_value[value] = (*by_value.get(value, ()), group)


def without(items: tuple[Item, ...], item: Item) -> tuple[Item, ...]:
    """Nearly all of the index's collections hold one or two items, for which a tuple is much the smallest."""
    at = items.index(item)
    return items[:at] + items[at + 1 :]
