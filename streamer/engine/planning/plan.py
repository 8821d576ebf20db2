"""The whole plan: all the moves that a cluster needs, in order. `check` prints it, and the stream carries it out."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from streamer.engine.cases import Case
from streamer.engine.holds import Hold
from streamer.engine.planning.effects import PLANNED
from streamer.engine.planning.planner import Move
from streamer.engine.planning.steps import StepSearch


class PlanSearch(StepSearch):
    """Works the plan out greedily: always the best move of any violation, as if each ended before the next began.

    `announce` is given each move just before it is made, and whether it has to wait for a budget to recover.
    """

    def __init__(
        self,
        cases: Iterable[Case],
        announce: Callable[[Move, bool], None] = lambda move, later: None,
        most_steps: int | None = None,
    ) -> None:
        super().__init__()
        self._cases, self._announce, self._most_steps = set(cases), announce, most_steps
        self._later = False
        self._round = 0  # Rises whenever an outcome may have changed: with each move, and when budgets recover.
        self._queue: list[tuple[object, Case, int]] = []
        self._outcomes: dict[Case, tuple[int, Hold | None]] = {}  # With the round in which each was found.

    @property
    def is_cut_short(self) -> bool:
        return self._most_steps is not None and len(self.steps) >= self._most_steps

    def hold(self, case: Case) -> Hold | None:
        """Once all moves are made: why the rest of the violation stays."""
        return self._outcomes[case][1]

    def _search(self) -> Iterator[None]:
        yield from self._make_every_move()
        yield from self._go_on_as_budgets_recover()
        if self._most_steps is None and self.steps:
            # A replacement may have to move again. The stream finds that out once the pod exists.
            self._planner.movable_replacements = frozenset(f"{step.case.namespace}/{step.pod}" for step in self.steps)
            self._later = True
            yield from self._look_at_all([case for case in sorted(self._cases) if self._has_replacements(case)])
            yield from self._make_every_move()
            yield from self._go_on_as_budgets_recover()

    def _go_on_as_budgets_recover(self) -> Iterator[None]:
        while not self.is_cut_short and self._planner.budgets.recover():
            self._later, self._round = True, self._round + 1
            yield from self._make_every_move()

    def _make_every_move(self) -> Iterator[None]:
        while not self.is_cut_short:
            outdated = sorted(filter(self._is_worth_another_look, self._cases))
            if not outdated and not self._queue:
                return
            yield from self._look_at_all(outdated)
            while self._queue and not self.is_cut_short:
                _, case, round = heapq.heappop(self._queue)
                if round != self._outcomes[case][0]:
                    continue
                if round < self._round:
                    yield from self._look_at_all([case])
                elif isinstance(move := self._move_for(case), Move):
                    yield from self._look_at_all(self._make_with_follow_ups(move))

    def _is_worth_another_look(self, case: Case) -> bool:
        if case not in self._outcomes:
            return True
        round, hold = self._outcomes[case]
        return round < self._round and hold is not None and hold.blocked != "ReportOnly"

    def _has_replacements(self, case: Case) -> bool:
        workload = self._planner.cluster.workload(case.namespace, case.workload)
        return workload is not None and any(member.pod.uid == PLANNED for member in workload.members())

    def _look_at_all(self, cases: list[Case]) -> Iterator[None]:
        for case in cases:
            self._moves.pop(case, None)
            outcome = self._move_for(case)
            self._outcomes[case] = self._round, outcome if isinstance(outcome, Hold) else None
            if isinstance(outcome, Move):
                heapq.heappush(self._queue, (outcome.rank(), case, self._round))
            yield

    def _move_for(self, case: Case) -> Move | Hold | None:
        if case not in self._moves:
            self.looks += 1
            self._moves[case] = self._planner.choose(case)
        return self._moves[case]

    def _make_with_follow_ups(self, move: Move) -> list[Case]:
        """Returns the violations that this bears on."""
        for each in (move, *move.follow_ups):
            self._announce(each, self._later)
            self._make(each)
        self._round += 1
        affected = {case for case, _ in move.effect.cured | move.effect.broken} | {move.case}
        self._cases |= affected
        return sorted(affected)
