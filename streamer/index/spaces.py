"""One namespace: its pods and other objects, and an inverted index from labels to groups."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar, cast

from streamer.index.groups import Group, Member, Workload
from streamer.model.labels import Labels, Requirement, Selector, matches
from streamer.model.objects import Namespace, Slim
from streamer.model.pod import PodTerm

Kind = TypeVar("Kind", bound=Slim)


class Space:
    """The space named "" holds the objects that have no namespace."""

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


class Target(NamedTuple):
    """The pods that a term or a constraint is about."""

    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @classmethod
    def of(cls, term: PodTerm, namespace: str) -> "Target":
        own = not term.namespaces and term.namespace_selector is None
        return cls(term.selector, (namespace,) if own else term.namespaces, term.namespace_selector)

    def as_misread(self) -> "Target":
        """Kubernetes 1.34 to 1.36 also try a pod's own namespace selector on no labels, and then it may cover all."""
        if self.namespace_selector and matches(self.namespace_selector, {}):
            return Target(self.selector, (), ())
        return self

    def reaches(self, space: Space) -> bool:
        return space.name in self.namespaces or (
            self.namespace_selector is not None and matches(self.namespace_selector, space.labels)
        )

    def covers(self, group: Group) -> bool:
        return self.reaches(group.space) and matches(self.selector, group.labels)


Item = TypeVar("Item")


def without(items: tuple[Item, ...], item: Item) -> tuple[Item, ...]:
    """Nearly all of the index's collections hold one or two items, for which a tuple is much the smallest."""
    at = items.index(item)
    return items[:at] + items[at + 1 :]
