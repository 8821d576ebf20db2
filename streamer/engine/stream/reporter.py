"""Turns the rules' findings into the violations that are published: it opens, updates and resolves them."""

from collections.abc import Callable, Iterator
from datetime import datetime
from enum import Enum, auto

from streamer.engine.blocked import Blocked
from streamer.engine.evictions.tracker import EvictionTracker
from streamer.engine.stream.published import PublishedViolations
from streamer.engine.timers import drain
from streamer.engine.violations import OpenViolations, ViolationKey
from streamer.index.entries import PodInfo, Workload, is_active
from streamer.model.records import Resolution, Violation, moment
from streamer.placement.owners import deployment_of, owner_object


class ViolationChange(Enum):
    NEW = auto()  # It has just happened.
    FOUND = auto()  # It opens, but was there before we looked: after a restore, or a change of settings.
    OTHER_PODS = auto()
    RESOLVED = auto()


class ViolationReporter:
    """Keeps when each violation opened and what blocks it, and posts its record when that or its pods change."""

    def __init__(self, violations: OpenViolations, tracker: EvictionTracker, published: PublishedViolations) -> None:
        self._name, self._cluster, self._open = violations.cluster_name, violations.cluster, violations
        self._tracker, self._published = tracker, published
        self._blocks: dict[ViolationKey, Blocked | None] = {}  # In the order in which they were last planned.
        self._since: dict[ViolationKey, datetime] = {}
        self._unpublished: dict[ViolationKey, None] = {}
        self._deferred: set[ViolationKey] = set()  # Only a surge opened or cured them, and it may be undone.
        self._is_first_look = True

    @property
    def has_unpublished(self) -> bool:
        return bool(self._unpublished)

    def is_open(self, violation: ViolationKey) -> bool:
        return violation in self._since and violation in self._open.findings

    def reasons(self) -> list[tuple[ViolationKey, str | None]]:
        return [(key, blocked.reason if blocked else None) for key, blocked in self._blocks.items()]

    def look_afresh(self) -> None:
        """Makes the violations that open next FOUND instead of NEW, as after a change of settings."""
        self._is_first_look = True

    def take_changes(self, now: float) -> Iterator[tuple[ViolationKey, ViolationChange]]:
        """Opens and resolves what the rules have found. Every dirty group must have been evaluated."""
        changes = sorted((self._open.take_changed() | dict.fromkeys(self._deferred, True)).items())
        self._deferred.clear()
        if self._is_first_look:  # What a former owner has not published is news, and goes first.
            changes.sort(key=lambda change: change[0].id(self._name) in self._published.open)
        for violation, violators_changed in changes:
            opens_or_resolves = (violation in self._since) != (violation in self._open.findings)
            if opens_or_resolves and self._is_caused_by_surge(violation, now):
                self._deferred.add(violation)
            elif violation not in self._open.findings:
                self._resolve(violation, now)
                yield violation, ViolationChange.RESOLVED
            elif violation not in self._since:
                record = self._published.open.get(violation.id(self._name))
                self._since[violation] = record.since if record else moment(now)
                yield violation, ViolationChange.FOUND if record or self._is_first_look else ViolationChange.NEW
            elif violators_changed:
                yield violation, ViolationChange.OTHER_PODS
            else:
                self._unpublished[violation] = None
        self._correct_other_writes(now)
        self._is_first_look = False

    def set_blocked(self, violation: ViolationKey, blocked: Blocked | None) -> None:
        self._blocks.pop(violation, None)
        self._blocks[violation] = blocked
        self._unpublished[violation] = None

    def publish(self, is_undecided: Callable[[ViolationKey], bool], out_of_time: Callable[[], bool]) -> None:
        """Posts the records that have changed. They tell of what was observed, so no simulation may be open."""
        for violation in drain(self._unpublished):
            if violation in self._blocks and self.is_open(violation) and not is_undecided(violation):
                self._published.post(self._open.record(violation, self._blocks[violation], self._since[violation]))
                if out_of_time():
                    break

    def _resolve(self, violation: ViolationKey, now: float) -> None:
        self._since.pop(violation, None)
        self._blocks.pop(violation, None)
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

    def _is_caused_by_surge(self, violation: ViolationKey, now: float) -> bool:
        """A surge's spare pod can seem to cause a violation, or to cure one. Neither counts before the surge ends."""
        spare = self._spare_pod(violation, now)
        return spare is not None and (violation in self._since or spare.pod.name in self._open.violators(violation))

    def _spare_pod(self, violation: ViolationKey, now: float) -> PodInfo | None:
        for eviction in self._tracker.recent(now):
            if eviction.is_surging and eviction.is_of(violation.namespace, violation.workload):
                return eviction.replacement()
        return None

    def _resolution(self, record: Violation, now: float) -> Resolution:
        workload, policies = self._cluster.workload(record.namespace, record.workload), self._open.policies
        if workload and not any(record.rule in policies.of(group).effective.rules for group in workload.groups()):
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
    """Says whether the workload is known to have all the Ready pods that it wants, as after a scale-down."""
    deployment = deployment_of(workload)
    owners = [deployment] if deployment else [owner_object(controller) for controller in workload.controllers]
    ready = sum(member.running and member.pod.ready for member in workload.members())
    return all(owners) and ready >= sum(owner.replicas for owner in owners if owner)
