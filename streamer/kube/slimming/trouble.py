"""Summarises what a pod's status says is wrong with it, in a form that does not change while the fault lasts.

The kubelet rewrites the status at each step of a start, of an image pull's retries and of a crash loop. None of those
steps shows here, so a pod that keeps crashing costs one record for each restart.
"""

from datetime import datetime

from msgspec import field

from streamer.kube.slimming.decoding import Shape, lenient_decoder
from streamer.kube.slimming.metadata import StatusCondition, in_utc
from streamer.model.pod import CRASH_LOOP, FINISHED_PHASES, PULL_FAILURES, STARTING, Condition, Containers, Trouble

_RESTARTS_OF_A_LOOP = 2  # The kubelet makes the first restart without backing off.


class _StateDetails(Shape):
    reason: str = ""
    exit_code: int = 0
    started_at: datetime | None = None


class _State(Shape):
    waiting: _StateDetails | None = None
    running: _StateDetails | None = None
    terminated: _StateDetails | None = None


class _Container(Shape):
    ready: bool = False
    restart_count: int = 0
    state: _State = field(default_factory=_State)
    last_state: _State = field(default_factory=_State)


class _Condition(StatusCondition):
    last_transition_time: datetime | None = None


class _Status(Shape):
    reason: str = ""
    conditions: tuple[_Condition, ...] = ()
    container_statuses: tuple[_Container, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()
    ephemeral_container_statuses: tuple[_Container, ...] = ()


class _Pod(Shape):
    status: _Status = field(default_factory=_Status)


_decode = lenient_decoder(_Pod)


def trouble_of(raw: bytes, phase: str) -> Trouble | None:
    """Decodes the pod a second time, which spares healthy pods the cost of these fields."""
    status, finished = _decode(raw).status, phase in FINISHED_PHASES
    conditions = sorted(
        (
            Condition(each.type, each.status.capitalize(), each.reason, _utc(each.last_transition_time))
            for each in status.conditions
            if finished or (phase != "Pending" and _means_not_ready(each))
        ),
        key=lambda condition: condition.type,
    )
    unready_since = next((condition.since for condition in conditions if condition.type == "Ready"), None)
    trouble = Trouble(
        reason=status.reason or None,
        regular=_summary(status.container_statuses, finished, unready_since),
        init=_summary(status.init_container_statuses, finished, unready_since, meant_to_end=True),
        ephemeral=_summary(status.ephemeral_container_statuses, finished, unready_since),
        conditions=tuple(conditions),
    )
    return None if trouble == Trouble() else trouble


def _means_not_ready(condition: _Condition) -> bool:
    return condition.type in ("Ready", "ContainersReady") and condition.status.lower() != "true"


def _summary(
    containers: tuple[_Container, ...], finished: bool, unready_since: datetime | None, meant_to_end: bool = False
) -> Containers | None:
    states, exit_codes = set(), set()
    for container in containers:
        waiting, ended = container.state.waiting, container.state.terminated
        if meant_to_end and ended is not None and ended.exit_code == 0:
            continue
        if not finished and _is_looping(container, unready_since):
            states.add(CRASH_LOOP)
            ended = ended or container.last_state.terminated
        elif waiting is not None and waiting.reason not in STARTING:
            states.update(PULL_FAILURES if waiting.reason in PULL_FAILURES else [waiting.reason])
        if ended is not None:
            states.add(ended.reason)
            exit_codes.add(ended.exit_code)
    restarts = sum(container.restart_count for container in containers)
    summary = Containers(restarts, tuple(sorted(states - {""})), tuple(sorted(exit_codes)))
    return None if summary == Containers() else summary


def _is_looping(container: _Container, unready_since: datetime | None) -> bool:
    """Whether the container is at any step of a crash loop: backing off, running but never ready, or ended again."""
    state = container.state
    if state.waiting is not None:
        return state.waiting.reason == CRASH_LOOP
    if container.restart_count < _RESTARTS_OF_A_LOOP or container.last_state.terminated is None:
        return False
    if state.running is None:
        return state.terminated is not None
    started = _utc(state.running.started_at)
    return not container.ready and (unready_since is None or started is None or unready_since <= started)


def _utc(time: datetime | None) -> datetime | None:
    return None if time is None else in_utc(time)
