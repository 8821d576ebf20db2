"""Saves memory by keeping one copy of the values that recur from one workload, or node, to the next."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, TypeVar

from msgspec.structs import replace

from streamer.index.entries import PodGroup
from streamer.model.labels import Requirement, Selector
from streamer.model.objects import Node
from streamer.model.pod import Pod, PodSpec, PodTerm, Resources, Spread

Constraint = TypeVar("Constraint", PodTerm, Spread)

_MOST_REMEMBERED = 2048


@lru_cache(maxsize=_MOST_REMEMBERED)
def shared(value: Hashable) -> Any:
    return value


def shared_labels(labels: dict[str, str], name: str) -> dict[str, str]:
    """Copies the labels of the object with this name, which a label often repeats."""
    return {shared(key): name if value == name else shared(value) for key, value in labels.items()}


def shared_node(node: Node, name: str, labels: dict[str, str]) -> Node:
    """Copies the node. `name` and `labels` are those of its last version, which it keeps if they are the same."""
    if node.labels != labels:
        labels = shared_labels(node.labels, name)
    return replace(node, name=name, labels=labels, allocatable=_shared_amounts(tuple(node.allocatable.items())))


def shared_pod(pod: Pod, group: PodGroup, name: str, node: str | None) -> Pod:
    """Copies the pod so that it refers to its group's values, and to these copies of its own name and its node's."""
    labels = group.labels
    if len(pod.labels) != len(labels):
        labels = labels | shared_labels({key: value for key, value in pod.labels.items() if key not in labels}, name)
    namespace, owner = group.namespace.name, group.controller.owner
    return replace(pod, namespace=namespace, name=name, spec=group.spec, labels=labels, owner=owner, node=node)


def shared_spec(spec: PodSpec) -> PodSpec:
    return replace(
        spec,
        tolerations=shared(spec.tolerations),
        requests=shared(spec.requests),
        assumed=shared(spec.assumed),
        node_selector=shared(spec.node_selector),
        node_affinity=shared(spec.node_affinity),
        affinity=tuple(map(_shared_constraint, spec.affinity)),
        anti_affinity=tuple(map(_shared_constraint, spec.anti_affinity)),
        preferred_pods=tuple(map(_shared_constraint, spec.preferred_pods)),
        spreads=tuple(map(_shared_constraint, spec.spreads)),
    )


def _shared_constraint(constraint: Constraint) -> Constraint:
    selector = constraint.selector and _shared_selector(constraint.selector)
    return replace(constraint, key=shared(constraint.key), selector=selector)


def _shared_selector(selector: Selector) -> Selector:
    return tuple([Requirement(shared(one.key), shared(one.operator), one.values) for one in selector])


@lru_cache(maxsize=_MOST_REMEMBERED)
def _shared_amounts(amounts: Resources) -> dict[str, int]:
    return dict(amounts)
