"""The two copies of the operations' workloads: one in streamer's cluster, and its twin in a cluster of its own."""

import asyncio
from types import SimpleNamespace

from tests.rigs.faults.operations import Copy, Record, judge
from tests.rigs.faults.operations.history import is_released
from tests.rigs.faults.simulated.loop import now

PREFIX = "ops"


class Twins:
    def __init__(self, schedule, world, twin_cluster):
        self.schedule, self._clusters = schedule, (world.cluster, twin_cluster)
        self._copies = (
            _copy(schedule, world.cluster, uninstall=world.uninstall, restart=world.restart),
            _copy(schedule, twin_cluster, uninstall=lambda: None, restart=lambda: None),
        )

    async def play(self):
        start = now()
        for step in self.schedule.steps:
            if (wait := start + step.at - now()) > 0:
                await asyncio.sleep(wait)
            for copy in self._copies:
                copy.perform(step)

    def unrest(self):
        copy, twin = self._copies
        return copy.unrest() + [f"the twin of {name}" for name in twin.unrest()]

    def judge(self, terms):
        pairs = zip(self._copies, self._clusters, strict=True)
        return judge(*(Record(copy, cluster.changes, cluster.evicted) for copy, cluster in pairs), terms)

    def moves(self):
        """The UIDs of the pods that streamer evicted, and of those that it released."""
        cluster = self._clusters[0]
        pods = [event.item for event in cluster.store.history["Pod"] if event.item["metadata"]["namespace"] == PREFIX]
        released = {pod["metadata"]["uid"] for pod in pods if is_released(pod)}
        return {pod["metadata"]["uid"] for pod in pods} & cluster.evicted.keys(), released


def _copy(schedule, cluster, **hooks):
    hooks = SimpleNamespace(stop_node=cluster.stop_node, resume_node=cluster.resume_node, **hooks)
    copy = Copy(PREFIX, schedule, cluster, hooks, now)
    copy.create()
    return copy
