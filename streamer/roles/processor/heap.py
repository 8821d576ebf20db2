"""Keeps Python's cycle collector from walking millions of long-lived objects, which takes it seconds."""

import asyncio
import gc
import sys

FREEZE_EVERY = 0.25
GROWTH_ALLOWED = 1.25


class Heap:
    """Survivors are frozen, out of the collector's sight. All is walked only when there is likely much to free."""

    def __init__(self) -> None:
        self.restoring = 0  # While a cluster is restored, growth is no sign of garbage.
        self.dropped_engine = False

    async def tend(self) -> None:
        """It changes the whole process, so only a command runs it."""
        settled = sys.getallocatedblocks()
        while True:
            await asyncio.sleep(FREEZE_EVERY)
            blocks = sys.getallocatedblocks()
            walk_all = self.dropped_engine or (not self.restoring and blocks > settled * GROWTH_ALLOWED)
            if walk_all:
                self.dropped_engine = False
                gc.unfreeze()
            gc.collect()
            gc.freeze()
            if walk_all or self.restoring:
                settled = sys.getallocatedblocks()
