"""What a rule is. It sees the index, and never protections, pacing or Kafka."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import UNSET, UnsetType

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import PodGroup, PodInfo
from streamer.model.labels import Selector
from streamer.model.records import Needs
from streamer.settings.schema import Mode, RuleSettings

Args = TypeVar("Args", bound=RuleSettings)

EVERY_NODE = -1


class Remedy(Enum):
    MOVE = auto()  # The replacement must go to another node.
    RESTART = auto()  # Any node that takes the replacement will do, the pod's own too.
    REMOVE = auto()  # No replacement is looked for.
    NONE = auto()


class Finding(NamedTuple):
    """The pods of one group that break a rule."""

    members: list[PodInfo]
    topology_key: str = ""  # Of a spread rule. Each key has a violation of its own.
    evidence: Any = None  # For the rule's own `describe`.


class Description(NamedTuple):
    message: str
    counts: dict[str, int] | UnsetType = UNSET
    needs: Needs | UnsetType | None = UNSET


class HardRuleSettings(RuleSettings, frozen=True, kw_only=True):
    without_fit: bool = False  # Move one pod though no node has room, so that an autoscaler adds one.


class Rule(Generic[Args]):
    """Finds the pods of a group that break one rule, and says what would cure them. A rule keeps no state.

    A group is evaluated again when its own or its controller's pods change, when a counter that it reads or is
    repelled through changes, and when something changes that the last evaluation said it depends on.
    """

    name: str
    default_mode: Mode = "off"
    remedy = Remedy.MOVE
    hard = False  # One of the scheduler's filters enforces it.
    Arguments: type[Args] = RuleSettings  # type: ignore[assignment]

    def applies(self, group: PodGroup) -> bool:
        """Asked once, so it may rest only on the group's spec, labels and owner."""
        return True

    def evaluate(self, cluster: Cluster, group: PodGroup, arguments: Args, evaluation: Evaluation) -> Sequence[Finding]:
        raise NotImplementedError

    def describe(self, cluster: Cluster, finding: Finding, arguments: Args) -> Description:
        raise NotImplementedError

    def wake_at(self, group: PodGroup, arguments: Args, now: float) -> float | None:
        """When time alone may change the verdict."""
        return None

    def curing_nodes(self, cluster: Cluster, member: PodInfo, arguments: Args) -> int:
        """The nodes on which the replacement would be better off. The pod is out of the counts."""
        return EVERY_NODE

    def asks_of_new_node(self, cluster: Cluster, member: PodInfo, arguments: Args) -> Iterable[Selector]:
        """The ways in which a node that has yet to join could be one that `curing_nodes`, the simplest first."""
        return ((),)

    def detours(self, finding: Finding) -> Iterable[PodInfo]:
        """Its pods that no shortest cure moves. They are moved only where the others can't be."""
        return ()

    def priority(self, member: PodInfo) -> int:
        """How much nearer to a cure the pod's leaving brings others; it decides between moves that cure as many."""
        return 0

    def unknown_reason(self, member: PodInfo) -> str | None:
        """Why the cluster's own scheduler might see no violation here."""
        return None


class HardRule(Rule[Args]):
    default_mode: Mode = "evict"
    hard = True
    Arguments: type[Args] = HardRuleSettings  # type: ignore[assignment]


def found(members: list[PodInfo], key: str = "", evidence: Any = None) -> Sequence[Finding]:
    return (Finding(members, key, evidence),) if members else ()


def is_replicated(group: PodGroup) -> bool:
    """Whether its pods have a controller that could put them anywhere. A mirror pod's controller is its node."""
    owner = group.controller.owner
    if owner is None or owner.kind in ("DaemonSet", "Node"):
        return False
    return not any(member.pod.mirror for member in group.members)
