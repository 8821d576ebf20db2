"""Sparse counts of matching pods by topology domain. Adding and removing are one path, taking +1 or -1."""

from collections.abc import Hashable
from typing import TypeVar

from streamer.index.admission import Domains
from streamer.index.groups import Group
from streamer.index.nodes import Host
from streamer.index.spaces import Target

Key = TypeVar("Key", bound=Hashable)

# A term's verdict asks only whether a domain has a pod besides the one that is judged.
_LARGEST_TELLING_COUNT = 2


def bump(counts: dict[Key, int], key: Key, sign: int) -> int:
    """Zeroes are never stored."""
    count = counts.get(key, 0) + sign
    if count:
        counts[key] = count
    else:
        del counts[key]
    return count


class Counter:
    """Counts the pods that all of `targets` cover, by their node's value for `key`."""

    __slots__ = ("anchors", "key", "live", "matched", "readers", "targets", "total")

    def __init__(self, key: str, targets: tuple[Target, ...]) -> None:
        self.key = key
        self.targets = targets
        self.live: dict[str, int] = {}  # Without terminating pods.
        self.total = 0  # The sum of `live`.
        self.matched: list[Group] = []
        self.readers: list[Group] = []  # The groups whose constraint this is.
        self.anchors: tuple[Hashable, ...] = ()

    @property
    def identity(self) -> Hashable:
        return self.key, self.targets

    def covers(self, group: Group) -> bool:
        return all(target.covers(group) for target in self.targets)

    def count(self, host: Host, terminating: bool, sign: int, dirty: set[Group]) -> None:
        raise NotImplementedError


class SpreadCounter(Counter):
    """Counts only on eligible nodes, and never a terminating pod."""

    __slots__ = ("domains", "histogram")

    def __init__(self, target: Target, domains: Domains) -> None:
        super().__init__(domains.key, (target,))
        self.domains = domains
        self.histogram: dict[int, int] = {}  # How many domains have each count above zero.

    @property
    def identity(self) -> Hashable:
        return self.domains, self.targets

    def count(self, host: Host, terminating: bool, sign: int, dirty: set[Group]) -> None:
        if terminating or not self.domains.eligible >> host.index & 1:
            return
        count = bump(self.live, host.labels[self.key], sign)
        self.total += sign
        if count != sign:
            bump(self.histogram, count - sign, -1)
        if count:
            bump(self.histogram, count, 1)
        dirty.update(self.readers)

    def highest(self) -> int:
        return max(self.histogram) if self.histogram else 0

    def lowest(self, min_domains: int | None) -> int:
        """The count that skew is measured from."""
        size = self.domains.size
        return 0 if len(self.live) < size or size < (min_domains or 1) else min(self.histogram)


class TermCounter(Counter):
    """For affinity and anti-affinity, to which terminating pods still matter."""

    __slots__ = ("holders", "leaving", "only_repels", "repellers")

    def __init__(self, key: str, targets: tuple[Target, ...]) -> None:
        super().__init__(key, targets)
        self.leaving: dict[str, int] = {}
        self.repellers = 0  # How many of the readers have this as a required anti-affinity.
        self.holders: Holders | None = None  # Their pods, which keep the matched ones away.
        self.only_repels = True  # No group has read it as anything else.

    def count(self, host: Host, terminating: bool, sign: int, dirty: set[Group]) -> None:
        value = host.labels.get(self.key)
        if value is None:
            return
        if not terminating:
            self.total += sign
        if bump(self.leaving if terminating else self.live, value, sign) <= _LARGEST_TELLING_COUNT:
            if self.only_repels and self.holders is not None:
                self.holders.mark(self.readers, host, value, dirty)
            else:
                dirty.update(self.readers)


class Holders:
    """The pods that hold one required anti-affinity term, by domain."""

    __slots__ = ("_nodes_by_value", "leaving", "live", "total")

    def __init__(self, nodes_by_value: dict[str, int]) -> None:
        self._nodes_by_value = nodes_by_value
        self.live: dict[str, int] = {}
        self.leaving: dict[str, int] = {}
        self.total = 0

    def count(self, term: TermCounter, host: Host, terminating: bool, sign: int, dirty: set[Group]) -> None:
        value = host.labels.get(term.key)
        if value is None:
            return
        if terminating:
            bump(self.leaving, value, sign)
            return
        self.total += sign
        if bump(self.live, value, sign) <= _LARGEST_TELLING_COUNT:
            self.mark(term.matched, host, value, dirty)

    def mark(self, groups: list[Group], host: Host, value: str, dirty: set[Group]) -> None:
        """A conflict lies within one domain. Where that is one node, a broad selector touches only what runs there."""
        if dirty.issuperset(groups):
            return
        if self._nodes_by_value[value] != host.bit:
            dirty.update(groups)
        elif len(groups) > len(host.members):
            dirty.update([member.group for member in host.members])
        else:
            dirty.update([group for group in groups if host in group.siblings.by_host])
