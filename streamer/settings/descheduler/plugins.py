"""The ten plugins: the arguments that each takes, and the rules that do its work."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from msgspec import Meta

from streamer.settings.descheduler.selection import Kind, LabelSelector, Namespaces, OwnerKinds, Selection
from streamer.settings.schema import Count, Percentage
from streamer.settings.values import MAX_DURATION, Section, format_duration

Seconds = Annotated[int, Meta(ge=0, le=MAX_DURATION)]
Arguments = dict[str, Any]

_State = Literal[
    "Pending",
    "Running",
    "Succeeded",
    "Failed",
    "Unknown",
    "NodeAffinity",
    "NodeLost",
    "Shutdown",
    "UnexpectedAdmissionError",
    "PodInitializing",
    "ContainerCreating",
    "ImagePullBackOff",
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImagePull",
    "CreateContainerError",
    "InvalidImageName",
    "OOMKilled",
    "Error",
    "Completed",
    "DeadlineExceeded",
    "Evicted",
    "ContainerCannotRun",
    "StartError",
]


class Context(NamedTuple):
    node_fit: bool | None  # None where the policy is silent: then a plugin that checks the fit itself still does.
    nodes: str  # The policy's nodeSelector.


class Plugin(Section, frozen=True, kw_only=True):
    point: ClassVar[str] = "deschedule"
    differences: ClassVar[tuple[str, ...]] = ()

    def rules(self, context: Context) -> dict[str, Arguments]:
        raise NotImplementedError

    def selection(self) -> Selection:
        raise NotImplementedError


class _Selective(Plugin, frozen=True, kw_only=True):
    namespaces: Namespaces = Namespaces()
    label_selector: LabelSelector = LabelSelector()

    def selection(self) -> Selection:
        return Selection(self.namespaces, labels=self.label_selector.selector)


class RemoveDuplicates(Plugin, frozen=True, kw_only=True):
    point = "balance"
    differences = ("forecast", "counting")

    namespaces: Namespaces = Namespaces()
    exclude_owner_kinds: tuple[Kind, ...] = ()

    def rules(self, context: Context) -> dict[str, Arguments]:
        return {"Duplicates": {}}

    def selection(self) -> Selection:
        return Selection(self.namespaces, OwnerKinds(exclude=self.exclude_owner_kinds))


class RemovePodsViolatingTopologySpreadConstraint(_Selective, frozen=True, kw_only=True):
    point = "balance"
    differences = ("counting", "victims")

    constraints: tuple[Literal["DoNotSchedule", "ScheduleAnyway"], ...] = ()
    topology_balance_node_fit: bool | None = None

    def rules(self, context: Context) -> dict[str, Arguments]:
        rules: dict[str, Arguments] = {}
        if "DoNotSchedule" in self.constraints or not self.constraints:
            fits = (context.node_fit, self.topology_balance_node_fit)
            rules["TopologySpread"] = _given(withoutFit=False in fits and True not in fits)
        if "ScheduleAnyway" in self.constraints:
            rules["SoftTopologySpread"] = {}
        return rules


class RemovePodsViolatingInterPodAntiAffinity(_Selective, frozen=True, kw_only=True):
    differences = ("counting", "victims")

    def rules(self, context: Context) -> dict[str, Arguments]:
        return {"PodAntiAffinity": _given(withoutFit=not context.node_fit)}


class RemovePodsViolatingNodeAffinity(_Selective, frozen=True, kw_only=True):
    differences = ("victims",)

    node_affinity_type: Annotated[
        tuple[
            Literal[
                "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
            ],
            ...,
        ],
        Meta(min_length=1),
    ]

    def rules(self, context: Context) -> dict[str, Arguments]:
        rules: dict[str, Arguments] = {}
        for sort in self.node_affinity_type:
            if sort.startswith("required"):
                rules["NodeAffinity"] = _given(withoutFit=context.node_fit is False)
            else:
                rules["PreferredNodeAffinity"] = {}
        return rules


class RemovePodsViolatingNodeTaints(_Selective, frozen=True, kw_only=True):
    differences = ("taints",)

    include_prefer_no_schedule: bool = False
    excluded_taints: tuple[str, ...] = ()
    included_taints: tuple[str, ...] | None = None

    def rules(self, context: Context) -> dict[str, Arguments]:
        arguments = _given(
            withoutFit=not context.node_fit,
            includePreferNoSchedule=self.include_prefer_no_schedule,
            excludedTaints=list(self.excluded_taints),
        )
        if self.included_taints is not None:  # An empty list matches no taint.
            arguments["includedTaints"] = list(self.included_taints)
        return {"NodeTaints": arguments}


class RemovePodsHavingTooManyRestarts(_Selective, frozen=True, kw_only=True):
    differences = ("states",)

    pod_restart_threshold: Annotated[int, Meta(ge=1)]
    including_init_containers: bool = False
    states: tuple[Literal["Running", "CrashLoopBackOff"], ...] = ()

    def rules(self, context: Context) -> dict[str, Arguments]:
        optional = _given(states=list(self.states), includingInitContainers=self.including_init_containers)
        return {"TooManyRestarts": {"threshold": self.pod_restart_threshold} | optional}


class _Condition(Section, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    min_time_since_last_transition_seconds: Seconds = 0

    def translated(self) -> Arguments:
        seconds = self.min_time_since_last_transition_seconds
        return _given(
            type=self.type, status=self.status, reason=self.reason, minAge=seconds and format_duration(seconds)
        )


class PodLifeTime(_Selective, frozen=True, kw_only=True):
    differences = ("states",)

    owner_kinds: OwnerKinds = OwnerKinds()
    max_pod_life_time_seconds: Seconds | None = None
    states: tuple[_State, ...] = ()
    conditions: tuple[_Condition, ...] = ()
    exit_codes: tuple[int, ...] = ()
    including_init_containers: bool = False
    including_ephemeral_containers: bool = False

    def __post_init__(self) -> None:
        if self.max_pod_life_time_seconds is None and not (self.states or self.conditions or self.exit_codes):
            raise ValueError("needs maxPodLifeTimeSeconds, states, conditions or exitCodes")

    def rules(self, context: Context) -> dict[str, Arguments]:
        optional = _given(
            states=list(self.states),
            conditions=[condition.translated() for condition in self.conditions],
            exitCodes=list(self.exit_codes),
            includingInitContainers=self.including_init_containers,
            includingEphemeralContainers=self.including_ephemeral_containers,
        )
        return {"PodLifetime": {"maxAge": format_duration(self.max_pod_life_time_seconds or 0)} | optional}

    def selection(self) -> Selection:
        return super().selection()._replace(kinds=self.owner_kinds)


class RemoveFailedPods(_Selective, frozen=True, kw_only=True):
    exclude_owner_kinds: tuple[Kind, ...] = ()
    min_pod_lifetime_seconds: Seconds = 3600
    reasons: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    including_init_containers: bool = False

    def rules(self, context: Context) -> dict[str, Arguments]:
        optional = _given(
            reasons=list(self.reasons),
            exitCodes=list(self.exit_codes),
            includingInitContainers=self.including_init_containers,
        )
        return {"FailedPods": {"minAge": format_duration(self.min_pod_lifetime_seconds)} | optional}

    def selection(self) -> Selection:
        return super().selection()._replace(kinds=OwnerKinds(exclude=self.exclude_owner_kinds))


class _Utilization(Plugin, frozen=True, kw_only=True):
    point = "balance"

    thresholds: dict[str, Percentage]
    number_of_nodes: Count = 0
    evictable_namespaces: Namespaces = Namespaces()

    def __post_init__(self) -> None:
        if not self.thresholds:
            raise ValueError("thresholds names no resource")
        if self.evictable_namespaces.include:
            raise ValueError("evictableNamespaces takes only exclude")

    def selection(self) -> Selection:
        return Selection(self.evictable_namespaces)

    def _shared(self, context: Context) -> Arguments:
        return _given(thresholds=_tidy(self.thresholds), numberOfNodes=self.number_of_nodes, nodes=context.nodes)


class _EvictionLimits(Section, frozen=True, kw_only=True):
    node: Count | None = None


class LowNodeUtilization(_Utilization, frozen=True, kw_only=True):
    differences = ("forecast", "utilization")

    target_thresholds: dict[str, Percentage]
    use_deviation_thresholds: bool = False
    eviction_limits: _EvictionLimits = _EvictionLimits()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thresholds.keys() != self.target_thresholds.keys():
            raise ValueError("thresholds and targetThresholds must name the same resources")
        if not self.use_deviation_thresholds and any(
            self.target_thresholds[name] < low for name, low in self.thresholds.items()
        ):
            raise ValueError("each of thresholds must be at most that of targetThresholds")

    def rules(self, context: Context) -> dict[str, Arguments]:
        own = _given(
            targetThresholds=_tidy(self.target_thresholds), useDeviationThresholds=self.use_deviation_thresholds
        )
        return {"LowNodeUtilization": self._shared(context) | own}


class HighNodeUtilization(_Utilization, frozen=True, kw_only=True):
    differences = ("forecast", "utilization", "packing")

    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()

    def rules(self, context: Context) -> dict[str, Arguments]:
        return {
            "HighNodeUtilization": self._shared(context) | _given(onlyThresholdingResources=bool(self.eviction_modes))
        }


PLUGINS: dict[str, type[Plugin]] = {
    plugin.__name__: plugin
    for plugin in (
        RemoveDuplicates,
        RemovePodsViolatingTopologySpreadConstraint,
        RemovePodsViolatingInterPodAntiAffinity,
        RemovePodsViolatingNodeAffinity,
        RemovePodsViolatingNodeTaints,
        RemovePodsHavingTooManyRestarts,
        PodLifeTime,
        RemoveFailedPods,
        LowNodeUtilization,
        HighNodeUtilization,
    )
}


def _given(**arguments: Any) -> Arguments:
    return {name: value for name, value in arguments.items() if value}


def _tidy(percentages: dict[str, float]) -> dict[str, float]:
    return {name: int(value) if value.is_integer() else value for name, value in percentages.items()}
