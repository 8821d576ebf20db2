import pytest

from tests.support.building import budget, replicas
from tests.support.scenarios import check_draining


@pytest.mark.parametrize(
    ("budgets", "pod", "evicted"),
    [
        ([budget("web", 2)], {}, 2),
        ([budget("web", 0)], {}, 0),
        ([budget("web", 3, behind=True)], {}, 0),
        ([budget("web", 3), budget("web", 3, name="second")], {}, 0),
        ([budget("other", 0)], {}, 3),
        ([budget("web", 0)], {"ready": False}, 3),
        ([budget("web", 0, healthy=0)], {"ready": False}, 0),
        ([budget("web", 0, healthy=0, always_evict_unhealthy=True)], {"ready": False}, 3),
        ([budget("web", 0, healthy=0)], {"ready": False, "phase": "Pending"}, 3),
    ],
)
def test_budgets_are_spent_as_the_eviction_api_would(budgets, pod, evicted):
    report = check_draining(*budgets, *replicas("web", "n1", "n1", "n1", pod=pod))
    assert len(report.evictions) == evicted
    assert report.violations[0].blocked == (None if evicted else "DisruptionBudget")
