import asyncio

import pytest

from streamer.roles.processor.time_slicing import RetestStopwatch, TimeSlicer


async def test_an_engine_with_little_to_do_does_not_queue_behind_the_busy():
    slicer, order = TimeSlicer(), []

    async def work(name, busy):
        await slicer.take_turn(busy)
        order.append(name)

    await asyncio.gather(*(work(number, busy=True) for number in range(10)), work("quick", busy=False))

    assert order.index("quick") <= 1
    assert [name for name in order if name != "quick"] == list(range(10))


@pytest.mark.parametrize(("clusters", "reading"), [(0, 1), (1, 1), (2, 1), (50, 25)])
def test_the_budget_for_retests_is_shared_among_many_clusters(clusters, reading):
    assert RetestStopwatch(lambda: clusters, iter([10, 11]).__next__)() == reading


def test_a_flood_of_events_shrinks_the_budget_for_retests():
    stopwatch = RetestStopwatch(lambda: 1, iter([10, 11]).__next__)
    stopwatch.flooded = True
    assert stopwatch() == 5
