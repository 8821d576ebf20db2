"""A cluster that the group has given us. Whatever goes wrong with it costs its own engine and nothing else."""

import asyncio
import traceback

import structlog

from streamer.retry import Backoff
from streamer.roles.processor.intake import Rebuild
from streamer.roles.processor.metrics import Figures
from streamer.roles.processor.shared import Shared
from streamer.roles.processor.tenure import Tenure

FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0
FORGIVEN_AFTER = 300.0

logger = structlog.get_logger()


class OwnedCluster:
    def __init__(self, name: str, shared: Shared) -> None:
        self._name = name
        self._shared = shared
        self._released = False
        self._poison: set[int] = set()
        self.figures = shared.metrics.clusters[name] = Figures()
        self.tenure: Tenure | None = None
        self.task = asyncio.create_task(self._run())
        logger.info("taking up a cluster", cluster=name)

    def release(self) -> None:
        """Nothing more is decided from now on. Await `task` before taking the cluster up again."""
        self._released = True
        self.task.cancel()
        del self._shared.metrics.clusters[self._name]
        logger.info("releasing a cluster", cluster=self._name)

    async def _run(self) -> None:
        time, backoff = asyncio.get_running_loop().time, Backoff(FIRST_WAIT, LONGEST_WAIT)
        while True:
            began = time()
            try:
                self.tenure = Tenure(self._name, self._shared, self.figures, self._poison)
                await self.tenure.run()
            except asyncio.CancelledError as cancelled:
                traceback.clear_frames(cancelled.__traceback__)  # They form a cycle that would keep the engine.
                raise
            except Exception as error:
                self._note(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)
                self._shared.heap.dropped_engine = True
            finally:
                self.tenure = self.figures.engine = None
            if self._released:  # A task group that fails as it is cancelled raises only the failure.
                return
            if time() - began > FORGIVEN_AFTER:
                backoff.reset()
            await backoff.wait()

    def _note(self, error: Exception) -> None:
        if isinstance(error, Rebuild):
            self.figures.counts["rebuilds", error.cause] += 1
            logger.warning("replaying a cluster from the start", cluster=self._name, cause=str(error))
        else:
            self.figures.counts["rebuilds", "bug"] += 1
            logger.error("a bug in streamer; replaying the cluster from the start", cluster=self._name, exc_info=error)
