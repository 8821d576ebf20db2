"""Processors on a real Kafka broker, fed by played informers."""

import asyncio
import json
import statistics
import time
from collections import Counter
from contextlib import asynccontextmanager
from datetime import datetime

from tests.rigs.benchmark import baselines, clusters, records
from tests.rigs.benchmark.figures import (
    MIB,
    Figure,
    cpu_seconds,
    in_a_fresh_process,
    memory_figure,
    peak_resident,
    percentile,
    resident,
)
from tests.rigs.benchmark.traffic import TOPICS, Prober, bench_on, paced, until
from tests.support.stack.kafka import Kafka
from tests.support.stack.processes import scratch_folder
from tests.support.stack.runner import Runner

NEIGHBOUR_NODES = 300
PROBES_A_SECOND = 25
CLUSTERS_PROBED_A_SECOND = 10


@asynccontextmanager
async def fresh_bench():
    with Kafka() as broker, Runner(scratch_folder("roles")) as runner:
        async with bench_on(broker, runner) as bench:
            yield bench


def logged(process, event) -> list[dict]:
    lines = [json.loads(line) for line in process.stderr.splitlines(keepends=True) if line.endswith("}\n")]
    return [line for line in lines if line["event"] == event]


async def empty_processor(bench) -> int:
    """The memory of a processor that has joined its group and been given a cluster with nothing in it."""
    process = bench.processor()
    source = await bench.add("empty", clusters.Cluster(0, []))
    await until(lambda: bench.observer.owner(source.name), "a processor")
    size = resident(process.pid)
    await asyncio.to_thread(process.stop)
    bench.background.pop().cancel()
    for topic in TOPICS.of_cluster(source.name):
        await bench.log.delete(topic.name)
    return size


def latency_detail(latencies) -> str:
    return f"median {statistics.median(latencies):.1f} ms, worst {max(latencies):.0f} ms, of {len(latencies):,}"


async def stream(options):
    """One large cluster on Kafka: restore after a processor dies, memory, throughput, and stalls."""
    async with fresh_bench() as bench:
        empty = await empty_processor(bench)
        large = await bench.add("large", clusters.build("standard", options.nodes))
        neighbour = await bench.add("neighbour", clusters.build("standard", min(options.nodes, NEIGHBOUR_NODES)))
        processors = {process.pid: process for process in (bench.processor(), bench.processor())}
        owner = bench.observer.owner
        await until(lambda: {owner("large"), owner("neighbour")} == processors.keys(), "a processor for each cluster")
        for source in (large, neighbour):
            await bench.observer.agrees(source.name, source.cluster)
        victim, survivor = processors[owner("large")], processors[owner("neighbour")]
        probers = Prober(large, bench.observer), Prober(neighbour, bench.observer)
        yield memory_figure("processor's memory", peak_resident(victim.pid) - empty, large.cluster.pods, empty)
        for figure in await _restore(bench, large, victim, survivor, *probers):
            yield figure
        yield await _throughput(bench, large, survivor, probers[0], options)
        for figure in await _node_changes(bench, large, *probers):
            yield figure
        pods = large.cluster.pods + neighbour.cluster.pods
        yield memory_figure("processor's memory after all that", peak_resident(survivor.pid) - empty, pods, empty)


async def _baseline(bench, source, start):
    """The best of several, since a slow one would flatter us."""
    arguments = bench.broker.brokers, source.topic.name, start, source.end
    runs = [await asyncio.to_thread(in_a_fresh_process, baselines.consume_and_decode, *arguments) for _ in range(5)]
    return min(runs)


async def _restore(bench, large, victim, survivor, prober, neighbours_prober):
    """The cluster is deciding again once a fault that was made meanwhile has been published."""
    wall, _ = await _baseline(bench, large, 0)
    before = len(logged(survivor, "taking up a cluster"))
    victim.kill()
    killed, fault = time.time(), asyncio.create_task(prober.once())
    await until(lambda: len(logged(survivor, "taking up a cluster")) > before, "the takeover")
    latencies = await neighbours_prober.during(asyncio.wait([fault]), PROBES_A_SECOND)
    assigned = datetime.fromisoformat(logged(survivor, "taking up a cluster")[-1]["timestamp"]).timestamp()
    replay, seconds = logged(survivor, "restored a cluster")[-1]["seconds"], fault.result()[1] - assigned
    await bench.observer.agrees(large.name, large.cluster)
    detail = f"{seconds:.1f} s, {replay:.1f} s of it the replay, against {wall:.2f} s"
    return [
        Figure("from a processor's death to the assignment", assigned - killed, "s"),
        Figure("restore, against consuming and decoding", seconds / wall, "x", 5, detail=detail),
        Figure("a neighbour's p99 meanwhile", percentile(latencies, 0.99), "ms", 250, detail=latency_detail(latencies)),
    ]


async def _throughput(bench, large, processor, prober, options):
    """Rollouts, and a node's label every thousand events, written faster than the processor takes them."""
    changes = []
    for number, chunk in enumerate(
        records.chunks(records.storm(large.cluster.workloads, options.scaled(300_000)), 999)
    ):
        changes += [*chunk, records.record(records.slim(clusters.node(number % options.nodes, {"rack": "r1"})))]
    start, began, cpu = large.end, time.time(), cpu_seconds(processor.pid)
    await large.write(changes)
    _, ended = await prober.once()
    cpu = cpu_seconds(processor.pid) - cpu
    await bench.observer.agrees(large.name, large.cluster)
    _, least = await _baseline(bench, large, start)
    detail = (
        f"{cpu / len(changes) * 1e6:.1f} µs of CPU an event against {least / len(changes) * 1e6:.1f}; "
        f"{len(changes) / (ended - began):,.0f} events a second"
    )
    return Figure("throughput, against consuming and decoding", least / cpu, "x", at_least=0.2, detail=detail)


async def _node_changes(bench, large, prober, neighbours_prober):
    """A stall of the event loop shows as a neighbour's latency, which is therefore an upper bound for it."""
    count = large.cluster.nodes
    newcomers = [records.slim(clusters.node(number)) for number in range(count, count + 10)]
    zone = [records.slim(clusters.node(number)) for number in range(0, count, clusters.ZONES)]

    async def come_and_go(nodes, *forms):
        for form in forms:
            await large.write(map(form, nodes))
            await asyncio.sleep(1)
        await prober.once()
        await bench.observer.agrees(large.name, large.cluster)

    figures = []
    for name, work in (
        ("ten nodes join and leave", come_and_go(newcomers, records.record, records.tombstone)),
        ("a zone is lost, and returns", come_and_go(zone, records.tombstone, records.record)),
    ):
        latencies = await neighbours_prober.during(work, PROBES_A_SECOND)
        detail = latency_detail(latencies)
        figures.append(Figure(f"a neighbour's worst wait when {name}", max(latencies), "ms", 100, detail=detail))
    return figures


async def fleet(options):
    """100 clusters and 2,000,000 pods in two processors; then a third joins, and leaves."""
    cluster = clusters.build("standard", min(options.nodes, 690))
    names, snapshot = [f"c{number}" for number in range(max(6, options.scaled(100)))], list(records.snapshot(cluster))
    async with fresh_bench() as bench:
        sources = [await bench.add(name, cluster, snapshot) for name in names]
        probers = [Prober(source, bench.observer) for source in sources]
        began, processors = time.time(), [bench.processor(), bench.processor()]
        owners = await _shared_out(bench, sources, probers, processors)
        pods = len(names) * cluster.pods
        yield Figure(f"cold start of {len(names)} clusters, {pods:,} pods", time.time() - began, "s")
        yield _evenness("two", owners)
        async for figure in _fleet_costs(sources, probers, processors, options):
            yield figure
        peak = sum(peak_resident(process.pid) for process in processors)
        detail = f"{peak / pods:,.0f} B a pod"
        yield Figure("peak memory of both processors", peak / MIB, "MiB", 4e9 / MIB, detail=detail)

        async def reshare(among):
            """The first cluster stays where it is, since a processor gives up those whose names sort last."""
            sharing = asyncio.create_task(_shared_out(bench, sources, probers, among))
            latencies = await probers[0].during(asyncio.wait([sharing]), PROBES_A_SECOND)
            for source in sources:
                await bench.observer.agrees(source.name, cluster)
            p99, detail = percentile(latencies, 0.99), latency_detail(latencies)
            return sharing.result(), Figure("p99 meanwhile of a cluster that stays", p99, "ms", 250, detail=detail)

        joiner = bench.processor()
        three, meanwhile = await reshare([*processors, joiner])
        yield _evenness("three", three)
        yield Figure("clusters moved when a third joins", _moved(owners, three), "", len(names) // 3)
        yield meanwhile
        await asyncio.to_thread(joiner.terminate)
        two, meanwhile = await reshare(processors)
        yield Figure("clusters moved when it leaves", _moved(three, two), "", list(three.values()).count(joiner.pid))
        yield meanwhile
        peak = sum(peak_resident(process.pid) for process in processors)
        yield Figure("peak memory of both processors after that", peak / MIB, "MiB", 4e9 / MIB)


async def _fleet_costs(sources, probers, processors, options):
    seconds = max(1, options.scaled(15))

    async def cores(work):
        began, cpu = time.monotonic(), sum(cpu_seconds(process.pid) for process in processors)
        result = await work
        return (sum(cpu_seconds(process.pid) for process in processors) - cpu) / (time.monotonic() - began), result

    await asyncio.sleep(seconds)  # The first round of retests.
    idle, _ = await cores(asyncio.sleep(seconds))
    yield Figure("CPU of both processors, with heartbeats alone", idle, "cores")
    burst = [(read - made) * 1e3 for made, read in await asyncio.gather(*(prober.once() for prober in probers))]
    yield Figure("worst wait when every cluster has a fault at once", max(burst), "ms", detail=latency_detail(burst))
    # Workloads that no other follows and that have no counts to keep, so that a rollout may stop anywhere.
    storm = records.storm(sources[0].cluster.workloads[3::4], 10**9)
    steps = ((source, changes) for changes in records.chunks(storm, 5) for source in sources)

    async def churn():
        source, changes = next(steps)
        await source.write(changes)

    deadline = time.monotonic() + seconds
    churning = paced(churn, len(sources), lambda: time.monotonic() > deadline)
    busy, latencies = await cores(probers[0].during(churning, 10))
    detail = f"p99 {percentile(latencies, 0.99):.0f} ms, {latency_detail(latencies)}"
    yield Figure("CPU of both, with 5 events a second in each cluster", busy, "cores", detail=detail)


async def _shared_out(bench, sources, probers, processors) -> dict[str, int]:
    """Each cluster's owner, once every processor has some and each cluster has shown a new fault."""
    observer, pids = bench.observer, {process.pid for process in processors}

    def owners():
        return {source.name: observer.owner(source.name) for source in sources}

    await until(lambda: set(owners().values()) == pids, "the clusters to be shared out")
    unasked = list(probers)
    await paced(lambda: unasked.pop().once(), CLUSTERS_PROBED_A_SECOND, lambda: not unasked)
    since = time.time()
    for source in sources:
        await until(lambda name=source.name: observer.reported_at(name) > since, f"the status of {source.name}")
    return owners()


def _evenness(processors, owners) -> Figure:
    shares = sorted(Counter(owners.values()).values())
    return Figure(f"unevenness among {processors} processors", shares[-1] - shares[0], "", 1, detail=f"shares {shares}")


def _moved(before, after) -> int:
    return sum(before[name] != after[name] for name in before)
