"""Tracks what a verdict on a group depends on, besides the group's own pods, its controller's and its counters."""

from collections.abc import Hashable, Iterable
from enum import Enum, auto

from streamer.index.entries import PodGroup

NODE_CHANGE_LEVELS = 16


class DependsOn(Enum):
    POD_STATUS = auto()  # The phase or the trouble of one of the group's own pods.
    ANYTHING = auto()  # Too broad to act on at each event. The engine evaluates such groups again in its retests.


def node_changes(slack: int) -> int:
    """Returns the dependency of a verdict that stands until a set of nodes has grown or shrunk by `slack` nodes.

    One change to a node adds at most one node to a set, or takes one away. So such a verdict need not be looked at
    for that many changes, and in a large cluster few are. The dependency is a level: level n is due every 2**n changes.
    """
    return min(max(slack, 1).bit_length(), NODE_CHANGE_LEVELS) - 1


class Evaluation:
    """Gives a rule the time, and collects what its verdict depends on. The rule itself subscribes to nothing."""

    def __init__(self, now: float) -> None:
        self.now = now
        self.dependencies: list[Hashable] = []

    def depend_on(self, dependency: Hashable) -> None:
        self.dependencies.append(dependency)


class Dependencies:
    """Knows which groups depend on what: a `DependsOn`, a level of `node_changes`, or a spread's `Domains`."""

    def __init__(self) -> None:
        self._of_group: dict[PodGroup, tuple[Hashable, ...]] = {}
        self._dependents: dict[Hashable, set[PodGroup]] = {}
        self._node_changes = 0

    def replace(self, group: PodGroup, dependencies: Iterable[Hashable] = ()) -> None:
        for dependency in self._of_group.pop(group, ()):
            self._dependents[dependency].remove(group)
            if not self._dependents[dependency]:
                del self._dependents[dependency]
        if distinct := tuple(set(dependencies)):
            self._of_group[group] = distinct
            for dependency in distinct:
                self._dependents.setdefault(dependency, set()).add(group)

    def dependents(self, dependency: Hashable) -> set[PodGroup]:
        return self._dependents.get(dependency) or set()

    def see_node_change(self, dirty: set[PodGroup]) -> None:
        """Takes note that a node came or went, or that its labels, taints, cordon, features or size changed."""
        self._node_changes += 1
        for level in range(NODE_CHANGE_LEVELS):
            if self._node_changes % 2**level == 0:
                dirty |= self.dependents(level)
