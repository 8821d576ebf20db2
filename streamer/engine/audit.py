"""One look at a cluster: the core as `check` and `explain` use it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from streamer.engine.blocked import Blocked, report_only
from streamer.engine.explanation import Explanation, explain
from streamer.engine.planning.commands import command_for, reason_for
from streamer.engine.planning.plan import PlanSearch
from streamer.engine.planning.planner import Brakes, Move, Planner
from streamer.engine.policies import Policies
from streamer.engine.violations import OpenViolations, ViolationKey, describe_violation, record_of, violators
from streamer.index.cluster import Cluster
from streamer.index.simulation import simulate
from streamer.model.errors import StreamerError
from streamer.model.objects import SlimObject
from streamer.model.pod import Pod
from streamer.model.records import Eviction, Violation, moment
from streamer.rules import RULES
from streamer.settings.schema import Settings


class AuditReport(NamedTuple):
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

    def plan(self) -> AuditReport:
        planner = Planner(self.cluster, self._policies, self._now, Brakes())
        violations, now, later = sorted(self._open.findings), list[Eviction](), list[Eviction]()
        expires = self._now + self._settings.timings.command_lifetime
        served: set[ViolationKey] = set()

        def announce(move: Move, waits_for_a_budget: bool) -> None:
            reason = reason_for(self.cluster, self._policies, planner, move)
            command = command_for(self._name, move, reason, nonce="plan", now=self._now, expires=expires)
            (later if waits_for_a_budget else now).append(command)
            served.add(move.violation)

        with simulate(self.cluster) as simulation:
            plan = PlanSearch(violations, announce)
            plan.run(planner, simulation)
            blocks = {
                violation: plan.blocked(violation)
                for violation in violations
                if violation not in served and self._open.violators(violation) <= violators(planner.findings(violation))
            }
        # No move is made for these, even where another rule's move happens to ease them.
        blocks |= {
            violation: report_only(RULES[violation.rule])
            for violation in violations
            if not self._open.may_evict(violation, self._policies)
        }
        return AuditReport([self._record(violation, blocks.get(violation)) for violation in violations], now, later)

    def explain(self, pod: str) -> Explanation:
        namespace, _, name = pod.partition("/")
        member = self.cluster.pod(namespace, name)
        if member is None:
            raise StreamerError(f"the pod {pod} is not in the input; name one as NAMESPACE/NAME")
        planner = Planner(self.cluster, self._policies, self._now, Brakes())
        open_violations = OpenViolations(self.cluster)
        for group in member.group.controller.workload.groups():
            open_violations.evaluate(group, self._policies, self._now)
        records = []
        for violation in sorted(open_violations.findings):
            if name in open_violations.violators(violation):
                outcome = planner.choose(violation, {name})
                records.append(
                    self._record(violation, outcome if isinstance(outcome, Blocked) else None, open_violations)
                )
        return explain(self.cluster, member, self._policies.of(member.group).effective.policy, records, self._now)

    @cached_property
    def _open(self) -> OpenViolations:
        open_violations = OpenViolations(self.cluster)
        for group in self.cluster.groups():
            open_violations.evaluate(group, self._policies, self._now)
        return open_violations

    def _record(
        self, violation: ViolationKey, blocked: Blocked | None, open_violations: OpenViolations | None = None
    ) -> Violation:
        findings = (open_violations or self._open).findings[violation].values()
        description = describe_violation(self.cluster, self._policies, violation, findings)
        return record_of(self._name, violation, violators(findings), description, blocked, moment(self._now))
