"""Pods, gathered so that matching and judging are done once for all that are alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from streamer.model.pod import FINISHED_PHASES, Owner, Pod, PodSpec, Spread

if TYPE_CHECKING:
    from streamer.index.admission import Admission
    from streamer.index.counters import Counter, SpreadCounter, TermCounter
    from streamer.index.nodes import Host
    from streamer.index.spaces import Space
    from streamer.index.watched import Watched


class Member:
    """One pod in the index."""

    __slots__ = ("group", "host", "pod", "running")

    host: Host  # Only of a pod that `occupies_node`.

    def __init__(self, pod: Pod, group: Group) -> None:
        self.pod = pod
        self.group = group
        self.running = False  # Counted on a known node, and not terminating.


def is_finished(pod: Pod) -> bool:
    return pod.phase in FINISHED_PHASES


def is_active(pod: Pod) -> bool:
    """Whether its controller counts it as a replica."""
    return not pod.terminating and not is_finished(pod)


def occupies_node(pod: Pod) -> bool:
    return pod.node is not None and pod.phase not in FINISHED_PHASES


class Reading(NamedTuple):
    """The counters behind a group's required terms, as some Kubernetes releases understand those terms."""

    affinity: tuple[TermCounter, ...] = ()
    anti_affinity: tuple[TermCounter, ...] = ()


NO_TERMS = (Reading(),)


class Group:
    """Pods of one controller with the same spec, and the same labels as far as any selector can tell."""

    __slots__ = (
        "admission",
        "counted_in",
        "enrolled",
        "labels",
        "members",
        "memo",
        "readings",
        "reads",
        "siblings",
        "space",
        "spec",
        "spreads",
        "strays",
        "unschedulable",
        "watching",
    )

    def __init__(self, siblings: Siblings, labels: dict[str, str], spec: PodSpec, admission: Admission) -> None:
        self.siblings = siblings
        self.space = siblings.workload.space
        self.labels = labels
        self.spec = spec
        self.admission = admission
        self.members: dict[Member, None] = {}  # A set, in half the memory.
        self.enrolled = 0  # Its members, and those that a simulation has taken out for now. At 0 the group ends.
        self.strays = 0  # Running members on a node that `admission` would not let them stay on.
        self.unschedulable = 0
        self.counted_in: tuple[Counter, ...] = ()  # The counters whose selectors match it.
        self.reads: tuple[Counter, ...] = ()  # The counters of its own constraints, which it keeps alive.
        # First as Kubernetes 1.34 to 1.36 read its terms, last as documented; nearly always those are one.
        self.readings: tuple[Reading, ...] = NO_TERMS
        self.spreads: tuple[tuple[Spread, SpreadCounter], ...] = ()  # The hard ones.
        self.watching: tuple[Watched, ...] = ()
        self.memo: Any = None  # For the engine; cleared when the namespace's labels change.

    def running(self) -> list[Member]:
        return [member for member in self.members if member.running]

    def watch(self, entry: Watched) -> None:
        if self not in entry.watchers:
            entry.watchers.add(self)
            self.watching += (entry,)

    def stop_watching(self) -> None:
        for entry in self.watching:
            entry.watchers.discard(self)
        self.watching = ()


class Siblings:
    """The pods of one direct controller. An ownerless pod stands alone."""

    __slots__ = ("by_host", "groups", "owner", "running", "workload")

    def __init__(self, workload: Workload, owner: Owner | None) -> None:
        self.workload = workload
        self.owner = owner
        self.groups: tuple[Group, ...] = ()
        self.running = 0
        self.by_host: dict[Host, int] = {}  # Running pods.

    def members(self) -> Iterator[Member]:
        for group in self.groups:
            yield from group.members


class Workload:
    """All revisions of one workload."""

    __slots__ = ("controllers", "name", "space", "version")

    def __init__(self, space: Space, name: str) -> None:
        self.space = space
        self.name = name  # `Kind/name`.
        self.controllers: tuple[Siblings, ...] = ()
        self.version = 0  # The cluster's version when one of its pods last changed.

    def groups(self) -> Iterator[Group]:
        for siblings in self.controllers:
            yield from siblings.groups

    def members(self) -> Iterator[Member]:
        for siblings in self.controllers:
            yield from siblings.members()
