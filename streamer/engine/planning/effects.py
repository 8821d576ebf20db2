"""Works out which violations a move would cure and which it would cause, for every pod."""

from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from streamer.engine.blocked import Blocked
from streamer.engine.policies import Policies
from streamer.engine.violations import ViolationKey
from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import NodeInfo, PodGroup, PodInfo
from streamer.index.simulation import Simulation, simulate
from streamer.model.pod import Pod
from streamer.model.records import moment
from streamer.rules import RULES
from streamer.rules.messages import listing

PLANNED = "planned"  # The UID of a replacement that exists only in a simulation.

PodKey = tuple[str, str]  # Namespace and name. A planned replacement goes by the name of the pod that it replaces.
ViolationsByPod = dict[PodKey, set[ViolationKey]]
Violators = dict[ViolationKey, set[PodInfo]]


class Effect:
    """Compares the violations of pods before and after a move. A pod that is missing from one side has none there."""

    def __init__(self, before: ViolationsByPod, after: ViolationsByPod) -> None:
        changed = [pod for pod in before.keys() | after.keys() if before.get(pod) != after.get(pod)]
        self._before = {pod: before.get(pod, set()) for pod in changed}
        self._after = {pod: after.get(pod, set()) for pod in changed}

    def then(self, later: "Effect") -> "Effect":
        return Effect(_violating(later._before | self._before), _violating(self._after | later._after))

    @cached_property
    def cured(self) -> set[tuple[ViolationKey, PodKey]]:
        return {(key, pod) for pod, keys in self._before.items() for key in keys - self._after[pod]}

    @cached_property
    def broken(self) -> set[tuple[ViolationKey, PodKey]]:
        return {(key, pod) for pod, keys in self._after.items() for key in keys - self._before[pod]}

    @cached_property
    def gain(self) -> int:
        """Counts cures less breaks. Nothing is gained on a pod that must still move for another hard rule."""
        stuck = {pod for pod, keys in self._after.items() if any(RULES[key.rule].hard for key in keys)}
        return sum(pod not in stuck for _, pod in self.cured) - len(self.broken)

    @property
    def pods_cured(self) -> int:
        return sum(not violations for violations in self._after.values())

    @property
    def pods_broken(self) -> int:
        return sum(not violations for violations in self._before.values())

    def is_worth_it(self, *, hard: bool) -> bool:
        """A move for a hard rule may trade one pod's violation for another's. Any other move must cure more
        violations than it causes, which is why rules that pull against each other come to rest."""
        if self.pods_broken > self.pods_cured:
            return False
        return not self.broken or (bool(self.cured) if hard else len(self.cured) > len(self.broken))


def breaks_others(pod: str, effect: Effect) -> Blocked:
    violations = {violation for violation, _ in effect.broken}
    others = listing(f"{violation.rule} for {violation.namespace}/{violation.workload}" for violation in violations)
    detail = (
        f"moving {pod} would break {others}: {effect.pods_broken} more in violation, against "
        f"{effect.pods_cured} wholly cured; that is lifted when those pods can move too"
    )
    if any(RULES[violation.rule].hard for violation in violations):
        return Blocked("WouldBreakOthers", detail)
    flags = " ".join(f"--mode {rule}=report" for rule in sorted({violation.rule for violation in violations}))
    return Blocked("WouldBreakOthers", f"{detail}, or by {flags}", flags)


def _violating(by_pod: ViolationsByPod) -> ViolationsByPod:
    return {pod: violations for pod, violations in by_pod.items() if violations}


def find_violators(cluster: Cluster, policies: Policies, groups: Iterable[PodGroup], now: float) -> Violators:
    found: Violators = {}
    evaluation = Evaluation(now)
    for group in groups:
        for rule in policies.of(group).guarded if group.members else ():
            for finding in rule.evaluate(cluster, group, evaluation):
                found.setdefault(ViolationKey.of(group, rule.name, finding), set()).update(finding.members)
    return found


def _by_pod(found: Violators, among: set[PodInfo]) -> ViolationsByPod:
    by_pod: ViolationsByPod = {}
    for violation, members in found.items():
        for member in members & among:
            by_pod.setdefault((violation.namespace, member.pod.name), set()).add(violation)
    return by_pod


def replacement(pod: Pod, node: str | None, now: float) -> Pod:
    """Returns the pod's planned replacement, which is Ready on `node`, or Pending if there is none."""
    return replace(
        pod,
        uid=PLANNED,
        node=node,
        created=moment(now),
        phase="Running" if node else "Pending",
        ready=node is not None,
        terminating=False,
        held=None,
        disputed=(),
        trouble=None,
    )


def simulate_move(simulation: Simulation, member: PodInfo, target: NodeInfo | None, now: float, pending: bool) -> None:
    """Without a target the pod is only removed, unless its replacement is meant to stay `pending`."""
    simulation.remove(member)
    if target is not None or pending:
        simulation.add(replacement(member.pod, target.name if target else None, now))


def effect_of(cluster: Cluster, policies: Policies, member: PodInfo, target: NodeInfo | None, now: float) -> Effect:
    with simulate(cluster) as simulation:
        simulate_move(simulation, member, target, now, pending=False)
        after = find_violators(cluster, policies, simulation.touched, now)
    before = find_violators(cluster, policies, simulation.touched, now)
    changed: set[PodInfo] = set()  # Even in a large workload, a move changes the verdict on few pods.
    for violation in before.keys() | after.keys():
        changed |= before.get(violation, set()) ^ after.get(violation, set())
    return Effect(_by_pod(before, changed), _by_pod(after, changed))
