"""What a rule is. It sees the index, and never protections, pacing or Kafka."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import UNSET, UnsetType

from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import Group, Member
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

    members: list[Member]
    key: str = ""  # A spread rule's topology key: each key has a violation of its own.
    evidence: Any = None  # For the rule's own `describe`.


class Account(NamedTuple):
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

    def applies(self, group: Group) -> bool:
        """Asked once, so it may rest only on the group's spec, labels and owner."""
        return True

    def judge(self, cluster: Cluster, group: Group, arguments: Args, evaluation: Evaluation) -> Sequence[Finding]:
        raise NotImplementedError

    def describe(self, cluster: Cluster, finding: Finding, arguments: Args) -> Account:
        raise NotImplementedError

    def wake_at(self, group: Group, arguments: Args, now: float) -> float | None:
        """When time alone may change the verdict."""
        return None

    def helps(self, cluster: Cluster, member: Member, arguments: Args) -> int:
        """The nodes on which the replacement would be better off. The pod is out of the counts."""
        return EVERY_NODE

    def asks_of_new_node(self, cluster: Cluster, member: Member, arguments: Args) -> Iterable[Selector]:
        """The ways in which a node that has yet to join could be one that `helps`, the simplest first."""
        return ((),)

    def detours(self, finding: Finding) -> Iterable[Member]:
        """Its pods that no shortest cure moves. They are moved only where the others can't be."""
        return ()

    def relief(self, member: Member) -> int:
        """How much nearer to a cure the pod's leaving brings others; it decides between moves that cure as many."""
        return 0

    def doubt(self, member: Member) -> str | None:
        """Why the cluster's own scheduler might see no violation here."""
        return None


class HardRule(Rule[Args]):
    default_mode: Mode = "evict"
    hard = True
    Arguments: type[Args] = HardRuleSettings  # type: ignore[assignment]


def found(members: list[Member], key: str = "", evidence: Any = None) -> Sequence[Finding]:
    return (Finding(members, key, evidence),) if members else ()


def is_replicated(group: Group) -> bool:
    """Whether its pods have a controller that could put them anywhere. A mirror pod's controller is its node."""
    owner = group.siblings.owner
    if owner is None or owner.kind in ("DaemonSet", "Node"):
        return False
    return not any(member.pod.mirror for member in group.members)
