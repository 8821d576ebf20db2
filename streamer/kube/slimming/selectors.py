"""Slims label selectors and node selector terms."""

from collections.abc import Iterable, Mapping

from streamer.kube.slimming.decoding import Shape
from streamer.model.labels import Requirement, Selector, selector_of
from streamer.model.pod import NodeTerm
from streamer.settings.values import LABEL_VALUE


class ApiExpression(Shape):
    key: str
    operator: str = "In"  # A StorageClass's topologies name no operator.
    values: tuple[str, ...] = ()


class ApiLabelSelector(Shape):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[ApiExpression, ...] = ()


class NodeSelectorTerm(Shape):
    match_expressions: tuple[ApiExpression, ...] = ()
    match_fields: tuple[ApiExpression, ...] = ()


class NodeSelector(Shape):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


def slim_pairs(pairs: Mapping[str, str]) -> Selector:
    return selector_of(Requirement(key, "In", (value,)) for key, value in pairs.items())


def slim_expressions(expressions: Iterable[ApiExpression]) -> Selector:
    return selector_of(Requirement(each.key, each.operator, each.values) for each in expressions)


def slim_selector(selector: ApiLabelSelector | None) -> Selector | None:
    if selector is None:
        return None
    return selector_of(slim_pairs(selector.match_labels) + slim_expressions(selector.match_expressions))


def slim_node_term(term: NodeSelectorTerm, weight: int = 0) -> NodeTerm:
    """A term that the scheduler cannot parse becomes the empty one, which matches no node."""
    if all(map(_is_valid, term.match_expressions)) and all(map(_is_valid_for_field, term.match_fields)):
        return NodeTerm(slim_expressions(term.match_expressions), slim_expressions(term.match_fields), weight)
    return NodeTerm(weight=weight)


def slim_node_selector(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    return None if selector is None else tuple(map(slim_node_term, selector.node_selector_terms))


def _is_valid(expression: ApiExpression) -> bool:
    match expression.operator:
        case "In" | "NotIn":
            counted_right = len(expression.values) > 0
        case "Gt" | "Lt":
            counted_right = len(expression.values) == 1
        case _:
            counted_right = not expression.values
    return counted_right and all(map(LABEL_VALUE.fullmatch, expression.values))


def _is_valid_for_field(expression: ApiExpression) -> bool:
    return expression.key == "metadata.name" and expression.operator in ("In", "NotIn") and len(expression.values) == 1
