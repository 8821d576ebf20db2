"""Describes which pods a plugin applies to, and whether two plugins' pods may overlap."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta

from streamer.model.labels import Requirement, Selector, selector_of
from streamer.settings.values import Section, parse_label_query, quoted

Kind = Annotated[str, Meta(pattern=r"^[A-Z][A-Za-z0-9]*\Z")]

# A scope's ownerKinds would match these, but no pod has an owner of such a kind.
INDIRECT_KINDS = frozenset({"Deployment", "Rollout", "Pod"})


class _IncludeOrExclude(Section, frozen=True, kw_only=True):
    """Admits only the names in `include`, or else all but those in `exclude`."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.include and self.exclude:
            raise ValueError("give include or exclude, not both")

    def admits(self, name: str) -> bool:
        return name in self.include if self.include else name not in self.exclude

    def is_disjoint(self, other: Self) -> bool:
        named = self.include + other.include
        return bool(named) and not any(self.admits(name) and other.admits(name) for name in named)


class Namespaces(_IncludeOrExclude, frozen=True, kw_only=True):
    """Selects namespaces by their exact names."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.include + self.exclude:
            if not re.fullmatch(r"[-a-z0-9]+", name):
                raise ValueError(f"{quoted(name)} is no namespace's name; the descheduler takes no patterns")


class OwnerKinds(_IncludeOrExclude, frozen=True, kw_only=True):
    include: tuple[Kind, ...] = ()
    exclude: tuple[Kind, ...] = ()


class Expression(Section, frozen=True, kw_only=True):
    """Validates one of a label selector's `matchExpressions`."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError("In and NotIn need values, and Exists and DoesNotExist take none")


class LabelSelector(Section, frozen=True, kw_only=True):
    """Validates a label selector as a policy writes it, and converts it to requirements."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()

    def __post_init__(self) -> None:
        for requirement in self.selector:  # As text, a comma in a value would start another requirement.
            if parse_label_query(str(requirement)).selector != (requirement,):
                raise ValueError(f"{quoted(str(requirement))} has a key or a value that no label can have")

    @property
    def selector(self) -> Selector:
        pairs = [Requirement(key, "In", (value,)) for key, value in self.match_labels.items()]
        return selector_of(pairs + [Requirement(e.key, e.operator, e.values) for e in self.match_expressions])


class Selection(NamedTuple):
    """Holds a plugin's filters, and converts them to a scope's `match`."""

    namespaces: Namespaces = Namespaces()
    kinds: OwnerKinds = OwnerKinds()
    labels: Selector = ()
    namespace_labels: Selector = ()

    def as_match(self) -> dict[str, Any]:
        match = {
            "namespaces": list(self.namespaces.include),
            "excludeNamespaces": list(self.namespaces.exclude),
            "ownerKinds": list(self.kinds.include),
            "excludeOwnerKinds": list(self.kinds.exclude),
            "labels": ",".join(map(str, self.labels)),
            "namespaceLabels": ",".join(map(str, self.namespace_labels)),
        }
        return {key: value for key, value in match.items() if value}

    def may_overlap(self, other: "Selection") -> bool:
        return not (
            self.namespaces.is_disjoint(other.namespaces)
            or self.kinds.is_disjoint(other.kinds)
            or _is_contradictory(self.labels + other.labels)
            or _is_contradictory(self.namespace_labels + other.namespace_labels)
        )


def _is_contradictory(selector: Selector) -> bool:
    def values_to_try(requirements: list[Requirement]) -> Iterator[str | None]:
        yield from (None, "any other")
        yield from (value for requirement in requirements for value in requirement.values)

    by_key = ([r for r in selector if r.key == key] for key in {requirement.key for requirement in selector})
    return any(not any(all(r.admits(value) for r in alike) for value in values_to_try(alike)) for alike in by_key)
