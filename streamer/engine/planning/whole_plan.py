"""All the moves that a cluster needs, one after another, each ending before the next begins."""

import heapq
from collections.abc import Iterable, Iterator

from streamer.engine.cases import Case
from streamer.engine.holds import Hold
from streamer.engine.planning.planner import Move, Planner
from streamer.index.simulation import Simulation


class WholePlan:
    """Greedy: always the best move of any violation. A move is worked out again if others were made since."""

    def __init__(self, planner: Planner, simulation: Simulation, cases: Iterable[Case]) -> None:
        self._planner, self._simulation = planner, simulation
        self._cases = set(cases)
        self._made = 0
        self._queue: list[tuple[object, Case, int]] = []
        self._chosen: dict[Case, tuple[int, Move | Hold | None]] = {}  # With how many moves had been made by then.

    def moves(self) -> Iterator[Move]:
        """Each is yielded just before it is made."""
        while outdated := [case for case in self._cases if self._is_worth_another_look(case)]:
            for case in outdated:
                self._look_at(case)
            while move := self._best():
                for step in (move, *move.follow_ups):
                    yield step
                    self._planner.make(self._simulation, step)
                    self._made += 1
                affected = {case for case, _ in move.effect.cured | move.effect.broken} | {move.case}
                self._cases |= affected
                for case in affected:
                    self._look_at(case)

    def hold(self, case: Case) -> Hold | None:
        """Once all moves are made: why the rest of the violation stays."""
        outcome = self._chosen[case][1]
        return outcome if isinstance(outcome, Hold) else None

    def _is_worth_another_look(self, case: Case) -> bool:
        if case not in self._chosen:
            return True
        made, outcome = self._chosen[case]
        return made < self._made and isinstance(outcome, Hold) and outcome.blocked != "ReportOnly"

    def _look_at(self, case: Case) -> None:
        outcome = self._planner.choose(case)
        self._chosen[case] = self._made, outcome
        if isinstance(outcome, Move):
            heapq.heappush(self._queue, (outcome.rank(), case, self._made))

    def _best(self) -> Move | None:
        while self._queue:
            _, case, made = heapq.heappop(self._queue)
            latest, outcome = self._chosen[case]
            if made == latest and isinstance(outcome, Move):
                if made == self._made:
                    return outcome
                self._look_at(case)
        return None
