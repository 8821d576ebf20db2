"""The contract's rules and filters, worked out from scratch over plain lists. It shares no logic with the index."""

from collections import Counter
from dataclasses import dataclass
from math import ceil

from msgspec.structs import replace

from streamer.model.labels import OS, ZONE, matches
from streamer.model.objects import Namespace, Node
from streamer.model.pod import Pod, workload_of

HARD_RULES = {"PodAffinity", "PodAntiAffinity", "TopologySpread", "NodeAffinity", "NodeDeclaredFeatures", "NodeTaints"}
INTER_POD = {"PodAffinity", "PodAntiAffinity", "TopologySpread"}


@dataclass
class World:
    nodes: dict[str, Node]
    pods: list[Pod]
    namespaces: dict[str, dict[str, str]]

    @classmethod
    def of(cls, objects):
        objects = list(objects)
        return cls(
            {item.name: item for item in objects if isinstance(item, Node)},
            [item for item in objects if isinstance(item, Pod)],
            {item.name: item.labels for item in objects if isinstance(item, Namespace)},
        )

    def pod(self, full_name):
        return next(pod for pod in self.pods if pod.full_name == full_name)

    def moved(self, pod, node):
        moved = replace(pod, node=node, ready=True, phase="Running")
        return World(self.nodes, [moved if other is pod else other for other in self.pods], self.namespaces)

    def placed(self, without=None, terminating=True):
        return [
            pod
            for pod in self.pods
            if pod is not without
            and pod.node in self.nodes
            and pod.phase not in ("Succeeded", "Failed")
            and (terminating or not pod.terminating)
        ]

    def running(self):
        return self.placed(terminating=False)

    def domain(self, pod, key):
        return self.nodes[pod.node].labels.get(key)

    def term_matches(self, term, holder, pod, misread=False):
        if not term.namespaces and term.namespace_selector is None:
            in_scope = pod.namespace == holder.namespace
        else:
            labels = self.namespaces.get(pod.namespace, {"kubernetes.io/metadata.name": pod.namespace})
            in_scope = pod.namespace in term.namespaces or matches(term.namespace_selector, labels)
            in_scope |= misread and matches(term.namespace_selector, {})
        return in_scope and matches(term.selector, pod.labels)

    def affinity_holds(self, pod, node, others, misread=True):
        terms = pod.spec.affinity
        if any(term.key not in node.labels for term in terms):
            return False
        wanted = [other for other in others if all(self.term_matches(term, pod, other, misread) for term in terms)]
        if all(any(self.domain(other, term.key) == node.labels[term.key] for other in wanted) for term in terms):
            return True
        nobody = all(self.domain(other, term.key) is None for other in wanted for term in terms)
        return nobody and all(self.term_matches(term, pod, pod, misread) for term in terms)

    def anti_affinity_holds(self, pod, node, others, misread=True):
        for other in others:
            terms = [term for term in pod.spec.anti_affinity if self.term_matches(term, pod, other, misread)]
            terms += [term for term in other.spec.anti_affinity if self.term_matches(term, other, pod)]
            if any(term.key in node.labels and self.domain(other, term.key) == node.labels[term.key] for term in terms):
                return False
        return True

    def spread_counts(self, pod, spread, others):
        keys = [other.key for other in pod.spec.spreads if other.hard == spread.hard]
        eligible = {
            node.name
            for node in self.nodes.values()
            if all(key in node.labels for key in keys)
            and (not spread.honor_affinity or node_affinity_holds(pod, node))
            and (not spread.honor_taints or not untolerated(pod, node))
        }
        counts = {self.nodes[name].labels[spread.key]: 0 for name in eligible}
        for other in others:
            counted = other.namespace == pod.namespace and not other.terminating and other.node in eligible
            if counted and spread.selector and matches(spread.selector, other.labels):
                counts[self.domain(other, spread.key)] += 1
        return counts, eligible

    def broken_spreads(self, pod, node, others):
        keys = []
        for spread in (spread for spread in pod.spec.spreads if spread.hard):
            counts, _ = self.spread_counts(pod, spread, others)
            lowest = min(counts.values()) if len(counts) >= (spread.min_domains or 1) else 0
            skew = counts.get(node.labels.get(spread.key), 0) + matches(spread.selector, pod.labels) - lowest
            if spread.key not in node.labels or skew > spread.max_skew:
                keys.append(spread.key)
        return keys

    def refusals(self, pod, node, others, misread=True):
        neighbours = [other for other in others if other.node == node.name]
        used = sum((Counter(dict(other.spec.requests)) for other in neighbours), Counter())
        verdicts = {
            "NodeAffinity": node_affinity_holds(pod, node),
            "NodeTaints": not untolerated(pod, node),
            "Cordon": not node.cordoned,
            "NodeDeclaredFeatures": set(pod.spec.features) <= set(node.features),
            "PodAffinity": self.affinity_holds(pod, node, others, misread),
            "PodAntiAffinity": self.anti_affinity_holds(pod, node, others, misread),
            "TopologySpread": not self.broken_spreads(pod, node, others),
            "Resources": len(neighbours) < node.allocatable["pods"]
            and all(used[name] + amount <= node.allocatable.get(name, 0) for name, amount in pod.spec.requests),
            "HostPorts": not any(set(pod.spec.ports) & set(other.spec.ports) for other in neighbours),
        }
        return {name for name, passes in verdicts.items() if not passes}

    def feasible(self, pod):
        """Kubernetes 1.34's verdict on a copy of the pod, once the pod is gone."""
        return sorted(name for name, node in self.nodes.items() if not self.refusals(pod, node, self.placed(pod)))

    def would_be_replaced(self, pod):
        """A StatefulSet waits for each pod with a lower ordinal."""
        if pod.owner is None or pod.owner.kind != "StatefulSet":
            return True
        siblings = [other for other in self.pods if (other.namespace, other.owner) == (pod.namespace, pod.owner)]
        lower = [other for other in siblings if other.name < pod.name]
        return all(other.ready and not other.terminating for other in lower)

    def targets(self, pod):
        """Other nodes that pass under both readings, with and without the terminating pods."""
        if not self.would_be_replaced(pod):
            return []
        return [
            name
            for name in self.feasible(pod)
            if name != pod.node
            and not any(
                self.refusals(pod, self.nodes[name], self.placed(pod, terminating), misread)
                for terminating in (True, False)
                for misread in (True, False)
            )
        ]

    def usable(self, pod, terminating):
        others = self.placed(terminating=terminating)
        admitting = {"NodeAffinity", "NodeTaints", "Cordon", "NodeDeclaredFeatures", "PodAffinity"}
        siblings = [other for other in self.running() if (other.namespace, other.owner) == (pod.namespace, pod.owner)]
        systems = {self.domain(other, OS) or "linux" for other in siblings}
        return [
            node
            for node in self.nodes.values()
            if not admitting & self.refusals(pod, node, others)
            and all(amount <= node.allocatable.get(name, 0) for name, amount in pod.spec.requests)
            and (OS not in node.labels or node.labels[OS] in systems)
        ]

    def hard_breaches(self, pod):
        node, worlds = self.nodes[pod.node], (self.placed(pod), self.placed(pod, terminating=False))
        if not any(self.affinity_holds(pod, node, others) for others in worlds):
            yield "PodAffinity", ""
        if not any(self.anti_affinity_holds(pod, node, others) for others in worlds):
            yield "PodAntiAffinity", ""
        for key in self.broken_spreads(pod, node, worlds[0]):
            yield "TopologySpread", key
        if not node_affinity_holds(pod, node):
            yield "NodeAffinity", ""
        if not set(pod.spec.features) <= set(node.features):
            yield "NodeDeclaredFeatures", ""
        taints = untolerated(pod, node)
        if any(taint.effect == "NoSchedule" and not taint.key.startswith("node.kubernetes.io/") for taint in taints):
            yield "NodeTaints", ""

    def other_breaches(self, pod):
        for spread in pod.spec.spreads:
            counts, eligible = self.spread_counts(pod, spread, self.running())
            alone = spread.hard and spread.min_domains is None and len(counts) == 1
            if alone and pod.node in eligible and sum(counts.values()) > spread.max_skew:
                yield "IneffectiveSpread", spread.key
        if pod.owner is None or pod.owner.kind == "DaemonSet":
            return
        siblings = [other for other in self.running() if (other.namespace, other.owner) == (pod.namespace, pod.owner)]
        if len(siblings) < 2:
            return
        usable = [self.usable(pod, terminating) for terminating in (True, False)]
        alike = [other.node for other in siblings if other.spec.images == pod.spec.images]
        if all(nodes and alike.count(pod.node) > ceil(len(alike) / len(nodes)) for nodes in usable):
            yield "Duplicates", ""
        if {other.node for other in siblings} == {pod.node}:  # noqa: SIM102
            if all(any(node.name != pod.node for node in nodes) for nodes in usable):
                yield "SingleNode", ""
        zone = self.domain(pod, ZONE)
        if zone is not None and {self.domain(other, ZONE) for other in siblings} == {zone}:  # noqa: SIM102
            if all(any(node.labels.get(ZONE, zone) != zone for node in nodes) for nodes in usable):
                yield "SingleZone", ""

    def is_unplaceable(self, pod):
        if not pod.unschedulable or pod.node is not None or pod.terminating or pod.phase != "Pending":
            return False
        for others in (self.placed(), self.running()):
            refusals = [self.refusals(pod, node, others) for node in self.nodes.values()]
            if not all(refusals) or not any(refusal <= INTER_POD for refusal in refusals):
                return False
        return True

    def violators(self):
        """The names of the pods that break a hard rule."""
        return {pod.full_name for pod in self.running() if any(self.hard_breaches(pod))}

    def violations(self):
        """By namespace, workload, rule and topology key: the violators, under the default rules."""
        found = {}
        breaches = [(pod, b) for pod in self.running() for b in (*self.hard_breaches(pod), *self.other_breaches(pod))]
        breaches += [(pod, ("Unplaceable", "")) for pod in self.pods if self.is_unplaceable(pod)]
        for pod, (rule, key) in breaches:
            found.setdefault((pod.namespace, workload_of(pod), rule, key), set()).add(pod.full_name)
        return found


def node_affinity_holds(pod, node):
    terms = pod.spec.node_affinity
    by_terms = terms is None or any(
        matches(term.labels, node.labels) and matches(term.fields, {"metadata.name": node.name}) for term in terms
    )
    return by_terms and matches(pod.spec.node_selector, node.labels)


def untolerated(pod, node):
    tolerated = {toleration.key for toleration in pod.spec.tolerations}
    return [taint for taint in node.taints if taint.effect != "PreferNoSchedule" and taint.key not in tolerated]
