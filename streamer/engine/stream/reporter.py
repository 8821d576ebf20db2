"""Turns the rules' findings into the violations that are published: it opens, updates and resolves them."""

from collections.abc import Callable, Iterator
from datetime import datetime
from enum import Enum, auto

from streamer.engine.blocked import Blocked
from streamer.engine.evictions.tracker import EvictionTracker
from streamer.engine.policies import Policies
from streamer.engine.stream.published import PublishedViolations
from streamer.engine.timers import drain
from streamer.engine.violations import OpenViolations, ViolationKey, describe_violation, record_of, violators
from streamer.index.cluster import Cluster
from streamer.index.entries import PodInfo, Workload, is_active
from streamer.model.records import Resolution, Violation, moment
from streamer.placement.owners import deployment_of, owner_object


class ViolationChange(Enum):
    NEW = auto()  # It has just happened.
    FOUND = auto()  # It opens, but was there before we looked: after a restore, or a change of settings.
    OTHER_PODS = auto()
    RESOLVED = auto()


class ViolationReporter:
    """Keeps each open violation's start and hold, and posts its record whenever either of them or its pods change."""

    def __init__(
        self,
        name: str,
        cluster: Cluster,
        open_violations: OpenViolations,
        policies: Policies,
        tracker: EvictionTracker,
        published: PublishedViolations,
    ) -> None:
        self._name, self._cluster, self._open, self._policies = name, cluster, open_violations, policies
        self._tracker, self._published = tracker, published
        self.blocks: dict[ViolationKey, Blocked | None] = {}  # In the order in which they were last planned.
        self._since: dict[ViolationKey, datetime] = {}
        self._unpublished: dict[ViolationKey, None] = {}
        self._deferred: set[ViolationKey] = set()  # Their change is only a surge's doing, and may be undone.
        self._is_first_look = True

    @property
    def has_unpublished(self) -> bool:
        return bool(self._unpublished)

    def is_open(self, violation: ViolationKey) -> bool:
        return violation in self._since and violation in self._open.findings

    def look_afresh(self) -> None:
        """After a change of settings. The violations that open next are FOUND."""
        self._is_first_look = True

    def take_changes(self, now: float) -> Iterator[tuple[ViolationKey, ViolationChange]]:
        """Opens and resolves what the rules have found. Every dirty group must have been evaluated."""
        changes = sorted((self._open.take_changed() | dict.fromkeys(self._deferred, True)).items())
        self._deferred.clear()
        if self._is_first_look:  # What a former owner has not published is news, and goes first.
            changes.sort(key=lambda change: change[0].id(self._name) in self._published.open)
        for violation, violators_changed in changes:
            if (violation in self._since) != (violation in self._open.findings) and self._is_a_surges_doing(
                violation, now
            ):
                self._deferred.add(violation)
            elif violation not in self._open.findings:
                self._resolve(violation, now)
                yield violation, ViolationChange.RESOLVED
            elif violation not in self._since:
                yield violation, self._open_violation(violation, now)
            elif violators_changed:
                yield violation, ViolationChange.OTHER_PODS
            else:
                self._unpublished[violation] = None
        self._correct_other_writes(now)
        self._is_first_look = False

    def set_blocked(self, violation: ViolationKey, blocked: Blocked | None) -> None:
        self.blocks.pop(violation, None)
        self.blocks[violation] = blocked
        self._unpublished[violation] = None

    def publish(self, is_undecided: Callable[[ViolationKey], bool], out_of_time: Callable[[], bool]) -> None:
        """To be called outside any simulation, since a violation tells of what was observed."""
        for violation in drain(self._unpublished):
            if violation in self.blocks and self.is_open(violation) and not is_undecided(violation):
                findings = self._open.findings[violation].values()
                description = describe_violation(self._cluster, self._policies, violation, findings)
                blocked, since = self.blocks[violation], self._since[violation]
                self._published.post(record_of(self._name, violation, violators(findings), description, blocked, since))
                if out_of_time():
                    break

    def _open_violation(self, violation: ViolationKey, now: float) -> ViolationChange:
        record = self._published.open.get(violation.id(self._name))
        self._since[violation] = record.since if record else moment(now)
        return ViolationChange.FOUND if record or self._is_first_look else ViolationChange.NEW

    def _resolve(self, violation: ViolationKey, now: float) -> None:
        self._since.pop(violation, None)
        self.blocks.pop(violation, None)
        if (id := violation.id(self._name)) in self._published.open:
            self._published.resolve(id, self._resolution(self._published.open[id], now))

    def _correct_other_writes(self, now: float) -> None:
        if unchecked := self._published.take_unchecked():
            wanted = {violation.id(self._name): violation for violation in self._since}
            for id in unchecked:
                if id in wanted:
                    self._unpublished[wanted[id]] = None
                elif record := self._published.open.get(id):
                    key = ViolationKey(record.namespace, record.workload, record.rule, record.topology_key or "")
                    if key.id(self._name) == id and self._spare_pod(key, now) is not None:
                        self._since[key] = record.since
                        self._deferred.add(key)
                    else:
                        self._published.resolve(id, self._resolution(record, now))

    def _is_a_surges_doing(self, violation: ViolationKey, now: float) -> bool:
        """A surge's spare pod can seem to cause a violation, or to cure one. Neither counts before the surge ends."""
        spare = self._spare_pod(violation, now)
        return spare is not None and (violation in self._since or spare.pod.name in self._open.violators(violation))

    def _spare_pod(self, violation: ViolationKey, now: float) -> PodInfo | None:
        for eviction in self._tracker.recent(now):
            if eviction.is_surging and eviction.is_of(violation.namespace, violation.workload):
                return eviction.replacement()
        return None

    def _resolution(self, record: Violation, now: float) -> Resolution:
        workload = self._cluster.workload(record.namespace, record.workload)
        if workload and not any(record.rule in self._policies.of(group).effective.rules for group in workload.groups()):
            return "RuleOff"
        remains = workload is not None and any(is_active(member.pod) for member in workload.members())
        for eviction in self._tracker.recent(now):
            ours = eviction.is_of(record.namespace, record.workload)
            if ours and (eviction.evicted or (eviction.may_have_evicted and (remains or record.pod_count == 1))):
                return "Cured"
        if workload is None or not remains:
            return "Gone"
        died = not all(self._still_lives(pod) for pod in record.pods)
        return "Gone" if died and not _is_whole(workload) else "Cured"

    def _still_lives(self, pod: str) -> bool:
        namespace, _, name = pod.partition("/")
        member = self._cluster.pod(namespace, name)
        return member is not None and is_active(member.pod) and (member.running or member.pod.node is None)


def _is_whole(workload: Workload) -> bool:
    """Whether it is known to have all the Ready pods that it wants, as after a rollout or a scale-down."""
    deployment = deployment_of(workload)
    owners = [deployment] if deployment else [owner_object(controller) for controller in workload.controllers]
    ready = sum(member.running and member.pod.ready for member in workload.members())
    return all(owners) and ready >= sum(owner.replicas for owner in owners if owner)
