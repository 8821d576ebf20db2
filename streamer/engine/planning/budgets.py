"""Pod disruption budgets, as the Eviction API applies them."""

from collections import Counter
from typing import NamedTuple

from streamer.engine.holds import Hold
from streamer.index.groups import Member
from streamer.model.labels import matches
from streamer.model.objects import PodDisruptionBudget
from streamer.model.pod import FINISHED_PHASES


class Refusal(NamedTuple):
    hold: Hold
    one_more_would_do: bool = False  # With one more Ready pod the budget would allow it.


class Budgets:
    """What a plan has spent of each budget's `disruptionsAllowed`."""

    def __init__(self) -> None:
        self.spent: Counter[tuple[str, str]] = Counter()

    def refusal(self, member: Member) -> Refusal | None:
        budgets = _governing(member)
        if len(budgets) > 1:
            names = " and ".join(sorted(budget.name for budget in budgets))
            return _refusal(
                f"the budgets {names} all select {member.pod.name}, which the Eviction API refuses; keep one"
            )
        if not budgets or _is_free(member, budget := budgets[0]):
            return None
        if budget.behind:
            return _refusal(
                f"the status of the budget {budget.name} is behind its spec; that passes once it catches up"
            )
        if budget.allowed > self.spent[budget.namespace, budget.name]:
            return None
        state = "has no disruption left after earlier moves" if budget.allowed > 0 else "allows no disruption"
        detail = f"the budget {budget.name} {state}; more Ready pods or a looser budget would lift this"
        return _refusal(detail, one_more_would_do=budget.healthy >= budget.desired)

    def spend(self, member: Member) -> None:
        for budget in _governing(member):
            self.spent[budget.namespace, budget.name] += not _is_free(member, budget)


def _refusal(detail: str, *, one_more_would_do: bool = False) -> Refusal:
    return Refusal(Hold("DisruptionBudget", detail), one_more_would_do)


def _governing(member: Member) -> list[PodDisruptionBudget]:
    if member.pod.phase in ("Pending", *FINISHED_PHASES):
        return []
    budgets = member.group.space.each(PodDisruptionBudget)
    return [budget for budget in budgets if matches(budget.selector, member.pod.labels)]


def _is_free(member: Member, budget: PodDisruptionBudget) -> bool:
    return not member.pod.ready and (budget.always_evict_unhealthy or budget.healthy >= budget.desired > 0)
