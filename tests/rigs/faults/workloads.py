"""The workloads under test. Each knows its own rule, without the product's help, and how to break it.

Each has a node label to itself, so drift in one leaves the others alone. Drift always leaves room for a cure.
"""

from collections import Counter
from dataclasses import dataclass

from tests.support.stack import manifests

NODES = [f"n{number}" for number in range(6)]
NAMESPACES = ["shop", "bank"]
ANCHOR = manifests.pod("anchor", node=NODES[0], namespace="bank")


@dataclass(frozen=True)
class Workload:
    """`domains` is this workload's label by node; `places` and `others` are the nodes of its running pods."""

    name: str
    namespace: str
    replicas: int
    max_unavailable: int | None = None
    opted_out: bool = False

    @property
    def key(self):
        return f"faults.test/{self.name}"

    @property
    def movable(self):
        return not self.opted_out and self.max_unavailable != 0

    def manifests(self):
        annotations = {"streamer.io/do-not-evict": "true"} if self.opted_out else {}
        where = {"namespace": self.namespace}
        yield manifests.deployment(self.name, self.replicas, annotations=annotations, **where, **self.rule())
        if self.max_unavailable is not None:
            yield manifests.disruption_budget(self.name, maxUnavailable=self.max_unavailable, **where)

    def violators(self, placement, domains) -> set[str]:
        """Of the running pods, given with their nodes, those that break the hard rule or SingleNode."""
        places = list(placement.values())
        if len(places) > 1 and len(set(places)) == 1:
            return set(placement)
        return {
            pod
            for index, (pod, node) in enumerate(placement.items())
            if not self.admits(node, places[:index] + places[index + 1 :], domains)
        }


class Apart(Workload):
    def rule(self):
        return {"affinity": manifests.apart(self.name, self.key)}

    def first_domain(self, node):
        return node

    def admits(self, node, others, domains):
        return all(domains[other] != domains[node] for other in others)

    def drift(self, places, domains, chance):
        moved, joined = chance.sample(places, 2)
        return {node: f"d{chance.getrandbits(32)}" for node in NODES if node not in places} | {moved: domains[joined]}


class Pinned(Workload):
    def rule(self):
        return {"nodeSelector": {self.key: "yes"}}

    def first_domain(self, node):
        return "yes"

    def admits(self, node, others, domains):
        return domains[node] == "yes"

    def drift(self, places, domains, chance):
        return {node: "yes" for node in NODES if node not in places} | {chance.choice(places): "no"}


class Near(Pinned):
    """Follows ANCHOR, whose domain is always `yes`."""

    def rule(self):
        return {"affinity": manifests.near("anchor", self.key)}

    def drift(self, places, domains, chance):
        return super().drift([node for node in places if node != NODES[0]] or NODES[1:], domains, chance)


class Spread(Workload):
    def rule(self):
        return {"topologySpreadConstraints": [manifests.spread(self.name, self.key)]}

    def first_domain(self, node):
        return "ab"[NODES.index(node) % 2]

    def admits(self, node, others, domains):
        counts = Counter(domains[other] for other in others)
        return counts[domains[node]] == min(counts[domain] for domain in domains.values())

    def drift(self, places, domains, chance):
        moved = chance.choice(places)
        left, joined = ("a", "b") if domains[moved] == "a" else ("b", "a")
        return {node: left for node in NODES if node not in places} | {moved: joined}


WORKLOADS = {
    workload.name: workload
    for workload in (
        Apart("web", "shop", 3, max_unavailable=1),
        Spread("cart", "shop", 4, max_unavailable=1),
        Pinned("search", "shop", 3),
        Pinned("legacy", "shop", 2, opted_out=True),
        Apart("ledger", "bank", 2),
        Near("cache", "bank", 2, max_unavailable=1),
        Apart("vault", "bank", 3, max_unavailable=0),
    )
}
MOVABLE = [workload for workload in WORKLOADS.values() if workload.movable]


def everything():
    yield from map(manifests.namespace, NAMESPACES)
    for node in NODES:
        yield manifests.node(node, labels={one.key: one.first_domain(node) for one in WORKLOADS.values()})
    yield ANCHOR
    for workload in WORKLOADS.values():
        yield from workload.manifests()


def domains_of(workload, nodes):
    return {node["metadata"]["name"]: node["metadata"]["labels"][workload.key] for node in nodes}


def running(cluster, workload):
    return {pod: node for pod, node in cluster.placement(workload.name, workload.namespace).items() if node}


def violators(cluster, workload):
    return workload.violators(running(cluster, workload), domains_of(workload, cluster.list("Node")))


def drift(cluster, workload, chance):
    """Relabel nodes under a workload, which usually breaks its rule."""
    places, domains = sorted(running(cluster, workload).values()), domains_of(workload, cluster.list("Node"))
    if len(places) > 1:
        for node, domain in workload.drift(places, domains, chance).items():
            if domain != domains[node]:
                cluster.label_node(node, {workload.key: domain})


def disturb(cluster, chance):
    """One piece of a cluster's daily life: drift, a lost pod, or scaling."""
    workload, roll = chance.choice(list(WORKLOADS.values())), chance.random()
    if roll < 0.5:
        drift(cluster, workload, chance)
    elif roll < 0.8 or workload.max_unavailable is not None:
        if pods := sorted(running(cluster, workload)):
            cluster.delete("Pod", chance.choice(pods), workload.namespace)
    else:
        replicas = workload.replicas + chance.randrange(2)
        cluster.patch("Deployment", workload.name, {"spec": {"replicas": replicas}}, workload.namespace)
