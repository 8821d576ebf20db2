"""Finds what would hold a valid plan: the kill switch, a closed window, a pause, or the processor's state.

`check` and `explain` print these holds beside their answer. A hold never changes the violations or the plan.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime

from streamer.cli.snapshot import Snapshot
from streamer.cli.views.terminal import progress, some, warn
from streamer.engine.policies import Policies
from streamer.index.cluster import Cluster
from streamer.kube.kill_switch import SYSTEM_NAMESPACE
from streamer.model.objects import PAUSE_ANNOTATION
from streamer.model.records import Record, moment
from streamer.settings.schema import DEFAULT_CLUSTER, Settings, Window
from streamer.settings.windows import is_open, next_change

NAMES_SHOWN = 5


class PlanHold(Record, frozen=True, kw_only=True):
    """Describes one reason why the planned evictions would not be carried out now."""

    blocked: str  # As in a violation.
    detail: str
    certain: bool = True  # False where it rests on something that could not be read.

    @property
    def verdict(self) -> str:
        """The end of a sentence that begins with "Evictions"."""
        return f"{'are' if self.certain else 'may be'} held ({self.blocked})"


def check_holds(
    snapshot: Snapshot, settings: Settings, pods: Collection[str], namespaces: Collection[str]
) -> list[PlanHold]:
    """Returns the holds on the whole cluster and on these pods and namespaces, and warns of each."""
    holds = [*_kill_switch(snapshot), *_by_policy(snapshot.audit.cluster, settings, pods)]
    if snapshot.live and settings.brokers:
        from streamer.cli.fleet_holds import read_fleet_holds  # Only this needs a Kafka client.

        with progress("Asking the brokers"):
            holds += read_fleet_holds(settings, namespaces, holds)
    holds.sort(key=lambda hold: not hold.certain)
    for hold in holds:
        warn(f"evictions {hold.verdict}: {hold.detail}")
    return holds


def utc(when: datetime) -> str:
    return f"{moment(when.timestamp()):%Y-%m-%d %H:%M:%S} UTC"


def _kill_switch(snapshot: Snapshot) -> Iterator[PlanHold]:
    if "Namespace" in snapshot.unread:
        detail = "the kill switch could not be checked, because the namespaces could not be listed"
        yield PlanHold(blocked="Unknown", detail=detail, certain=False)
    namespaces = snapshot.audit.cluster.namespaces
    annotated = {name for name, each in namespaces.items() if each.object and each.object.paused}
    obeyed = {name for name in annotated if name in (SYSTEM_NAMESPACE, snapshot.roles_namespace)}
    for name in sorted(obeyed):
        lift = f"`kubectl annotate namespace {name} {PAUSE_ANNOTATION}-` lifts this"
        yield PlanHold(blocked="Paused", detail=f"the kill switch is on in namespace {name}; {lift}")
    if others := sorted(annotated - obeyed):
        detail = (
            f"the annotation {PAUSE_ANNOTATION} is on namespace {some(others, NAMES_SHOWN)}; "
            "it is the kill switch only if the informer or the evictor runs there"
        )
        yield PlanHold(blocked="Paused", detail=detail, certain=False)


def _by_policy(cluster: Cluster, settings: Settings, pods: Collection[str]) -> Iterator[PlanHold]:
    """Yields the holds from `windows` and daily caps. These differ by scope, so each names its workloads."""
    policies, now = Policies(settings, settings.cluster or DEFAULT_CLUSTER), time.time()
    workloads: defaultdict[tuple[Window, ...], set[str]] = defaultdict(set)
    steps: Counter[tuple[str, int]] = Counter()  # By workload, with its cap.
    for pod in pods:
        namespace, _, name = pod.partition("/")
        if info := cluster.pod(namespace, name):
            policy = policies.of(info.group).effective.policy
            workload = f"{namespace}/{info.group.controller.workload.name}"
            workloads[policy.windows].add(workload)
            steps[workload, policy.limits.per_workload_daily] += 1
    if capped := sorted(f"{workload} ({cap} of {count})" for (workload, cap), count in steps.items() if count > cap):
        detail = f"`limits.perWorkloadDaily` allows only some steps a day for {some(capped, NAMES_SHOWN)}"
        yield PlanHold(blocked="Pacing", detail=detail)
    for windows, names in workloads.items():
        if not is_open(windows, now):
            detail = f"none of the `windows` for evicting is open for {some(sorted(names), NAMES_SHOWN)}"
            if (opens := next_change(windows, now)) is not None:
                detail += f"; the next opens at {utc(moment(opens))}"
            yield PlanHold(blocked="Paused", detail=detail)
