"""Finds the operating systems and kinds of node that a pod is known to run on. The scheduler ignores these."""

from collections.abc import Iterable, Iterator

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo, PodGroup
from streamer.index.nodes import union
from streamer.model.labels import OS
from streamer.model.pod import PodSpec
from streamer.model.taints import marks_virtual_node

_VIRTUAL_LABELS = (("type", "virtual-kubelet"), ("eks.amazonaws.com/compute-type", "fargate"))


def operating_systems(group: PodGroup, proven: Iterable[NodeInfo]) -> set[str]:
    """The kubelet enforces `spec.os` and the pod's own OS label. Without either, the images decide."""
    if stated := group.spec.os or group.labels.get(OS):
        return {stated}
    return {host.labels.get(OS, "linux") for host in proven} | set(named_values(group.spec, OS))


def of_another_os(cluster: Cluster, group: PodGroup) -> int:
    """Returns the nodes whose operating system none of the controller's pods runs on."""
    present = cluster.nodes.domains(OS)
    if not present or (len(present) == 1 and "linux" in present and group.spec.os is None):
        return 0
    return labelled_otherwise(cluster, OS, operating_systems(group, group.controller.by_host))


def labelled_otherwise(cluster: Cluster, key: str, values: set[str]) -> int:
    """Returns the nodes that have the label with another value. Where no value is known, there are none."""
    return cluster.nodes.labelled(key) & ~cluster.nodes.in_domains(key, values) if values else 0


def named_values(spec: PodSpec, key: str) -> Iterator[str]:
    """Yields the values of a node label that the pod's author has asked for or tolerated, and so vouches for."""
    terms = (*(spec.node_affinity or ()), *spec.preferred_nodes)
    for requirement in (*spec.node_selector, *(each for term in terms for each in term.labels)):
        if requirement.key == key and requirement.operator == "In":
            yield from requirement.values
    yield from (toleration.value for toleration in spec.tolerations if toleration.key == key and toleration.value)


def unwanted_virtual_nodes(cluster: Cluster, spec: PodSpec, proven: Iterable[NodeInfo]) -> int:
    """Returns the virtual nodes, unless a replica runs on one or the spec names their label or taint."""
    nodes, tolerated = cluster.nodes, {toleration.key for toleration in spec.tolerations}
    virtual = wanted = 0
    for key, value in _VIRTUAL_LABELS:
        labelled = nodes.in_domains(key, (value,))
        virtual |= labelled
        if labelled and value in named_values(spec, key):
            wanted |= labelled
    for taint, tainted in nodes.tainted.items():
        if marks_virtual_node(taint):
            virtual |= tainted
            if taint.key in tolerated:
                wanted |= tainted
    return 0 if not virtual or virtual & union(host.bit for host in proven) else virtual & ~wanted
