"""Turns the API server's history of one copy into the states that each workload went through."""

import bisect
import math
from datetime import datetime
from typing import NamedTuple

from tests.rigs.faults.operations.workloads import ACCIDENT, COPY, OPT_OUT, VERSION

KINDS = ("Pod", "Node", "Deployment", "StatefulSet")


class Record(NamedTuple):
    """What happened to one copy. `changes` and `evicted` may cover others too."""

    copy: object
    changes: list
    evicted: dict


class Pod(NamedTuple):
    name: str
    node: str | None
    version: str
    ready: bool
    available_from: float
    terminating: bool
    released: bool
    opted_out: bool


class Node(NamedTuple):
    domain: str | None  # The workload's own label.
    tainted: bool
    out: bool  # Cordoned or not Ready.


class Owner(NamedTuple):
    uid: str | None = None
    replicas: int = 0
    version: str | None = None


class State(NamedTuple):
    """A workload from `time` until the next state."""

    time: float
    owner: Owner
    pods: dict  # By UID.
    nodes: dict  # By name.

    @property
    def available(self) -> set[str]:
        return {uid for uid, pod in self.pods.items() if pod.available_from <= self.time}


class Timeline:
    """The states of one workload, in order. A pod that becomes Available begins a state too."""

    def __init__(self, record, workload):
        self.workload, self.copy = workload, record.copy
        self.states = [State(-math.inf, Owner(), {}, {})]
        self._min_ready = self.copy.timings.min_ready * workload.warms_up
        for change in sorted(filter(self._is_own, record.changes), key=lambda change: change.version):
            self._pass_time(change.time)
            last = self.states[-1]
            if (state := self._apply(last, change)) != last:
                # Each kind has its own watch, so a later version may have been seen first.
                self.states.append(state._replace(time=max(change.time, last.time)))
        self._pass_time(math.inf)
        self.times = [state.time for state in self.states]
        uids = {uid for state in self.states for uid in state.pods}
        self.evicted = {uid: time for uid, time in record.evicted.items() if uid in uids}

    def between(self, start, end) -> list[State]:
        return self.states[bisect.bisect(self.times, start) - 1 : bisect.bisect(self.times, end)]

    def spans(self):
        """Each state, with the time at which it ended."""
        return zip(self.states, [*self.times[1:], math.inf], strict=True)

    def last_running(self, uid) -> State:
        """The state just before the pod began to terminate."""
        return next(one for one in reversed(self.states) if uid in one.pods and not one.pods[uid].terminating)

    def _is_own(self, change):
        kind, metadata = change.item["kind"], change.item["metadata"]
        if kind == "Node":
            return metadata["labels"].get(COPY) == self.copy.prefix
        name = metadata.get("labels", {}).get("app") if kind == "Pod" else metadata["name"]
        return kind in KINDS and (metadata.get("namespace"), name) == (self.copy.prefix, self.workload.name)

    def _pass_time(self, until):
        last = self.states[-1]
        for time in sorted({pod.available_from for pod in last.pods.values()}):
            if last.time < time < until:
                self.states.append(last._replace(time=time))

    def _apply(self, state, change):
        item, metadata, spec = change.item, change.item["metadata"], change.item["spec"]
        if item["kind"] == "Node":
            tainted = any(taint["key"] == ACCIDENT for taint in spec.get("taints") or ())
            out = bool(spec.get("unschedulable")) or not _ready_condition(item)
            node = Node(metadata["labels"].get(self.workload.key), tainted, out)
            return state._replace(nodes=state.nodes | {metadata["name"]: node})
        if item["kind"] != "Pod":
            owner = Owner(metadata["uid"], spec["replicas"], spec["template"]["metadata"]["annotations"][VERSION])
            return state._replace(owner=Owner() if change.deleted else owner)
        if change.deleted:
            return state._replace(pods={uid: pod for uid, pod in state.pods.items() if uid != metadata["uid"]})
        return state._replace(pods=state.pods | {metadata["uid"]: self._pod(item)})

    def _pod(self, item):
        metadata, terminating = item["metadata"], "deletionTimestamp" in item["metadata"]
        ready = None if terminating else _ready_condition(item)
        since = datetime.fromisoformat(ready["lastTransitionTime"]).timestamp() if ready else math.inf
        return Pod(
            name=metadata["name"],
            node=item["spec"].get("nodeName"),
            version=metadata["annotations"][VERSION],
            ready=bool(ready),
            available_from=since + self._min_ready,
            terminating=terminating,
            released=is_released(item),
            opted_out=OPT_OUT in metadata["annotations"],
        )


def is_released(pod) -> bool:
    """Whether the pod is out of its workload's control, however that was done."""
    owners = pod["metadata"].get("ownerReferences") or ()
    return not any(owner.get("controller") and owner["kind"] in ("ReplicaSet", "StatefulSet") for owner in owners)


def _ready_condition(item):
    conditions = item["status"].get("conditions", ())
    return next((one for one in conditions if one["type"] == "Ready" and one["status"] == "True"), None)
