"""What the rules about a pod's own age and health share."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from streamer.index.cluster import Cluster
from streamer.index.dependencies import DependsOn, Evaluation
from streamer.index.entries import PodGroup, PodInfo, is_finished
from streamer.model.pod import STARTING, Containers, Pod
from streamer.rules.messages import listing
from streamer.rules.rule import Args, Finding, Rule, found


class TimedRule(Rule[Args]):
    """One that a pod breaks from some time on."""

    def due_at(self, pod: Pod, arguments: Args) -> float | None:
        """From when the pod is in violation, if nothing but the time changes."""
        raise NotImplementedError

    def evaluate(self, cluster: Cluster, group: PodGroup, arguments: Args, evaluation: Evaluation) -> Sequence[Finding]:
        due = {member: self.due_at(member.pod, arguments) for member in bound_pods(group, evaluation)}
        return found([member for member, time in due.items() if time is not None and time <= evaluation.now])

    def wake_at(self, group: PodGroup, arguments: Args, now: float) -> float | None:
        return earliest((self.due_at(member.pod, arguments) for member in group.members), after=now)


def bound_pods(group: PodGroup, evaluation: Evaluation) -> list[PodInfo]:
    """Running or finished. The group is evaluated again when their trouble changes."""
    evaluation.depend_on(DependsOn.POD_STATUS)
    return [member for member in group.members if member.running or _lies_finished(member.pod)]


def _lies_finished(pod: Pod) -> bool:
    return is_finished(pod) and pod.node is not None and not pod.terminating


def containers_of(pod: Pod, *, init: bool, ephemeral: bool = False) -> Iterator[Containers]:
    if (trouble := pod.trouble) is not None:
        yield from filter(
            None, (trouble.regular, trouble.init if init else None, trouble.ephemeral if ephemeral else None)
        )


def reasons_of(pod: Pod, *, init: bool, ephemeral: bool = False) -> set[str]:
    """Why the pod or its containers wait or have ended."""
    reasons = {state for each in containers_of(pod, init=init, ephemeral=ephemeral) for state in each.states}
    if pod.trouble is not None and pod.trouble.reason is not None:
        reasons.add(pod.trouble.reason)
    if pod.phase == "Pending" and not any(each.states for each in containers_of(pod, init=False)):
        reasons.add(STARTING[pod.spec.init_containers])
    return reasons


def is_in(states: Collection[str], pod: Pod, *, init: bool, ephemeral: bool = False) -> bool:
    """No states means any."""
    return not states or pod.phase in states or not reasons_of(pod, init=init, ephemeral=ephemeral).isdisjoint(states)


def exited_with(codes: Collection[int], pod: Pod, *, init: bool) -> bool:
    """No codes means any, or none."""
    return not codes or any(code in codes for each in containers_of(pod, init=init) for code in each.exit_codes)


def aged_at(pod: Pod, age: float) -> float | None:
    """When the pod is that old. Never, if its age matters and is unknown."""
    if not age:
        return 0.0
    return None if pod.created is None else pod.created.timestamp() + age


def earliest(times: Iterable[float | None], after: float = float("-inf")) -> float | None:
    return min((time for time in times if time is not None and time > after), default=None)


def seniority(member: PodInfo) -> int:
    """Higher for an older pod."""
    return -int(member.pod.created.timestamp()) if member.pod.created else 0


def names(members: list[PodInfo]) -> str:
    return listing(member.pod.name for member in members)
