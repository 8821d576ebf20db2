"""Filters nodes by where a pod's volumes can be attached, as the scheduler's VolumeBinding and VolumeZone do."""

from collections.abc import Iterator

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo
from streamer.index.nodes import Nodes, union
from streamer.model.labels import ZONE
from streamer.model.objects import PersistentVolume
from streamer.model.pod import NodeTerm
from streamer.placement.claims import Claim

_REGION = "topology.kubernetes.io/region"
_PRESENT_FORM = {"failure-domain.beta.kubernetes.io/zone": ZONE, "failure-domain.beta.kubernetes.io/region": _REGION}


def passing(cluster: Cluster, claims: list[Claim]) -> int:
    nodes = cluster.nodes.all
    for claim in claims:
        if not can_be_scheduled(claim):
            return 0
        if (terms := terms_of(claim)) is not None:
            # The scheduler supplies only the node's labels here, so a term's fields match every node.
            nodes &= union(cluster.nodes.matching(term.labels) for term in terms if term.labels or term.fields)
        if claim.volume is not None:
            nodes &= _passing_labels(cluster.nodes, claim.volume)
        elif claim.pvc is not None and claim.pvc.selected_node is not None:
            nodes &= cluster.nodes.named(claim.pvc.selected_node)
    return nodes


def can_be_scheduled(claim: Claim) -> bool:
    if claim.pvc is None or claim.pvc.unusable:
        return False
    if claim.pvc.bound:
        return claim.volume is not None
    if claim.storage_class is None or claim.pvc.volume is not None:
        return False
    # A fresh claim of an Immediate class is soon bound, though nobody can say where.
    return claim.storage_class.waits_for_consumer or claim.fresh


def terms_of(claim: Claim) -> tuple[NodeTerm, ...] | None:
    if claim.volume is not None:
        return claim.volume.node_affinity
    return claim.storage_class.topologies if claim.storage_class else None


def zone_labels(volume: PersistentVolume) -> Iterator[tuple[str, list[str]]]:
    for key, joined in volume.zones.items():
        values = [value.strip() for value in joined.split("__")]
        if all(values):
            yield key, values


def present_form(key: str) -> str:
    return _PRESENT_FORM.get(key, key)


def _passing_labels(nodes: Nodes[NodeInfo], volume: PersistentVolume) -> int:
    inside = nodes.all
    for key, values in zone_labels(volume):
        inside &= nodes.in_domains(key, values) | (nodes.in_domains(present_form(key), values) & ~nodes.labelled(key))
    if inside == nodes.all:
        return inside
    return inside | (nodes.all & ~union(map(nodes.labelled, (*_PRESENT_FORM, ZONE, _REGION))))
