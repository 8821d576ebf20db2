"""Lists what an eviction rests on, in a form that the evictor can read again from the API server.

A watch can lag and still end on time, so the processor's view may be old though every heartbeat is good.
"""

from collections.abc import Collection, Iterator

from streamer.index.cluster import Cluster
from streamer.index.entries import PodGroup, PodInfo, Workload, is_active
from streamer.model.facts import MOST_NODES_CONFIRMED, MOST_POD_SETS_CONFIRMED, node_hash, pods_hash
from streamer.model.labels import Requirement, Selector, selector_of
from streamer.model.pod import Pod, created_at
from streamer.model.records import Facts, PodSet
from streamer.placement.owners import deployment_of, owner_object

_MOST_PODS_IN_A_SET = 1000  # A larger list is costly for the API server, and would seldom stand still for the read.


def facts_for(cluster: Cluster, member: PodInfo, target: str | None, moving: Collection[Workload]) -> Facts:
    """Lists the facts, outside any simulation. It leaves out pod sets that another `moving` workload will change."""
    sets: list[PodSet] = []
    witnesses: list[Pod] = []
    for namespace, selector in dict.fromkeys(_selectors(member)):
        ns = cluster.namespaces.get(namespace)
        groups = list(ns.matching(selector)) if ns else []
        others = {group.controller.workload for group in groups} - {member.group.controller.workload}
        if sum(len(group.members) for group in groups) > _MOST_PODS_IN_A_SET or not others.isdisjoint(moving):
            continue
        pods = [each.pod for group in groups for each in group.members if is_active(each.pod)]
        hash = pods_hash((pod.uid, pod.node, pod.ready) for pod in pods)
        sets.append(PodSet(namespace=namespace, selector=",".join(map(str, selector)), hash=hash))
        witnesses += pods
        if len(sets) == MOST_POD_SETS_CONFIRMED:
            break
    # A false violation most likely comes from a new pod on a node of which our view is old, or missing.
    witnesses.sort(key=lambda pod: (bool(cluster.nodes.named(pod.node or "")), -created_at(pod), pod.name))
    names = [name for name in dict.fromkeys([member.pod.node, target, *(pod.node for pod in witnesses)]) if name]
    nodes = {name: node_hash(cluster.nodes.get(name)) for name in names[:MOST_NODES_CONFIRMED]}
    return Facts(nodes=nodes, pods=sets)


def _selectors(member: PodInfo) -> Iterator[tuple[str, Selector]]:
    """Yields the selectors of the pod's workload, of the pods that its rules count and of those that repel it."""
    group = member.group
    if own := _workload_selector(group):
        yield group.namespace.name, own
    for counter in group.reads:
        selected = counter.selectors[0]
        if selected.labels is not None:
            namespaces = {*selected.namespaces, *(other.namespace.name for other in counter.matched)}
            yield from ((namespace, selected.labels) for namespace in sorted(namespaces))
    for counter in group.counted_in if member.running else ():
        domain = member.host.labels.get(counter.key)
        if counter.repelling_pods is not None and domain in counter.repelling_pods.live:
            for other in counter.readers:
                near = any(host.labels.get(counter.key) == domain for host in other.controller.by_host)
                if near and (selector := _workload_selector(other)):
                    yield other.namespace.name, selector


def _workload_selector(group: PodGroup) -> Selector:
    for owner in (deployment_of(group.controller.workload), owner_object(group.controller)):
        if owner is not None and owner.selector:
            return owner.selector
    return selector_of(Requirement(key, "In", (value,)) for key, value in group.labels.items())
