"""Why nothing moves."""

from typing import Any, NamedTuple

from msgspec import UNSET, UnsetType

from streamer.model.records import Needs
from streamer.rules.rule import Remedy, Rule

# A pod's `blocked` is the first of these that applies.
ORDER = (
    "ReportOnly",
    "Stale",
    "Paused",
    "ClusterDegraded",
    "Protected",
    "RollingOut",
    "WorkloadDegraded",
    "NodeUnavailable",
    "Unknown",
    "NoFeasibleNode",
    "WouldReturn",
    "WouldBreakOthers",
    "DisruptionBudget",
    "Backoff",
    "Pacing",
    "Settling",
)


class Hold(NamedTuple):
    blocked: str
    detail: str
    lifted_by: str | UnsetType = UNSET  # A flag.
    needs: Needs | UnsetType | None = UNSET
    until: float | None = None  # When time alone may lift it.


def all_of(holds: list[Hold]) -> Hold:
    """One pod's holds, told together: lifting only the first would move nothing."""
    if len(holds) == 1:
        return holds[0]
    flags = [hold.lifted_by for hold in holds if hold.lifted_by is not UNSET]
    return holds[0]._replace(
        detail=". Also ".join(hold.detail for hold in holds),
        lifted_by=" ".join(flags) if len(flags) == len(holds) else UNSET,
        until=first_end(holds),
    )


def nearest_to_moving(holds: list[Hold]) -> Hold:
    """Where a violation's pods are held for different reasons, lifting this one is the shortest way to a move."""
    return max(holds, key=lambda hold: ORDER.index(hold.blocked))._replace(until=first_end(holds))


def first_end(holds: list[Hold]) -> float | None:
    """The earliest time at which one of them ends by itself. The violation has to be looked at again then."""
    return min((hold.until for hold in holds if hold.until is not None), default=None)


def report_only(rule: Rule[Any]) -> Hold:
    if rule.remedy is Remedy.NONE:
        return Hold("ReportOnly", f"no eviction cures {rule.name}; the message says what does")
    flag = f"--mode {rule.name}=evict"
    return Hold("ReportOnly", f"{rule.name} is in report mode; {flag} lifts this", flag)
