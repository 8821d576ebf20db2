"""What a move would do to every pod's standing under the rules that a move must mind."""

from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from streamer.engine.cases import Case
from streamer.engine.holds import Hold
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import Group, Host, Member
from streamer.index.simulation import Simulation, simulate
from streamer.model.pod import Pod
from streamer.model.records import moment
from streamer.rules import RULES
from streamer.rules.wording import listing

PLANNED = "planned"  # The UID of a replacement that exists only in a simulation.

PodKey = tuple[str, str]  # Namespace and name. A planned replacement goes by the name of the pod that it replaces.
Breaches = dict[PodKey, set[Case]]
Offenders = dict[Case, set[Member]]


class Effect:
    def __init__(self, before: Breaches, after: Breaches) -> None:
        """Pods that are missing from either break no rule there."""
        changed = [pod for pod in before.keys() | after.keys() if before.get(pod) != after.get(pod)]
        self._before = {pod: before.get(pod, set()) for pod in changed}
        self._after = {pod: after.get(pod, set()) for pod in changed}

    def then(self, later: "Effect") -> "Effect":
        return Effect(_some(later._before | self._before), _some(self._after | later._after))

    @cached_property
    def cured(self) -> set[tuple[Case, PodKey]]:
        return {(case, pod) for pod, cases in self._before.items() for case in cases - self._after[pod]}

    @cached_property
    def broken(self) -> set[tuple[Case, PodKey]]:
        return {(case, pod) for pod, cases in self._after.items() for case in cases - self._before[pod]}

    @cached_property
    def gain(self) -> int:
        """Cures less breaks. Nothing is gained on a pod that must still move for another hard rule."""
        stuck = {pod for pod, cases in self._after.items() if any(RULES[case.rule].hard for case in cases)}
        return sum(pod not in stuck for _, pod in self.cured) - len(self.broken)

    @property
    def pods_cured(self) -> int:
        return sum(not cases for cases in self._after.values())

    @property
    def pods_broken(self) -> int:
        return sum(not cases for cases in self._before.values())

    def is_worth_it(self, *, hard: bool) -> bool:
        """A move for a hard rule may trade one pod's trouble for another's. Any other must leave less than it
        found, which is why rules that pull against each other come to rest."""
        if self.pods_broken > self.pods_cured:
            return False
        return not self.broken or (bool(self.cured) if hard else len(self.cured) > len(self.broken))


def breaks_others(pod: str, effect: Effect) -> Hold:
    cases = {case for case, _ in effect.broken}
    others = listing(f"{case.rule} for {case.namespace}/{case.workload}" for case in cases)
    detail = (
        f"moving {pod} would break {others}: {effect.pods_broken} more in violation, against "
        f"{effect.pods_cured} wholly cured; that is lifted when those pods can move too"
    )
    if any(RULES[case.rule].hard for case in cases):
        return Hold("WouldBreakOthers", detail)
    flags = " ".join(f"--mode {rule}=report" for rule in sorted({case.rule for case in cases}))
    return Hold("WouldBreakOthers", f"{detail}, or by {flags}", flags)


def _some(breaches: Breaches) -> Breaches:
    return {pod: cases for pod, cases in breaches.items() if cases}


def offenders(cluster: Cluster, policies: Policies, groups: Iterable[Group], now: float) -> Offenders:
    found: Offenders = {}
    evaluation = Evaluation(now)
    for group in groups:
        for rule, arguments in policies.of(group).guarded if group.members else ():
            for finding in rule.judge(cluster, group, arguments, evaluation):
                found.setdefault(Case.of(group, rule.name, finding), set()).update(finding.members)
    return found


def _breaches(found: Offenders, among: set[Member]) -> Breaches:
    breaches: Breaches = {}
    for case, members in found.items():
        for member in members & among:
            breaches.setdefault((case.namespace, member.pod.name), set()).add(case)
    return breaches


def replacement(pod: Pod, node: str | None, now: float) -> Pod:
    """Ready on `node`; with none, Pending."""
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


def carry_out(simulation: Simulation, member: Member, target: Host | None, now: float, *, replaced: bool) -> None:
    simulation.remove(member)
    if replaced:
        simulation.add(replacement(member.pod, target.name if target else None, now))


def effect_of(cluster: Cluster, policies: Policies, member: Member, target: Host | None, now: float) -> Effect:
    with simulate(cluster) as simulation:
        carry_out(simulation, member, target, now, replaced=target is not None)
        after = offenders(cluster, policies, simulation.touched, now)
    before = offenders(cluster, policies, simulation.touched, now)
    changed: set[Member] = set()  # Of a large workload's violators, few.
    for case in before.keys() | after.keys():
        changed |= before.get(case, set()) ^ after.get(case, set())
    return Effect(_breaches(before, changed), _breaches(after, changed))
