"""Those clusters, and changes to them, as the (key, value) records that an informer would publish."""

import itertools
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from streamer.kube.slimming import Slimmer
from streamer.model.objects import event_key
from tests.rigs.benchmark import clusters
from tests.rigs.benchmark.clusters import FIRST_REVISION

ROLLING_AT_ONCE = 20
MOST_PODS_ROLLED = 200  # Of one workload, so that a DaemonSet weighs the same in a small cluster as in a large one.
EVENTS_A_POD = 5


def slim(manifest, slimmer=None):
    """A lasting Slimmer's caches would count as the engine's memory."""
    return (slimmer or Slimmer()).slim(manifest["kind"], msgspec.json.encode(manifest))


def record(item):
    return event_key(type(item).__name__, item.namespace, item.name), msgspec.json.encode(item)


def tombstone(item):
    return event_key(type(item).__name__, item.namespace, item.name), None


def pods(workload, revision=FIRST_REVISION) -> Iterator:
    slimmer = Slimmer()
    first = slim(clusters.pod(workload, 0, revision), slimmer)
    for replica, host in enumerate(workload.hosts):
        if workload.kind == "ReplicaSet":  # The same as slimming each, and five times as quick.
            name = clusters.pod_name(workload, replica, revision)
            yield replace(first, name=name, uid=clusters.uid(name), node=f"n{host}")
        else:
            yield slim(clusters.pod(workload, replica, revision), slimmer)


def snapshot(cluster) -> Iterator:
    yield from (record(slim(manifest)) for manifest in cluster.surroundings())
    for workload in cluster.workloads:
        yield from map(record, pods(workload))


def rollout(workload, old_revision, new_revision) -> Iterator:
    """Each pod ends, and its successor is created, bound to the same node and turns Ready. So faults stay."""
    pairs = zip(pods(workload, old_revision), pods(workload, new_revision), strict=True)
    for old, new in itertools.islice(pairs, MOST_PODS_ROLLED):
        starting = replace(new, phase="Pending", ready=False)
        yield record(replace(old, terminating=True))
        yield tombstone(old)
        yield record(replace(starting, node=None))
        yield record(starting)
        yield record(new)


def storm(workloads, events) -> Iterator:
    """Whole rollouts, many at once, of one workload after another and round again: `events` or a few more."""
    revisions = itertools.chain([FIRST_REVISION], (f"r{number}" for number in itertools.count()))
    for old, new in itertools.pairwise(revisions):
        for first in range(0, len(workloads), ROLLING_AT_ONCE):
            rollouts = [rollout(workload, old, new) for workload in workloads[first : first + ROLLING_AT_ONCE]]
            for step in itertools.zip_longest(*rollouts):
                changes = list(filter(None, step))
                events -= len(changes)
                yield from changes
            if events <= 0:
                return


def chunks(items, size) -> Iterator[list]:
    items = iter(items)
    while chunk := list(itertools.islice(items, size)):
        yield chunk
