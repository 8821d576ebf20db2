import asyncio
import gc
import weakref

import pytest

from streamer.roles.processor.heap import FREEZE_EVERY, Heap


class Cyclic:
    def __init__(self):
        self.itself = self


@pytest.mark.looptime
async def test_a_survivor_is_walked_again_only_when_an_engine_is_dropped():
    heap, survivor = Heap(), Cyclic()
    watched = weakref.ref(survivor)
    tending = asyncio.create_task(heap.tend())
    try:
        await asyncio.sleep(1.5 * FREEZE_EVERY)
        del survivor
        await asyncio.sleep(FREEZE_EVERY)
        assert watched() is not None

        heap.dropped_engine = True
        await asyncio.sleep(FREEZE_EVERY)
        assert watched() is None
    finally:
        tending.cancel()
        gc.unfreeze()


@pytest.mark.looptime
async def test_garbage_is_collected_while_a_restore_is_stuck():
    heap = Heap()
    tending = asyncio.create_task(heap.tend())
    try:
        with heap.restoring():
            await asyncio.sleep(1.5 * FREEZE_EVERY)
            watched = weakref.ref(Cyclic())
            await asyncio.sleep(FREEZE_EVERY)
            assert watched() is None
    finally:
        tending.cancel()
        gc.unfreeze()
