"""The cluster's nodes. A set of nodes is an integer, with one bit for each."""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from streamer.model.labels import Requirement, Selector
from streamer.model.objects import Node, Taint
from streamer.model.pod import NodeTerm, Resources

if TYPE_CHECKING:
    from streamer.index.groups import Member

Key = TypeVar("Key", bound=Hashable)

_UNSEEN = Node(name="")


class Host:
    """A node and the pods on it. A pod may be seen before its node; it is counted only while the host is `known`."""

    __slots__ = ("assumed", "disputes", "index", "known", "labels", "members", "name", "node", "used")

    def __init__(self, name: str) -> None:
        self.name = name
        self.known = False
        self.node = _UNSEEN
        self.labels = _UNSEEN.labels
        self.index = -1
        self.members: list[Member] = []  # Terminating ones too; finished ones never.
        self.used: dict[str, int] = {}
        self.assumed: dict[str, int] = {}  # What scoring adds to `used`.
        self.disputes = 0  # Pods of which some release counts more than is in `used`.

    @property
    def bit(self) -> int:
        return 1 << self.index

    def within(self, nodes: int) -> bool:
        return bool(nodes >> self.index & 1)

    def charge(self, requests: Resources, assumed: Resources, sign: int) -> None:
        used = self.used
        for name, amount in requests:
            used[name] = used.get(name, 0) + sign * amount
        for name, amount in assumed:
            self.assumed[name] = self.assumed.get(name, 0) + sign * amount


class Nodes:
    """Every node, with the set of those that have each label value, taint and feature."""

    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}  # Unknown ones too, while a pod names them.
        self.all = 0
        self.cordoned = 0
        self.tainted: dict[Taint, int] = {}
        self.declaring: dict[str, int] = {}
        self.version = 0  # Changes whenever any of the sets does.
        self._slots: list[Host] = []
        self._free: list[int] = []
        self._by_name: list[Host] | None = None
        # A label key is indexed from its first use, since most are never asked for.
        self._domains: dict[str, dict[str, int]] = {}
        self._labelled: dict[str, int] = {}

    def __len__(self) -> int:
        return self.all.bit_count()

    def host(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host is None:
            host = self.hosts[name] = Host(name)
        return host

    def forget_if_idle(self, host: Host) -> None:
        if not host.known and not host.members:
            self.hosts.pop(host.name, None)

    def enter(self, host: Host, node: Node) -> None:
        host.known, host.node, host.labels = True, node, node.labels
        if self._free:
            host.index = heapq.heappop(self._free)
            self._slots[host.index] = host
        else:
            host.index = len(self._slots)
            self._slots.append(host)
        self._flip(host)

    def leave(self, host: Host) -> None:
        self._flip(host)
        heapq.heappush(self._free, host.index)
        host.known, host.node, host.labels, host.index = False, _UNSEEN, _UNSEEN.labels, -1

    def _flip(self, host: Host) -> None:
        bit, node = host.bit, host.node
        self.version += 1
        self._by_name = None
        self.all ^= bit
        if node.cordoned:
            self.cordoned ^= bit
        for taint in set(node.taints):
            _toggle(self.tainted, taint, bit)
        for feature in set(node.features):
            _toggle(self.declaring, feature, bit)
        for key, value in node.labels.items():
            if key in self._domains:
                _toggle(self._domains[key], value, bit)
                self._labelled[key] ^= bit

    def each(self, nodes: int, stride: int = 1) -> Iterator[Host]:
        digits = bin(nodes)[:1:-1]
        for start in range(stride):
            every_nth = digits[start::stride]
            at = every_nth.find("1")
            while at >= 0:
                yield self._slots[start + at * stride]
                at = every_nth.find("1", at + 1)

    def scattered(self, nodes: int) -> Iterator[Host]:
        """In an order of which the first hundred or so lie all over the set.

        It goes by the nodes' names, so a forecast is the same in whatever order the nodes joined.
        """
        stride = nodes.bit_count() // 100
        if not stride:
            return self.each(nodes)
        while math.gcd(stride, 30) > 1:  # Zones and pools often take turns.
            stride += 1
        if self._by_name is None:
            self._by_name = sorted(self.each(self.all), key=lambda host: host.name)
        digits, by_name = bin(nodes)[:1:-1].ljust(len(self._slots), "0"), self._by_name
        return (host for start in range(stride) for host in by_name[start::stride] if digits[host.index] == "1")

    def domains(self, key: str) -> dict[str, int]:
        """For each value of a label, the nodes that have it."""
        if key not in self._domains:
            domains: dict[str, int] = {}
            for host in self.each(self.all):
                if key in host.labels:
                    _toggle(domains, host.labels[key], host.bit)
            self._domains[key], self._labelled[key] = domains, union(domains.values())
        return self._domains[key]

    def labelled(self, key: str) -> int:
        self.domains(key)
        return self._labelled[key]

    def in_domains(self, key: str, values: Iterable[str]) -> int:
        domains = self.domains(key)
        return union(domains.get(value, 0) for value in values)

    def named(self, name: str) -> int:
        host = self.hosts.get(name)
        return host.bit if host is not None and host.known else 0

    def matching(self, selector: Selector) -> int:
        nodes = self.all
        for requirement in selector:
            nodes &= self._meeting(requirement)
        return nodes

    def matching_term(self, term: NodeTerm) -> int:
        if not term.labels and not term.fields:
            return 0
        nodes = self.matching(term.labels)
        for field in term.fields:
            if field.key != "metadata.name" or len(field.values) != 1 or field.operator not in ("In", "NotIn"):
                return 0
            named = self.named(field.values[0])
            nodes &= named if field.operator == "In" else ~named
        return nodes

    def matching_any(self, terms: tuple[NodeTerm, ...] | None) -> int:
        """The nodes that a required node affinity admits; with none, all."""
        return self.all if terms is None else union(map(self.matching_term, terms))

    def _meeting(self, requirement: Requirement) -> int:
        key = requirement.key
        match requirement.operator:
            case "In":
                return self.in_domains(key, requirement.values)
            case "NotIn":
                return ~self.in_domains(key, requirement.values)
            case "Exists":
                return self.labelled(key)
            case "DoesNotExist":
                return ~self.labelled(key)
        return self.in_domains(key, filter(requirement.admits, self.domains(key)))


def union(sets: Iterable[int]) -> int:
    nodes = 0
    for one in sets:
        nodes |= one
    return nodes


def _toggle(sets: dict[Key, int], key: Key, bit: int) -> None:
    if nodes := sets.get(key, 0) ^ bit:
        sets[key] = nodes
    else:
        del sets[key]
