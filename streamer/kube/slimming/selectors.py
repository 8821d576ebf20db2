"""Label selectors and node selector terms."""

import re
from collections.abc import Iterable, Mapping

from streamer.kube.slimming.decoding import Shape
from streamer.model.labels import Requirement, Selector, selector_of
from streamer.model.pod import NodeTerm

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?)?")


class Expression(Shape):
    key: str
    operator: str = "In"  # A StorageClass's topologies name no operator.
    values: tuple[str, ...] = ()


class LabelSelector(Shape):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class NodeSelectorTerm(Shape):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeSelector(Shape):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


def slim_pairs(pairs: Mapping[str, str]) -> Selector:
    return selector_of(Requirement(key, "In", (value,)) for key, value in pairs.items())


def slim_expressions(expressions: Iterable[Expression]) -> Selector:
    return selector_of(Requirement(each.key, each.operator, each.values) for each in expressions)


def slim_selector(selector: LabelSelector | None) -> Selector | None:
    if selector is None:
        return None
    return selector_of(slim_pairs(selector.match_labels) + slim_expressions(selector.match_expressions))


def slim_node_term(term: NodeSelectorTerm, weight: int = 0) -> NodeTerm:
    """A term that the scheduler cannot parse becomes the empty one, which matches no node."""
    if all(map(_parses, term.match_expressions)) and all(map(_parses_as_field, term.match_fields)):
        return NodeTerm(slim_expressions(term.match_expressions), slim_expressions(term.match_fields), weight)
    return NodeTerm(weight=weight)


def slim_node_selector(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    return None if selector is None else tuple(map(slim_node_term, selector.node_selector_terms))


def _parses(expression: Expression) -> bool:
    match expression.operator:
        case "In" | "NotIn":
            counted_right = len(expression.values) > 0
        case "Gt" | "Lt":
            counted_right = len(expression.values) == 1
        case _:
            counted_right = not expression.values
    return counted_right and all(map(_LABEL_VALUE.fullmatch, expression.values))


def _parses_as_field(expression: Expression) -> bool:
    return expression.key == "metadata.name" and expression.operator in ("In", "NotIn") and len(expression.values) == 1
