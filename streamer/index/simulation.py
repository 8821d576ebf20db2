"""What-ifs on the live index: the same update path as for events, applied and rolled back."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamer.index.cluster import Cluster
from streamer.index.groups import Group, Member
from streamer.model.pod import Pod


class Simulation:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._steps: list[tuple[Member, int]] = []
        self.touched: set[Group] = set()  # The groups whose verdict may differ from before.

    def remove(self, member: Member) -> None:
        self._cluster.attach(member, -1)
        self._steps.append((member, -1))

    def add(self, pod: Pod, group: Group | None = None) -> Member:
        """`group` spares the search for a pod that is known to belong there."""
        member = self._cluster.enrol(pod) if group is None else self._cluster.roster.enrol(pod, group)
        self._cluster.attach(member, 1)
        self._steps.append((member, 1))
        return member

    def _roll_back(self) -> None:
        for member, sign in reversed(self._steps):
            self._cluster.attach(member, -sign)
            if sign > 0:
                self._cluster.roster.dismiss(member)


@contextmanager
def simulate(cluster: Cluster) -> Iterator[Simulation]:
    """Simulations nest; only the innermost may be changed. No event may be applied inside one."""
    simulation = Simulation(cluster)
    dirty, cluster.dirty = cluster.dirty, simulation.touched
    try:
        yield simulation
    finally:
        cluster.dirty = set()
        simulation._roll_back()
        cluster.dirty = dirty
