"""Stops all evictions in a cluster while something is wrong with it that they would make worse."""

from collections import Counter
from math import ceil

from streamer.engine.policies import Policies
from streamer.engine.timers import Timers
from streamer.engine.violations import ViolationKey
from streamer.index.cluster import Cluster
from streamer.index.counters import bump
from streamer.model.labels import ZONE
from streamer.model.objects import Node
from streamer.model.records import Status
from streamer.model.times import earliest
from streamer.settings.schema import BreakerSettings, Timings
from streamer.settings.values import format_duration


class LostNodes:
    """Keeps the nodes that were seen to become NotReady or cordoned, and says when they amount to an outage."""

    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes
        self.came_back = self.were_deleted = False  # Whether any lost node did, since the breaker reset these.
        self._names: set[str] = set()
        self._inherited: set[str] | None = set()  # None once the first look has been taken.
        self._found: tuple[BreakerSettings, str | None] | None = None  # Until a node changes.

    def inherit(self, names: list[str]) -> None:
        if self._inherited is not None:
            self._inherited = set(names)

    def names(self) -> list[str]:
        return sorted(self._names | (self._inherited or set()))

    def see_node(self, name: str, old: Node | None, new: Node | None) -> None:
        """A node that joins unready or cordoned is not lost, nor is a pool that was cordoned before we first looked."""
        self._found = None
        if new is None or not _is_out(new):
            self.came_back |= name in self._names and new is not None
            self.were_deleted |= name in self._names and new is None
            self._names.discard(name)
        elif (self._inherited is not None and new.ready != "True") if old is None else _worsens(old, new):
            self._names.add(name)

    def outage(self, settings: BreakerSettings) -> str | None:
        if self._inherited is not None:
            known = (self._nodes.hosts[name] for name in self._inherited if self._nodes.named(name))
            self._names |= {host.name for host in known if _is_out(host.node)}
            self._inherited = None
        if self._found is None or self._found[0] != settings:
            self._found = settings, self._find_outage(settings)
        return self._found[1]

    def _find_outage(self, settings: BreakerSettings) -> str | None:
        def is_outage(lost: int, of: int) -> bool:
            return 0 < settings.lost_nodes <= lost and lost * 100 >= of * settings.lost_nodes_percent

        if not is_outage(len(self._names), 0):
            return None
        share = f"{settings.lost_nodes_percent:g}% or more"
        if is_outage(len(self._names), len(self._nodes)):
            return f"{share} of the cluster's nodes became NotReady or cordoned"
        by_zone = Counter(self._nodes.hosts[name].labels.get(ZONE) for name in self._names)
        for zone, nodes in sorted(self._nodes.domains(ZONE).items()):
            if is_outage(by_zone[zone], nodes.bit_count()):
                return f"{share} of the nodes of {zone} became NotReady or cordoned"
        return None


class NewViolations:
    """Counts the workloads with a recent violation that has lasted long enough to be no blip, and is still open."""

    def __init__(self) -> None:
        self.too_young = Timers[ViolationKey]()
        self._nodes: dict[ViolationKey, set[str]] = {}  # Where its pods were when it opened.
        self._counted_since: dict[ViolationKey, float] = {}  # Oldest first.
        self._by_workload: Counter[tuple[str, str]] = Counter()

    @property
    def workloads(self) -> int:
        return len(self._by_workload)

    @property
    def are_on_one_node(self) -> bool:
        return len(set().union(*(self._nodes[violation] for violation in self._counted_since))) == 1

    def add(self, violation: ViolationKey, nodes: set[str], counts_from: float) -> None:
        self._nodes[violation] = nodes
        self.too_young.set(violation, counts_from)

    def count_due(self, now: float) -> bool:
        """Returns whether any violation has begun to count."""
        due = list(self.too_young.due(now))
        for violation in due:
            self._counted_since[violation] = now
            self._by_workload[violation.namespace, violation.workload] += 1
        return bool(due)

    def forget(self, violation: ViolationKey) -> None:
        self.too_young.set(violation, None)
        self._nodes.pop(violation, None)
        if self._counted_since.pop(violation, None) is not None:
            bump(self._by_workload, (violation.namespace, violation.workload), -1)

    def forget_before(self, time: float) -> None:
        while self._counted_since and self._counted_since[oldest := next(iter(self._counted_since))] <= time:
            self.forget(oldest)


class Breaker:
    """Opens on an outage of nodes, or on a spike of new violations, and closes again after a cooldown."""

    def __init__(self, cluster: Cluster, policies: Policies, timings: Timings) -> None:
        self._cluster, self._policies, self._cooldown = cluster, policies, timings.breaker_cooldown
        self.cause: str | None = None  # Set while the breaker is open.
        self.until: float | None = None  # None while an outage lasts.
        self.lost_nodes = LostNodes(cluster)
        self._new = NewViolations()
        self._outage_since: float | None = None
        self._spike_size: int | None = None  # While a spike keeps it open: the number of workloads that made one.

    @property
    def detail(self) -> str:
        cooldown = format_duration(self._cooldown)
        if self._spike_size is not None:
            return f"{self.cause}; held for {cooldown}, or until fewer of them are in violation"
        return f"{self.cause}; held until {cooldown} after that ends"

    @property
    def next_wakeup(self) -> float | None:
        return earliest((self.until, self._new.too_young.next()))

    def inherit(self, status: Status) -> None:
        self.lost_nodes.inherit(status.lost_nodes)
        self.cause = status.degraded
        self.until = status.degraded_until.timestamp() if status.degraded_until else None

    def see_new_violation(self, violation: ViolationKey, nodes: set[str], settle: float, now: float) -> None:
        """Counts the violation from half of `settle` on, so that a spike opens the breaker before a move is due."""
        self._new.add(violation, nodes, now + settle / 2)

    def forget(self, violation: ViolationKey) -> None:
        self._new.forget(violation)

    def review(self, now: float) -> None:
        settings = self._policies.fleet.policy.breaker
        if outage := self.lost_nodes.outage(settings):
            if self._outage_since is None:
                self._outage_since = now
                self.lost_nodes.came_back = self.lost_nodes.were_deleted = False
            self.cause, self.until, self._spike_size = outage, None, None
        elif self.cause is not None:
            self._cool_down(now)
        if self._spike_size is None:
            self._new.forget_before(now - settings.spike_window)
        if self._new.count_due(now) and self._outage_since is None:
            self._check_spike(settings, now)

    def _cool_down(self, now: float) -> None:
        # Nodes that came back may fail again. Those that were deleted soon, as spot nodes are, can't.
        since, self._outage_since = self._outage_since, None
        only_deleted = self.lost_nodes.were_deleted and not self.lost_nodes.came_back
        replaced = only_deleted and since is not None and now - since < self._cooldown
        subsided = self._spike_size is not None and self._new.workloads < self._spike_size
        self.until = min(self.until or float("inf"), now + self._cooldown)  # An inherited end may be a fast clock's.
        if replaced or subsided or now >= self.until:
            self.cause = self.until = self._spike_size = None

    def _check_spike(self, settings: BreakerSettings, now: float) -> None:
        if not 0 < settings.spike_workloads <= self._new.workloads:
            return
        workloads = sum(len(ns.workloads) for ns in self._cluster.namespaces.values())
        size = max(settings.spike_workloads, ceil(workloads * settings.spike_percent / 100))
        # Whatever happens to one node is ordinary, and the cap for a node bounds what we do about it.
        if self._new.workloads >= size and self._spike_size is None and not self._new.are_on_one_node:
            window = format_duration(settings.spike_window)
            self.cause = f"{size} or more workloads newly broke a hard rule within {window}"
            self.until, self._spike_size = now + self._cooldown, size


def _is_out(node: Node) -> bool:
    return node.cordoned or node.ready != "True"


def _worsens(old: Node, new: Node) -> bool:
    return (new.cordoned and not old.cordoned) or (old.ready == "True" and new.ready != "True")
