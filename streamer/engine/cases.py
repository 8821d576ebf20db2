"""Violations as the core knows them: which pods of which workload break which rule."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

from msgspec import UNSET

from streamer.engine.holds import Hold
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.index.dependencies import Evaluation
from streamer.index.entries import Group
from streamer.model.records import MAX_PODS_LISTED, Violation
from streamer.rules import RULES
from streamer.rules.rule import Account, Finding


class Case(NamedTuple):
    """A violation's identity. It has no selector in it, so it lasts through a rollout."""

    namespace: str
    workload: str
    rule: str
    key: str = ""

    @classmethod
    def of(cls, group: Group, rule: str, finding: Finding) -> "Case":
        return cls(group.space.name, group.siblings.workload.name, rule, finding.key)

    def id(self, cluster: str) -> str:
        return digest(cluster, self.rule, self.namespace, self.workload, self.key)


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(), digest_size=10).hexdigest()


class Docket:
    """The open cases, kept up to date one group at a time."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.cases: dict[Case, dict[Group, Finding]] = {}
        self.by_group: dict[Group, tuple[Case, ...]] = {}
        self._changed: dict[Case, bool] = {}

    def judge(self, group: Group, policies: Policies, now: float) -> None:
        findings: dict[Case, Finding] = {}
        if group.enrolled:
            cluster, evaluation = self._cluster, Evaluation(now)
            for rule, arguments in policies.of(group).judged:
                for finding in rule.judge(cluster, group, arguments, evaluation):
                    findings[Case.of(group, rule.name, finding)] = finding
            cluster.dependencies.replace(group, evaluation.dependencies)
        if findings or group in self.by_group:
            self._file(group, findings)

    def take_changed(self) -> dict[Case, bool]:
        """The cases that were judged since the last call, with True where the violators have changed."""
        taken, self._changed = self._changed, {}
        return taken

    def violators(self, case: Case) -> set[str]:
        return violators(self.cases.get(case, {}).values())

    def may_evict(self, case: Case, policies: Policies) -> bool:
        """Whether its rule is in evict mode for any of its violators."""
        return any(policies.of(group).effective.evicts(case.rule) for group in self.cases[case])

    def _file(self, group: Group, findings: dict[Case, Finding]) -> None:
        for case in self.by_group.pop(group, ()):
            if case not in findings:
                del self.cases[case][group]
                if not self.cases[case]:
                    del self.cases[case]
                self._changed[case] = True
        for case, finding in findings.items():
            by_group = self.cases.setdefault(case, {})
            old, by_group[group] = by_group.get(group), finding
            self._changed[case] = self._changed.get(case) or old is None or set(old.members) != set(finding.members)
        if findings:
            self.by_group[group] = tuple(findings)


def violators(findings: Iterable[Finding]) -> set[str]:
    return {member.pod.name for finding in findings for member in finding.members}


def account_of(cluster: Cluster, policies: Policies, case: Case, findings: Iterable[Finding]) -> Account:
    """Told of the revision with the most violators."""
    worst = min(findings, key=lambda finding: (-len(finding.members), min(violators([finding]))))
    arguments = policies.of(worst.members[0].group).effective.arguments[case.rule]
    return RULES[case.rule].describe(cluster, worst, arguments)


def record_of(
    cluster: str, case: Case, pods: set[str], account: Account, hold: Hold | None, since: datetime
) -> Violation:
    return Violation(
        id=case.id(cluster),
        cluster=cluster,
        rule=case.rule,
        state="open",
        namespace=case.namespace,
        workload=case.workload,
        pods=[f"{case.namespace}/{name}" for name in sorted(pods)[:MAX_PODS_LISTED]],
        pod_count=len(pods),
        message=account.message,
        blocked=hold.blocked if hold else None,
        blocked_detail=hold.detail if hold else None,
        since=since,
        topology_key=case.key or UNSET,
        counts=account.counts,
        needs=account.needs if hold is None or hold.needs is UNSET else hold.needs,
        lifted_by=hold.lifted_by if hold else UNSET,
    )
