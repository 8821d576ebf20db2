"""Why nothing moves."""

from typing import NamedTuple

from msgspec import UNSET, UnsetType

from streamer.model.records import Needs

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


def nearest_to_moving(holds: list[Hold]) -> Hold:
    """Where a violation's pods are held for different reasons, lifting this one is the shortest way to a move."""
    return max(holds, key=lambda hold: ORDER.index(hold.blocked))
