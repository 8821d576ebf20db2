"""Finds the nodes whose kubelet would reject a replacement or fail to run it, though the scheduler accepts them."""

from collections.abc import Iterator

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo, PodInfo
from streamer.index.nodes import union
from streamer.model.labels import ARCH, OS, Requirement
from streamer.model.taints import marks_unfit_node
from streamer.placement.platforms import labelled_otherwise, named_values, operating_systems, unwanted_virtual_nodes
from streamer.placement.start_failure import StartFailure

_WINDOWS_BUILD = "node.kubernetes.io/windows-build"  # A Windows image runs only on the builds that it was made for.


def kubelet_failures(cluster: Cluster, member: PodInfo) -> Iterator[StartFailure]:
    yield from _by_platform(cluster, member)
    nodes = cluster.nodes
    if cluster.unhealthy:
        yield StartFailure(union(host.bit for host in cluster.unhealthy), "the node is not Ready, or reports a problem")
    for taint in sorted(filter(marks_unfit_node, nodes.tainted), key=lambda taint: taint.key):
        yield StartFailure(nodes.tainted[taint], f"the taint {taint.key} shows that the node is not fit for new pods")
    if nodes.cordoned:
        yield StartFailure(nodes.cordoned, "the node is cordoned, so it may be drained next")


def _by_platform(cluster: Cluster, member: PodInfo) -> Iterator[StartFailure]:
    spec = member.pod.spec
    for key in (OS, ARCH, _WINDOWS_BUILD):
        values_present = cluster.nodes.domains(key)
        if not values_present or (len(values_present) == 1 and key in member.host.labels):
            continue  # No node differs from the pod's own, as in most clusters.
        if key == OS:
            known = operating_systems(member.group, _proven_hosts(member))
        elif known := {host.labels[key] for host in _proven_hosts(member) if key in host.labels}:
            known.update(named_values(spec, key))
        if others := labelled_otherwise(cluster, key, known):
            values = tuple(sorted(known))
            reason = f"the pod is known to run only with {key}={' or '.join(values)}"
            yield StartFailure(others, reason, (Requirement(key, "In", values),))
    if virtual := unwanted_virtual_nodes(cluster, spec, _proven_hosts(member)):
        yield StartFailure(virtual, "it is a virtual node, which no pod of the workload is known to run on")


def _proven_hosts(member: PodInfo) -> Iterator[NodeInfo]:
    """Yields the nodes where the controller's pods with the same images are Ready, or else the pod's own node."""
    images = member.pod.spec.images
    groups = [group for group in member.group.controller.groups if group.spec.images == images]
    hosts = [other.host for group in groups for other in group.members if other.running and other.pod.ready]
    yield from hosts or ([member.host] if member.host.known else [])
