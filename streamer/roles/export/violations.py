"""Keeps one cluster's keys on the shared violations topic equal to its violations."""

import asyncio
from contextlib import aclosing

import structlog

from streamer.kafka.clusters_table import ClustersTable
from streamer.kafka.log import Batch, Log, LogError, Message, UnsafeTopic
from streamer.kafka.reading import POLL_SECONDS, follow, open_reader, read_back
from streamer.kafka.topics import Topics
from streamer.roles.export.difference import ViolationDiff
from streamer.runtime.retry import OutageLogger

# Also keeps two writers that were given one cluster's name from flooding the topic with corrections of each other.
CORRECT_EVERY = 5.0

logger = structlog.get_logger()


class ViolationExport:
    """Follows the local and the shared violations topic, and writes their difference to the shared one."""

    def __init__(self, cluster: str, topics: Topics, local: Log, remote: Log) -> None:
        self.topic = topics.violations
        self._cluster, self._topics, self._local, self._remote = cluster, topics, local, remote
        self._difference = ViolationDiff(cluster)
        self._clusters = ClustersTable()
        self._unacknowledged: list[Message] = []
        self._position = 0  # On the shared topic.
        self._wake_up = asyncio.Event()
        self._outage = OutageLogger(f"exporting to {self.topic.name}")

    async def backlog(self) -> int:
        return len(self._difference.changed) + len(self._unacknowledged)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_violations())
            tasks.create_task(self._follow_status())
            while True:
                try:
                    await self._export()
                except* (LogError, UnsafeTopic) as errors:
                    await self._outage.back_off(errors.exceptions[0])

    async def _follow_violations(self) -> None:
        async for batch in follow(self._local, self.topic):
            for entry in batch.entries:
                self._difference.see_local(entry)
            self._wake_up.set()  # An empty batch comes each second, which also wakes corrections that are due.

    async def _follow_status(self) -> None:
        async for batch in follow(self._local, self._topics.clusters):
            self._clusters.take(batch)
            self._wake_up.set()

    @property
    def _fresh(self) -> bool:
        """Whether the local processor's view is current. On a standby it never is, so only the leader corrects."""
        status = self._clusters.statuses.get(self._cluster)
        return status is not None and status.stale is None

    async def _export(self) -> None:
        """Export until something fails. Each call starts by reading the shared topic, which may have changed."""
        await self._remote.ensure(self.topic)
        await self._send(self._unacknowledged)
        self._difference.forget_shared()
        async with aclosing(read_back(self._remote, self.topic.name)) as batches:
            async for batch in batches:
                self._see_shared(batch)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_shared())
            await self._write_differences()

    async def _follow_shared(self) -> None:
        async with open_reader(self._remote, {self.topic.name: self._position}) as reader:
            while True:
                for batch in await reader.poll(POLL_SECONDS):
                    if batch.error or batch.rewound:
                        raise batch.error or LogError(f"the topic {self.topic.name} was recreated")
                    self._see_shared(batch)

    def _see_shared(self, batch: Batch) -> None:
        for entry in batch.entries:
            self._difference.see_shared(entry)
        self._position = batch.position
        self._wake_up.set()

    async def _write_differences(self) -> None:
        clock = asyncio.get_running_loop().time
        correct_at = clock()
        while True:
            self._wake_up.clear()
            messages = self._difference.take_changes()
            if not messages and self._fresh and self._difference.unchecked and clock() >= correct_at:
                messages, leftovers = self._difference.take_corrections()
                if messages or leftovers:
                    correct_at = clock() + CORRECT_EVERY
                    logger.info("correcting the shared topic", records=len(messages) + len(leftovers))
                if leftovers:
                    await self._local.write(self.topic.name, leftovers)
            read_up_to = self._position
            end = await self._send(messages)
            if messages and end <= read_up_to:
                raise LogError(f"the topic {self.topic.name} was recreated")
            self._outage.succeeded()
            if not messages:
                await self._wake_up.wait()
            while self._position < end:  # The next difference is worked out against our own records.
                self._wake_up.clear()
                await self._wake_up.wait()

    async def _send(self, messages: list[Message]) -> int:
        """Writes the messages to the shared topic, and returns the offset after the last."""
        if not messages:
            return 0
        self._unacknowledged = messages
        offsets = await self._remote.write(self.topic.name, messages)
        self._unacknowledged = []
        return offsets[-1] + 1
