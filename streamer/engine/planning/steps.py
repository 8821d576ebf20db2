"""A plan's steps. They name their pods and nodes, so they can be kept while the cluster changes."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from streamer.engine.blocked import Blocked
from streamer.engine.planning.effects import carry_out
from streamer.engine.planning.planner import Move, Planner
from streamer.engine.violations import ViolationKey
from streamer.index.cluster import Cluster
from streamer.index.entries import PodInfo
from streamer.index.simulation import Simulation
from streamer.model.records import Method

_STEPS_SUPPOSED_FOR_ONE_LOOK = 16  # Supposing this many steps costs about as much as planning one.


class Step(NamedTuple):
    violation: ViolationKey
    pod: str
    uid: str
    target: str | None
    method: Method
    without_fit: bool
    detour: bool

    @classmethod
    def of(cls, move: Move) -> "Step":
        pod, target = move.member.pod, move.target.name if move.target else None
        return cls(move.violation, pod.name, pod.uid, target, move.method, move.without_fit, move.detour)

    def member(self, cluster: Cluster) -> PodInfo | None:
        """Its pod, unless that has left, or a simulation has taken it out."""
        member = cluster.pod(self.violation.namespace, self.pod)
        if member is None or member.pod.uid != self.uid or member.pod.terminating:
            return None
        return member if member in member.group.members else None


def recheck(planner: Planner, step: Step) -> Move | Blocked | None:
    """Plans the step's pod again. The step keeps its method, and its target if the scheduler might still choose it."""
    move = planner.choose(step.violation, {step.pod}, surge=step.method == "surge")
    if not isinstance(move, Move):
        return move
    if move.member.pod.uid != step.uid or move.detour > step.detour or move.without_fit > step.without_fit:
        return None
    return move._replace(target=next((host for host in move.contenders if host.name == step.target), move.target))


def suppose(cluster: Cluster, simulation: Simulation, steps: Iterable[Step], now: float) -> None:
    """Makes the steps in the simulation, as far as their pods are still there."""
    for step in steps:
        if member := step.member(cluster):
            target = cluster.nodes.hosts.get(step.target or "")
            carry_out(simulation, member, target, now, replaced=target is not None or step.without_fit)


class StepSearch:
    """Work that makes steps in a simulation, one after another, and that can be suspended between two looks.

    No simulation may stay open while events are applied. So the steps made so far are made again on resuming.
    """

    _planner: Planner
    _simulation: Simulation

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.looks = 0  # How often it has asked the planner, as a measure of its cost.
        self._moves: dict[
            ViolationKey, Move | Blocked | None
        ] = {}  # They hold pods of the index, so a suspension drops them.
        self._work: Iterator[None] | None = None

    def run(self, planner: Planner, simulation: Simulation, out_of_time: Callable[[], bool] = lambda: False) -> bool:
        """Returns whether the work is finished. If not, call it again with a new planner and simulation."""
        if self._work is None:
            self._work = self._search()
        else:
            planner.budgets, planner.provisioning = self._planner.budgets, self._planner.provisioning
            suppose(planner.cluster, simulation, self.steps, planner.now)
        self._planner, self._simulation = planner, simulation
        least_looks = self.looks + len(self.steps) // _STEPS_SUPPOSED_FOR_ONE_LOOK
        for _ in self._work:
            if self.looks > least_looks and out_of_time():
                self._moves.clear()
                return False
        return True

    def _search(self) -> Iterator[None]:
        """Yields wherever it may be suspended."""
        raise NotImplementedError

    def _make(self, move: Move) -> None:
        self.steps.append(Step.of(move))
        self._planner.make(self._simulation, move)
