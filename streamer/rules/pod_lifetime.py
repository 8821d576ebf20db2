from collections.abc import Iterator

from streamer.index.cluster import Cluster
from streamer.index.entries import PodInfo
from streamer.model.pod import Pod
from streamer.rules.pod_states import TimedRule, aged_at, earliest, exited_with, is_in, names, seniority
from streamer.rules.rule import Description, Finding, Remedy
from streamer.settings.schema import RuleSettings
from streamer.settings.values import Duration, Section, format_duration


class ConditionFilter(Section, frozen=True, kw_only=True):
    type: str | None = None
    status: str | None = None
    reason: str | None = None
    min_age: Duration = Duration(0)  # Since its last transition.


class PodLifetimeSettings(RuleSettings, frozen=True, kw_only=True):
    max_age: Duration = Duration(7 * 86400)
    states: tuple[str, ...] = ()
    conditions: tuple[ConditionFilter, ...] = ()
    exit_codes: tuple[int, ...] = ()
    including_init_containers: bool = False
    including_ephemeral_containers: bool = False


class PodLifetime(TimedRule[PodLifetimeSettings]):
    """The pod is older than it may be, and matches an entry of each list that is given."""

    name = "PodLifetime"
    remedy = Remedy.RESTART
    Arguments = PodLifetimeSettings

    def due_at(self, pod: Pod, arguments: PodLifetimeSettings) -> float | None:
        init = arguments.including_init_containers
        if not is_in(arguments.states, pod, init=init, ephemeral=arguments.including_ephemeral_containers):
            return None
        if not exited_with(arguments.exit_codes, pod, init=init):
            return None
        old = aged_at(pod, arguments.max_age)
        met = earliest(_conditions_met_at(pod, arguments.conditions)) if arguments.conditions else 0.0
        return None if old is None or met is None else max(old, met)

    def describe(self, cluster: Cluster, finding: Finding, arguments: PodLifetimeSettings) -> Description:
        facts = {
            f"older than {format_duration(arguments.max_age)}": arguments.max_age,
            f"in the state {' or '.join(arguments.states)}": arguments.states,
            f"ended with exit code {' or '.join(map(str, arguments.exit_codes))}": arguments.exit_codes,
            "in one of the listed conditions": arguments.conditions,
        }
        why = " and ".join(fact for fact, asked in facts.items() if asked) or "no lifetime is allowed"
        return Description(f"The lifetime of {names(finding.members)} is over: {why}.")

    def priority(self, member: PodInfo) -> int:
        return seniority(member)


def _conditions_met_at(pod: Pod, filters: tuple[ConditionFilter, ...]) -> Iterator[float]:
    for condition in pod.trouble.conditions if pod.trouble else ():
        for wanted in filters:
            if (
                wanted.type in (None, condition.type)
                and wanted.reason in (None, condition.reason)
                and (wanted.status or condition.status).lower() == condition.status.lower()
            ):
                if not wanted.min_age:
                    yield 0.0
                elif condition.since is not None:
                    yield condition.since.timestamp() + wanted.min_age
