import pytest

from streamer.placement.scores.resources import allocation, balance
from tests.placement.scenarios import to_score, unbound
from tests.support.building import node, replicas

QUARTER = (("cpu", 2000), ("memory", 2**34))
HALF_THE_MEMORY = (("memory", 2**35),)


def empty_and_busy(**spec):
    """The busy node has half of its cpu in use, and none of its memory."""
    busy = replicas("db", "busy", requests=(("cpu", 4000),))
    return to_score(node("empty"), node("busy"), *busy, *unbound(**spec))[1:]


@pytest.mark.parametrize(
    ("spec", "pack", "scores"),
    [
        ({"requests": QUARTER}, False, [75, 50]),
        ({"requests": QUARTER}, True, [25, 50]),
        ({"requests": (), "assumed": QUARTER}, False, [75, 50]),
    ],
)
def test_allocation_is_the_mean_share_that_is_left_or_when_packing_taken(spec, pack, scores):
    assert allocation(*empty_and_busy(**spec), pack=pack) == scores


@pytest.mark.parametrize(
    ("requests", "by_change", "scores"),
    [
        (QUARTER, False, [100, 75]),
        (QUARTER, True, [75, 75]),
        (HALF_THE_MEMORY, False, [75, 100]),
        (HALF_THE_MEMORY, True, [62, 87]),
        ((), False, None),
    ],
)
def test_balance_favours_equal_shares_of_cpu_and_memory(requests, by_change, scores):
    assert balance(*empty_and_busy(requests=requests), by_change=by_change) == scores
