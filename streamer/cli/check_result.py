"""All that one `check` has to tell, whatever the format."""

from collections.abc import Sequence
from typing import NamedTuple

from streamer.cli.plan_holds import PlanHold
from streamer.cli.snapshot import AbsentNodes
from streamer.engine.planning.effects import PLANNED
from streamer.model.records import Eviction, Violation


class Step(NamedTuple):
    number: int
    eviction: Eviction
    later: bool  # It waits for a disruption budget to recover.

    @property
    def moves_replacement(self) -> bool:
        """Whether its pod does not exist yet: an earlier step makes it, in place of the pod that is named."""
        return self.eviction.uid == PLANNED


class CheckResult(NamedTuple):
    violations: Sequence[Violation]
    evictions: Sequence[Eviction]
    later: Sequence[Eviction]
    holds: Sequence[PlanHold]
    namespaces: Sequence[str]  # Those that are reported. With none, all are.
    nodes: int
    pods: int  # Without those on absent nodes, which were not checked.
    absent: AbsentNodes | None

    def steps(self) -> list[Step]:
        """The whole plan, numbered on through `later`."""
        plan = enumerate([*self.evictions, *self.later], 1)
        return [Step(number, eviction, later=number > len(self.evictions)) for number, eviction in plan]
