import asyncio
import gc
import weakref

import pytest

from streamer.roles.processor.gc_tuning import FREEZE_EVERY, GcTuner


class Cyclic:
    def __init__(self):
        self.itself = self


@pytest.mark.looptime
async def test_a_survivor_is_walked_again_only_when_an_engine_is_dropped():
    tuner, survivor = GcTuner(), Cyclic()
    watched = weakref.ref(survivor)
    tending = asyncio.create_task(tuner.run())
    try:
        await asyncio.sleep(1.5 * FREEZE_EVERY)
        del survivor
        await asyncio.sleep(FREEZE_EVERY)
        assert watched() is not None

        tuner.dropped_engine = True
        await asyncio.sleep(FREEZE_EVERY)
        assert watched() is None
    finally:
        tending.cancel()
        gc.unfreeze()


@pytest.mark.looptime
async def test_garbage_is_collected_while_a_restore_is_stuck():
    tuner = GcTuner()
    tending = asyncio.create_task(tuner.run())
    try:
        with tuner.restoring():
            await asyncio.sleep(1.5 * FREEZE_EVERY)
            watched = weakref.ref(Cyclic())
            await asyncio.sleep(FREEZE_EVERY)
            assert watched() is None
    finally:
        tending.cancel()
        gc.unfreeze()
