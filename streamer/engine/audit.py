"""One look at a cluster: the core as `check` and `explain` use it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from streamer.engine.cases import Case, Docket, account_of, record_of, violators
from streamer.engine.explanation import Explanation, explain
from streamer.engine.holds import Hold, report_only
from streamer.engine.planning.commands import command_for, reason_for
from streamer.engine.planning.plan import PlanSearch
from streamer.engine.planning.planner import Brakes, Move, Planner
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.index.simulation import simulate
from streamer.model.errors import StreamerError
from streamer.model.objects import SlimObject
from streamer.model.pod import Pod
from streamer.model.records import Eviction, Violation, moment
from streamer.rules import RULES
from streamer.settings.schema import Settings


class Report(NamedTuple):
    violations: list[Violation]  # Of the cluster before the plan.
    evictions: list[Eviction]  # In the plan's order.
    later: list[Eviction]  # The steps that wait for a budget to recover, or for a replacement to exist.


class Audit:
    def __init__(self, cluster: str, settings: Settings, objects: Iterable[SlimObject], now: float) -> None:
        self._name, self._settings, self._now = cluster, settings, now
        self._policies = Policies(settings, cluster)
        self.cluster = Cluster()
        self._policies.apply_to(self.cluster)
        # Nodes are numbered as they arrive, and messages list them by number. Sorted, any input gives one answer.
        # Pods come last, in their own order, so that none is counted twice.
        for item in sorted(objects, key=lambda item: (True, "") if isinstance(item, Pod) else (False, item.name)):
            self.cluster.put(item)

    def add_pods(self, pods: Iterable[SlimObject]) -> None:
        """Before anything is asked."""
        for pod in pods:
            self.cluster.put(pod)

    def plan(self) -> Report:
        planner = Planner(self.cluster, self._policies, self._now, Brakes())
        cases, now, later = sorted(self._docket.cases), list[Eviction](), list[Eviction]()
        expires = self._now + self._settings.timings.command_lifetime
        served: set[Case] = set()

        def announce(move: Move, waits_for_a_budget: bool) -> None:
            reason = reason_for(self.cluster, self._policies, planner, move)
            command = command_for(self._name, move, reason, attempt="plan", now=self._now, expires=expires)
            (later if waits_for_a_budget else now).append(command)
            served.add(move.case)

        with simulate(self.cluster) as simulation:
            plan = PlanSearch(cases, announce)
            plan.run(planner, simulation)
            holds = {
                case: plan.hold(case)
                for case in cases
                if case not in served and self._docket.violators(case) <= violators(planner.findings(case))
            }
        # No move is made for these, even where another rule's move happens to ease them.
        holds |= {
            case: report_only(RULES[case.rule]) for case in cases if not self._docket.may_evict(case, self._policies)
        }
        return Report([self._record(case, holds.get(case)) for case in cases], now, later)

    def explain(self, pod: str) -> Explanation:
        namespace, _, name = pod.partition("/")
        member = self.cluster.pod(namespace, name)
        if member is None:
            raise StreamerError(f"the pod {pod} is not in the input; name one as NAMESPACE/NAME")
        planner = Planner(self.cluster, self._policies, self._now, Brakes())
        docket = Docket(self.cluster)
        for group in member.group.siblings.workload.groups():
            docket.judge(group, self._policies, self._now)
        violations = []
        for case in sorted(docket.cases):
            if name in docket.violators(case):
                outcome = planner.choose(case, {name})
                violations.append(self._record(case, outcome if isinstance(outcome, Hold) else None, docket))
        return explain(self.cluster, member, self._policies.of(member.group).effective.policy, violations, self._now)

    @cached_property
    def _docket(self) -> Docket:
        docket = Docket(self.cluster)
        for group in self.cluster.groups():
            docket.judge(group, self._policies, self._now)
        return docket

    def _record(self, case: Case, hold: Hold | None, docket: Docket | None = None) -> Violation:
        findings = (docket or self._docket).cases[case].values()
        account = account_of(self.cluster, self._policies, case, findings)
        return record_of(self._name, case, violators(findings), account, hold, moment(self._now))
