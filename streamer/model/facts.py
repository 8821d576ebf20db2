"""Hashes what an eviction rests on. The processor hashes its view, and the evictor what the API server has now."""

from collections.abc import Iterable

import msgspec
from xxhash import xxh3_64_hexdigest

from streamer.model.objects import Node

ABSENT = "absent"  # In place of the hash of a node that does not exist.
MOST_NODES_CONFIRMED = 32
MOST_POD_SETS_CONFIRMED = 8


def node_hash(node: Node | None) -> str:
    """Covers only fields that every release of the informer carries."""
    if node is None:
        return ABSENT
    taints = sorted((taint.key, taint.value, taint.effect) for taint in node.taints)
    return _hash((sorted(node.labels.items()), taints, node.cordoned, node.ready, sorted(node.features)))


def pods_hash(pods: Iterable[tuple[str, str | None, bool]]) -> str:
    """Takes the UID, the node and the readiness of each pod that is neither terminating nor finished."""
    return _hash(sorted((uid, node or "", ready) for uid, node, ready in pods))


def _hash(value: object) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value))
