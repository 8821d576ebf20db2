"""Turns the rules' findings into the violations that are published: it opens, updates and resolves them."""

from collections.abc import Callable, Iterator
from datetime import datetime
from enum import Enum, auto

from streamer.engine.cases import Case, Docket, account_of, record_of, violators
from streamer.engine.deciding.bulletin import Bulletin
from streamer.engine.following.moves import Moves
from streamer.engine.holds import Hold
from streamer.engine.policies import Policies
from streamer.engine.timers import drain
from streamer.index.cluster import Cluster
from streamer.index.entries import Workload, is_active
from streamer.model.records import Resolution, Violation, moment
from streamer.placement.owners import deployment_of, owner_object


class Change(Enum):
    NEW = auto()  # It has just happened.
    FOUND = auto()  # It opens, but was there before we looked: after a restore, or a change of settings.
    OTHER_PODS = auto()
    RESOLVED = auto()


class Reporter:
    """Keeps each open violation's start and hold, and posts its record whenever either of them or its pods change."""

    def __init__(
        self, name: str, cluster: Cluster, docket: Docket, policies: Policies, moves: Moves, bulletin: Bulletin
    ) -> None:
        self._name, self._cluster, self._docket, self._policies = name, cluster, docket, policies
        self._moves, self._bulletin = moves, bulletin
        self.holds: dict[Case, Hold | None] = {}  # In the order in which they were last planned.
        self._since: dict[Case, datetime] = {}
        self._unpublished: dict[Case, None] = {}
        self._deferred: set[Case] = set()  # Their change is only a surge's doing, and may be undone.
        self._is_first_look = True

    @property
    def has_unpublished(self) -> bool:
        return bool(self._unpublished)

    def is_open(self, case: Case) -> bool:
        return case in self._since and case in self._docket.cases

    def look_afresh(self) -> None:
        """After a change of settings. The violations that open next are FOUND."""
        self._is_first_look = True

    def take_changes(self, now: float) -> Iterator[tuple[Case, Change]]:
        """Opens and resolves what the docket says. The docket must be up to date."""
        changes = sorted((self._docket.take_changed() | dict.fromkeys(self._deferred, True)).items())
        self._deferred.clear()
        if self._is_first_look:  # What a former owner has not published is news, and goes first.
            changes.sort(key=lambda change: change[0].id(self._name) in self._bulletin.open)
        for case, violators_changed in changes:
            if (case in self._since) != (case in self._docket.cases) and self._is_a_surges_doing(case, now):
                self._deferred.add(case)
            elif case not in self._docket.cases:
                self._resolve(case, now)
                yield case, Change.RESOLVED
            elif case not in self._since:
                yield case, self._open(case, now)
            elif violators_changed:
                yield case, Change.OTHER_PODS
            else:
                self._unpublished[case] = None
        self._correct_other_writes(now)
        self._is_first_look = False

    def set_hold(self, case: Case, hold: Hold | None) -> None:
        self.holds.pop(case, None)
        self.holds[case] = hold
        self._unpublished[case] = None

    def publish(self, is_undecided: Callable[[Case], bool], out_of_time: Callable[[], bool]) -> None:
        """To be called outside any simulation, since a violation tells of what was observed."""
        for case in drain(self._unpublished):
            if case in self.holds and self.is_open(case) and not is_undecided(case):
                findings = self._docket.cases[case].values()
                account = account_of(self._cluster, self._policies, case, findings)
                hold, since = self.holds[case], self._since[case]
                self._bulletin.post(record_of(self._name, case, violators(findings), account, hold, since))
                if out_of_time():
                    break

    def _open(self, case: Case, now: float) -> Change:
        published = self._bulletin.open.get(case.id(self._name))
        self._since[case] = published.since if published else moment(now)
        return Change.FOUND if published or self._is_first_look else Change.NEW

    def _resolve(self, case: Case, now: float) -> None:
        self._since.pop(case, None)
        self.holds.pop(case, None)
        if (id := case.id(self._name)) in self._bulletin.open:
            self._bulletin.resolve(id, self._resolution(self._bulletin.open[id], now))

    def _correct_other_writes(self, now: float) -> None:
        if unchecked := self._bulletin.take_unchecked():
            wanted = {case.id(self._name): case for case in self._since}
            for id in unchecked:
                if id in wanted:
                    self._unpublished[wanted[id]] = None
                elif id in self._bulletin.open:
                    self._bulletin.resolve(id, self._resolution(self._bulletin.open[id], now))

    def _is_a_surges_doing(self, case: Case, now: float) -> bool:
        """A surge's spare pod can seem to cause a violation, or to cure one. Neither counts before the surge ends."""
        for attempt in self._moves.recent(now):
            if attempt.is_surging and (attempt.namespace, attempt.workload) == (case.namespace, case.workload):
                spare = attempt.replacement()
                return spare is not None and (case in self._since or spare.pod.name in self._docket.violators(case))
        return False

    def _resolution(self, violation: Violation, now: float) -> Resolution:
        workload = self._cluster.workload(violation.namespace, violation.workload)
        if workload and not any(
            violation.rule in self._policies.of(group).effective.rules for group in workload.groups()
        ):
            return "RuleOff"
        for attempt in self._moves.recent(now):
            ours = (attempt.namespace, attempt.workload) == (violation.namespace, violation.workload)
            if ours and attempt.may_have_evicted:
                return "Cured"
        if workload is None or not any(is_active(member.pod) for member in workload.members()):
            return "Gone"
        died = not all(self._still_lives(pod) for pod in violation.pods)
        return "Gone" if died and not _is_whole(workload) else "Cured"

    def _still_lives(self, pod: str) -> bool:
        namespace, _, name = pod.partition("/")
        member = self._cluster.pod(namespace, name)
        return member is not None and is_active(member.pod) and (member.running or member.pod.node is None)


def _is_whole(workload: Workload) -> bool:
    """Whether it is known to have all the Ready pods that it wants, as after a rollout or a scale-down."""
    deployment = deployment_of(workload)
    owners = [deployment] if deployment else [owner_object(siblings) for siblings in workload.controllers]
    ready = sum(member.running and member.pod.ready for member in workload.members())
    return all(owners) and ready >= sum(owner.replicas for owner in owners if owner)
