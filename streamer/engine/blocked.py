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


class Blocked(NamedTuple):
    reason: str  # One of ORDER. A violation publishes it as `blocked`.
    detail: str
    lifted_by: str | UnsetType = UNSET  # A flag.
    needs: Needs | UnsetType | None = UNSET
    until: float | None = None  # When time alone may lift it.


def all_of(blocks: list[Blocked]) -> Blocked:
    """One pod's holds, told together: lifting only the first would move nothing."""
    if len(blocks) == 1:
        return blocks[0]
    flags = [blocked.lifted_by for blocked in blocks if blocked.lifted_by is not UNSET]
    return blocks[0]._replace(
        detail=". Also ".join(blocked.detail for blocked in blocks),
        lifted_by=" ".join(flags) if len(flags) == len(blocks) else UNSET,
        until=first_end(blocks),
    )


def nearest_to_moving(blocks: list[Blocked]) -> Blocked:
    """Where a violation's pods are held for different reasons, lifting this one is the shortest way to a move."""
    return max(blocks, key=lambda blocked: ORDER.index(blocked.reason))._replace(until=first_end(blocks))


def first_end(blocks: list[Blocked]) -> float | None:
    """The earliest time at which one of them ends by itself. The violation has to be looked at again then."""
    return min((blocked.until for blocked in blocks if blocked.until is not None), default=None)


def report_only(rule: Rule[Any]) -> Blocked:
    if rule.remedy is Remedy.NONE:
        return Blocked("ReportOnly", f"no eviction cures {rule.name}; the message says what does")
    flag = f"--mode {rule.name}=evict"
    return Blocked("ReportOnly", f"{rule.name} is in report mode; {flag} lifts this", flag)
