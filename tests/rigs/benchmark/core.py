"""The engine alone, fed with raw records on a virtual clock. All times are CPU time."""

import gc
import statistics
import time

from streamer.engine.engine import Engine
from streamer.roles.processor.consumer import PIECE_ENTRIES
from streamer.roles.processor.time_slicing import SLICE_SECONDS
from streamer.settings.schema import Scope, Settings
from tests.rigs.benchmark import clusters, records
from tests.rigs.benchmark.figures import (
    MIB,
    Figure,
    in_a_fresh_process,
    memory_figure,
    peak_resident,
    profiled,
    resident,
)

START = 1_800_000_000.0
SOFT_RULES = ("SoftTopologySpread", "PreferredNodeAffinity", "PreferredPodAffinity", "PreferredPodAntiAffinity")
SOFT_ON = Settings(policy=(Scope(rules={rule: {"mode": "report"} for rule in SOFT_RULES}),))
STALL_MS = 100

cpu = time.process_time


class Driven:
    """An engine, driven as a processor drives it. `longest` is the most that one call has held the event loop."""

    def __init__(self, cluster, settings):
        self.cluster, self.now, self.longest, self.published = cluster, START, 0.0, 0
        self.engine = Engine("benchmark", settings, heartbeats=False, stopwatch=cpu)
        self.load_seconds = sum(self.apply(chunk) for chunk in records.chunks(records.snapshot(cluster), 200))
        self.engine.restored(self.now)
        self.load_seconds += self.settle()
        self.verify()

    def apply(self, changes) -> float:
        began = cpu()
        for key, value in changes:
            assert self.engine.apply_event(key, value, self.now), key
        return cpu() - began

    def settle(self) -> float:
        """Do all that is due now."""
        began = ended = cpu()
        while (wakeup := self.engine.next_wakeup) is not None and wakeup <= self.now:
            start = ended
            output = self.engine.advance(self.now, lambda deadline=start + SLICE_SECONDS: cpu() > deadline)
            self.published += len(output.violations)
            ended = cpu()
            self.longest = max(self.longest, ended - start)
        return ended - began

    def one_by_one(self, changes) -> float:
        """Judge after every record, which is the dearest way. The clock stands, so nothing is retested."""
        began, engine, now = cpu(), self.engine, self.now
        for key, value in changes:
            engine.apply_event(key, value, now)
            self.published += len(engine.advance(now).violations)
        return cpu() - began + self.settle()

    def disturb(self, changes) -> tuple[float, float]:
        """The longest stall and the whole cost of these records, the next tick's retests included."""
        self.longest = total = 0.0
        for piece in records.chunks(changes, PIECE_ENTRIES):
            total += (seconds := self.apply(piece))
            self.longest = max(self.longest, seconds)
        total += self.settle() + self.tick()
        return self.longest, total

    def tick(self) -> float:
        self.now += 1
        return self.settle()

    def verify(self):
        self.cluster.verify((violation.rule, violation.workload) for violation in self.engine.violations.values())
        assert self.engine.cluster.pod_count == self.cluster.pods


def run(options):
    """For each mix: memory, the CPU of a pod event at two sizes, and stalls when nodes change."""
    for mix in options.mixes:
        yield from in_a_fresh_process(_measure, mix, mix, Settings(), options)
    if "soft" in options.mixes:
        yield from in_a_fresh_process(_measure, "soft, rules on", "soft", SOFT_ON, options)


def _frozen(cluster, settings) -> Driven:
    """Out of the cycle collector's sight, where a processor keeps it."""
    gc.disable()
    driven = Driven(cluster, settings)
    gc.freeze()
    gc.enable()
    return driven


def _measure(title, mix, settings, options):
    cluster = clusters.build(mix, options.nodes)
    empty = resident()
    with profiled(f"{title}: load", options.profile):
        large = _frozen(cluster, settings)
    figures = [
        memory_figure(f"{title}: engine's memory", peak_resident() - empty, cluster.pods),
        Figure(f"{title}: load and first verdict", large.load_seconds / cluster.pods * 1e6, "µs/pod"),
    ]
    small = _frozen(clusters.build(mix, clusters.a_tenth(options.nodes)), settings)
    with profiled(f"{title}: pod events", options.profile):
        costs = event_costs([small, large], options.scaled(15_000))
    detail = f"{costs[0] * 1e6:.0f} µs at {small.cluster.nodes} nodes, {costs[1] * 1e6:.0f} µs at {cluster.nodes}"
    figures.append(Figure(f"{title}: pod event, large against small", costs[1] / costs[0], "x", 1.5, detail=detail))
    with profiled(f"{title}: retests", options.profile):
        large.longest = 0
        seconds = large.tick()
    detail = f"{len(large.engine.violations):,} violations open; longest slice {large.longest * 1e3:.0f} ms"
    figures.append(Figure(f"{title}: retests in a second of churn", seconds * 1e3, "ms", detail=detail))
    with profiled(f"{title}: nodes", options.profile):
        return figures + list(_node_changes(title, large))


def event_costs(engines, events) -> list[float]:
    """Seconds an event for each engine. They take turns, so that a busy spell of the machine hits all alike."""
    storms = [list(records.storm(driven.cluster.workloads, events)) for driven in engines]
    published = [driven.published for driven in engines]
    spent = [0.0] * len(engines)
    for first in range(0, max(map(len, storms)), 500):
        for index, driven in enumerate(engines):
            spent[index] += driven.one_by_one(storms[index][first : first + 500])
    for driven, before in zip(engines, published, strict=True):
        driven.verify()
        assert driven.published > before, "the rollouts changed no violation"
    return [seconds / len(storm) for seconds, storm in zip(spent, storms, strict=True)]


def _node_changes(title, driven):
    count = driven.cluster.nodes

    def nodes(numbers, labels=None):
        return [records.slim(clusters.node(number, labels)) for number in numbers]

    newcomers, zone = nodes(range(count, count + 3)), nodes(range(0, count, clusters.ZONES))
    relabelled = nodes([7], {"rack": "r1"}) + nodes([7], {clusters.ZONE: "z9"}) + nodes([7])
    scenarios = {
        "a node joins": [[records.record(node)] for node in newcomers],
        "a node leaves": [[records.tombstone(node)] for node in newcomers],
        "a node changes a label": [[records.record(node)] for node in relabelled],
        "a zone is lost, and returns": [list(map(records.tombstone, zone)), list(map(records.record, zone))],
    }
    for name, steps in scenarios.items():
        stalls, totals = zip(*map(driven.disturb, steps), strict=True)
        driven.verify()
        detail = f"{statistics.mean(totals) * 1e3:,.0f} ms of work in all"
        yield Figure(f"{title}: stall when {name}", max(stalls) * 1e3, "ms", STALL_MS, detail=detail)


def soak(options):
    """Memory through a million events of rollouts."""
    yield in_a_fresh_process(_soak, options)


def _soak(options):
    driven = _frozen(clusters.build("standard", clusters.a_tenth(options.nodes)), Settings())
    events, sizes = options.scaled(1_000_000), []
    with profiled("soak", options.profile):
        for chunk in records.chunks(records.storm(driven.cluster.workloads, events), 200):
            driven.apply(chunk)
            driven.now += 0.001
            driven.settle()
            sizes.append(resident())
    driven.verify()
    first, last = max(sizes[: len(sizes) // 2]), max(sizes)  # Peaks, since tables are rebuilt now and then.
    detail = f"{sizes[0] / MIB:.1f} MiB at first, peaks of {first / MIB:.1f} and {last / MIB:.1f} in {events:,} events"
    return Figure("growth of memory in the second half of rollouts", (last - first) / MIB, "MiB", 2, detail=detail)
