"""Matches labels against selectors, as Kubernetes does."""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
OS = "kubernetes.io/os"
ARCH = "kubernetes.io/arch"
TEMPLATE_HASH = "pod-template-hash"
ROLLOUT_HASH = "rollouts-pod-template-hash"
REVISION_HASH = "controller-revision-hash"

Labels = Mapping[str, str]

_DECIMAL = re.compile(r"[+-]?[0-9]+")


class Requirement(Struct, frozen=True, order=True, array_like=True, gc=False):
    key: str
    operator: str  # In, NotIn, Exists, DoesNotExist; for nodes also Gt and Lt. Any other matches nothing.
    values: tuple[str, ...] = ()

    def admits(self, value: str | None) -> bool:
        """Whether a label with this value, or None for an absent one, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                number, bound = parse_int64(value), parse_int64(self.values[0])
                if number is None or bound is None or self.values[0].startswith(("+", "-")):
                    return False  # A signed bound is no legal label value, which voids the term.
                return number > bound if self.operator == "Gt" else number < bound
        return False

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}.get(self.operator, f" {self.operator} ")
            return f"{self.key}{sign}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


# Requirements are ANDed, so the empty selector matches everything. Where a selector may be None, None matches nothing.
Selector = tuple[Requirement, ...]


def selector_of(requirements: Iterable[Requirement]) -> Selector:
    """Returns the canonical form, so that selectors that are written differently share their counters."""
    return tuple(sorted({Requirement(r.key, r.operator, tuple(sorted(set(r.values)))) for r in requirements}))


def matches(selector: Selector | None, labels: Labels) -> bool:
    if selector is None:
        return False
    for requirement in selector:  # noqa: SIM110 - a generator would double the cost of the hottest test
        if not requirement.admits(labels.get(requirement.key)):
            return False
    return True


def describe(selector: Selector | None) -> str:
    return "nothing" if selector is None else ",".join(map(str, selector)) or "anything"


def parse_int64(text: str) -> int | None:
    """Parses as Go's ParseInt does. Python's int() also takes `1_000`, which is a legal label value."""
    if len(text) > 64 or not _DECIMAL.fullmatch(text):
        return None
    number = int(text)
    return number if -(2**63) <= number < 2**63 else None
