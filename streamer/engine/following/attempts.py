"""One ordered move, followed from its command to its end."""

from enum import Enum, auto

from streamer.index.cluster import Cluster
from streamer.index.groups import Member, Workload, is_active
from streamer.model.objects import Controller
from streamer.model.pod import Pod, controller_of
from streamer.model.records import LONGEST_LIFETIME, Eviction, Landing, Result
from streamer.placement.owners import BUILT_IN_OWNERS

_LONGEST_CALL = 60  # An eviction that is asked for just before its command expires may take effect after that.


class State(Enum):
    OPEN = auto()
    MADE = auto()  # The pod left.
    NOT_MADE = auto()  # It stayed.


class Attempt:
    def __init__(self, command: Eviction) -> None:
        self.command = command
        self.commands = [command]  # With those that renew a surge.
        self.namespace, _, self.name = command.pod.partition("/")
        self.workload = command.workload
        self.controller = command.controller
        self.node = command.node
        self.issued = command.issued.timestamp()
        self.state = State.OPEN
        self.result: Result | None = None
        self.landing: Landing | None = None
        self.pod: Pod | None = None  # As it was while it still ran, if we saw that. Dropped once the move has ended.
        self.left: float | None = None  # When it was first seen terminating or gone.
        self.gone: float | None = None
        self.released = False
        self.inherited = False  # It was read in a replay.
        self._pod_is_known = False
        self._first_seen = float("inf")
        self._elders: set[str] | None = None  # The UIDs that can't be the replacement.

    @property
    def expires(self) -> float:
        return min(self.commands[-1].expires.timestamp(), self._first_seen + LONGEST_LIFETIME)

    @property
    def is_move(self) -> bool:
        """False for a command whose pod may never have existed. It books nothing, and counts against no cap."""
        return self._pod_is_known or self.evicted or self.landing is not None

    @property
    def counts_against_caps(self) -> bool:
        """Also where the pod left while no processor was looking, and nobody says that the command was turned down."""
        if self.is_move:
            return self.state is not State.NOT_MADE
        in_doubt = self.result is None or self.result.outcome in ("Gone", "Failed")
        return in_doubt and self.inherited and self.controller is not None

    @property
    def made_by(self) -> float:
        """The latest that the pod can have been evicted. Caps count from here, since a command may wait a while."""
        reported = self.result.time.timestamp() if self.evicted and self.result and self.result.time else None
        if reported is not None and self.issued <= reported <= self.expires + _LONGEST_CALL:  # Else its clock is off.
            return reported
        landed = self.landing.time.timestamp() if self.landing and self.landing.time else float("inf")
        return max(self.issued, min(landed, self.expires + _LONGEST_CALL))

    @property
    def evicted(self) -> bool:
        return self.result is not None and self.result.outcome == "Evicted"

    def old_pod(self, cluster: Cluster) -> Member | None:
        member = cluster.pod(self.namespace, self.name)
        return member if member is not None and member.pod.uid == self.command.uid else None

    def observe(self, cluster: Cluster, now: float) -> None:
        self._first_seen, self.issued = min(self._first_seen, now), min(self.issued, now)
        member = self.old_pod(cluster)
        if member is None:
            self.gone = self.gone or now
            # Only a processor names the controller. It knew the pod, which left while nobody was looking.
            self._pod_is_known |= self.inherited and self.controller is not None and now <= self.expires
        else:
            self._pod_is_known, self.gone = True, None  # The command may have overtaken the pod's first event.
            self.left = self.left if member.pod.terminating else None
            self.pod, workload = member.pod, member.group.siblings.workload
            # Another program's command may word these otherwise, or lack them.
            self.workload, self.controller, self.node = workload.name, controller_of(member.pod), member.pod.node
            self.released |= member.pod.released
            if not member.pod.terminating and not self.released:
                self._elders = {sibling.pod.uid for sibling in member.group.siblings.members()}
        if member is None or member.pod.terminating:
            self.left = self.left or now

    def end(self, state: State) -> None:
        self.state, self.pod, self._elders = state, None, None

    def replacement(self, cluster: Cluster) -> Member | None:
        """The controller's first new pod."""
        if self.left is None and not self.released:
            return None
        newcomers = [member for member in self._siblings(cluster) if self._is_new(member.pod)]
        return min(newcomers, key=lambda m: (m.pod.name != self.name, _birth(m.pod), m.pod.name), default=None)

    def owner(self, cluster: Cluster) -> Controller | None:
        kind, _, name = (self.controller or "").partition("/")
        space = cluster.spaces.get(self.namespace)
        return space.get(BUILT_IN_OWNERS[kind], name) if space and kind in BUILT_IN_OWNERS else None

    def owner_is_short(self, cluster: Cluster) -> bool:
        owner = self.owner(cluster)
        return owner is not None and len(self._siblings(cluster)) < owner.replicas

    def workload_in(self, cluster: Cluster) -> Workload | None:
        return cluster.workload(self.namespace, self.workload)

    def _siblings(self, cluster: Cluster) -> list[Member]:
        workload = self.workload_in(cluster)
        return [
            member
            for member in (workload.members() if workload else ())
            if is_active(member.pod)
            and not member.pod.released
            and self.controller in (None, controller_of(member.pod))
        ]

    def _is_new(self, pod: Pod) -> bool:
        if self._elders is not None:
            return pod.uid not in self._elders
        return pod.uid != self.command.uid and _birth(pod) >= int(self.issued)


def _birth(pod: Pod) -> float:
    return pod.created.timestamp() if pod.created else 0.0
