"""Holds a whole cluster while something is wrong with it that evictions would make worse."""

from collections import Counter

from streamer.index.nodes import Nodes
from streamer.model.labels import ZONE
from streamer.model.objects import Node
from streamer.model.records import Status
from streamer.settings.schema import Timings

_FEWEST_LOST_NODES = 3
_LOST_SHARE = 5  # One in five.
_SPIKE_WORKLOADS = 20
_SPIKE_WINDOW = 300


class Breaker:
    def __init__(self, nodes: Nodes, timings: Timings) -> None:
        self._nodes = nodes
        self.timings = timings
        self.cause: str | None = None  # Set while the breaker is open.
        self.until: float | None = None  # None while the cause lasts.
        self.lost: set[str] = set()
        self._inherited: set[str] = set()
        self._spike: dict[tuple[str, str], float] = {}  # Workloads, by when they newly broke a hard rule; oldest first.
        self._watching = False
        self._outage: str | None = None
        self._nodes_changed = True

    def inherit(self, status: Status) -> None:
        self._inherited = set(status.lost_nodes)
        self.cause = status.degraded
        self.until = status.degraded_until.timestamp() if status.degraded_until else None

    def lost_nodes(self) -> list[str]:
        return sorted(self.lost if self._watching else self.lost | self._inherited)

    def see_node(self, name: str, new: Node | None) -> None:
        """To be called before the index takes the change.

        A node that joins unready or cordoned is not lost, nor is a pool that was cordoned before we first looked.
        """
        self._nodes_changed = True
        old = self._nodes.hosts[name].node if self._nodes.named(name) else None
        if new is None or not _is_out(new):
            self.lost.discard(name)
        elif (not self._watching and new.ready != "True") if old is None else _worsens(old, new):
            self.lost.add(name)

    def see_new_violation(self, namespace: str, workload: str, now: float) -> None:
        """Of a hard rule, and not found on first sight."""
        self._spike.pop((namespace, workload), None)
        self._spike[namespace, workload] = now
        while next(iter(self._spike.values())) <= now - _SPIKE_WINDOW:
            del self._spike[next(iter(self._spike))]
        if len(self._spike) >= _SPIKE_WORKLOADS and self._outage is None:
            self.cause = f"{_SPIKE_WORKLOADS} or more workloads newly broke a hard rule within five minutes"
            self.until = now + self.timings.breaker_cooldown

    def review(self, now: float) -> None:
        if not self._watching:
            self._watching = True
            hosts = (self._nodes.hosts.get(name) for name in self._inherited)
            self.lost |= {host.name for host in hosts if host is not None and host.known and _is_out(host.node)}
        if self._nodes_changed:
            self._nodes_changed, self._outage = False, self._find_outage()
        if self._outage is not None:
            self.cause, self.until = self._outage, None
        elif self.cause is not None:  # An inherited end may come from a fast clock.
            self.until = min(self.until or float("inf"), now + self.timings.breaker_cooldown)
        if self.until is not None and now >= self.until:
            self.cause = self.until = None

    def _find_outage(self) -> str | None:
        if len(self.lost) < _FEWEST_LOST_NODES:
            return None
        if len(self.lost) * _LOST_SHARE >= len(self._nodes):
            return "a fifth or more of the cluster's nodes became NotReady or cordoned"
        by_zone = Counter(self._nodes.hosts[name].labels.get(ZONE) for name in self.lost)
        for zone, nodes in sorted(self._nodes.domains(ZONE).items()):
            if by_zone[zone] >= _FEWEST_LOST_NODES and by_zone[zone] * _LOST_SHARE >= nodes.bit_count():
                return f"a fifth or more of the nodes of {zone} became NotReady or cordoned"
        return None


def _is_out(node: Node) -> bool:
    return node.cordoned or node.ready != "True"


def _worsens(old: Node, new: Node) -> bool:
    return (new.cordoned and not old.cordoned) or (old.ready == "True" and new.ready != "True")
