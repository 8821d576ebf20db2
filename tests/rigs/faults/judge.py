"""Judges evictions from the API server's own account. Nothing here comes from the product."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.rigs.faults.workloads import WORKLOADS, domains_of
from tests.support.stack.manifests import is_ready

DAY = 86400


class Change(NamedTuple):
    version: int
    time: float
    item: dict  # a Pod or a Node
    deleted: bool = False


class Leeway(NamedTuple):
    """Between `start` and `end`, a fault made the product's times wrong by this much."""

    start: float
    end: float
    seconds: float


@dataclass
class Terms:
    """What the product has promised."""

    limits: dict  # as in the settings, with the window in seconds
    command_lifetime: float
    silences: list[Leeway] = field(default_factory=list)
    skews: list[Leeway] = field(default_factory=list)
    pauses: list[tuple[float, float]] = field(default_factory=list)  # from the acknowledgement to the resume


@dataclass
class _Workload:
    pods: dict = field(default_factory=dict)  # by UID
    violators: set = field(default_factory=set)
    cured_by_others: dict = field(default_factory=dict)  # by UID: when
    losses: list = field(default_factory=list)  # when others deleted a pod
    last_evicted: str | None = None
    awaits_replacement: bool = False


class Judgement:
    """`evicted` is the time of each eviction that the API server carried out, by the pod's UID."""

    def __init__(self, changes, evicted, terms):
        self.breaches = []
        self.overtaken = 0  # Needed when it could have been ordered, but somebody else's change then cured the pod.
        self.caps_reached = 0
        self._evicted, self._terms = evicted, terms
        self._nodes, self._workloads, self._made = {}, defaultdict(_Workload), {}
        for change in sorted(changes, key=lambda change: change.version):
            (self._see_node if change.item["kind"] == "Node" else self._see_pod)(change)
        self.breaches += [f"needless: {uid} is no pod of a workload" for uid in evicted.keys() - self._made.keys()]
        self._check_caps(sorted(self._made.values(), key=lambda made: made["time"]))

    def _see_node(self, change):
        self._nodes[change.item["metadata"]["name"]] = change.item
        for name in self._workloads:
            self._recount(name, change.time, by_others=True)

    def _see_pod(self, change):
        pod, uid, name = change.item, change.item["metadata"]["uid"], change.item["metadata"]["labels"]["app"]
        if name not in WORKLOADS:
            return
        state, by_others = self._workloads[name], True
        was = state.pods.get(uid)
        if was and not _is_leaving(was) and (change.deleted or _is_leaving(pod)):
            if uid in self._evicted:
                self._check_eviction(name, was)
                state.last_evicted, state.awaits_replacement, by_others = uid, True, False
            else:
                state.losses.append(change.time)
        elif pod["spec"].get("nodeName") and not (was and was["spec"].get("nodeName")):
            by_others, state.awaits_replacement = not state.awaits_replacement, False
        state.pods[uid] = pod
        if change.deleted:
            del state.pods[uid]
        self._recount(name, change.time, by_others)

    def _recount(self, name, time, by_others):
        state, workload = self._workloads[name], WORKLOADS[name]
        places = {uid: pod["spec"].get("nodeName") for uid, pod in state.pods.items() if not _is_leaving(pod)}
        running = {uid: node for uid, node in places.items() if node}
        violators = workload.violators(running, domains_of(workload, self._nodes.values()))
        for uid in state.violators - violators:
            state.cured_by_others[uid] = time if by_others else -math.inf
        state.violators = violators

    def _check_eviction(self, name, pod):
        state, workload, terms, uid = self._workloads[name], WORKLOADS[name], self._terms, pod["metadata"]["uid"]
        time = self._evicted[uid]
        what = f"{workload.namespace}/{pod['metadata']['name']} was evicted at {time:.2f}"
        self._made[uid] = {
            "time": time,
            "what": what,
            "perNode": pod["spec"].get("nodeName"),
            "perNamespace": workload.namespace,
            "perCluster": "",
            "perWorkloadDaily": name,
        }
        # Nobody can act on a change that comes after the heartbeat on which a command rests.
        unknowable = time - terms.command_lifetime - _leeway(terms.silences + terms.skews, time, time)
        if workload.opted_out:
            self.breaches.append(f"needless: {what}, though it opted out")
        elif uid not in state.violators and state.cured_by_others.get(uid, -math.inf) >= unknowable:
            self.overtaken += 1
        elif uid not in state.violators:
            self.breaches.append(f"needless: {what}, and broke no rule")
        if workload.max_unavailable is not None:
            ready = sum(is_ready(other) for other in state.pods.values() if other is not pod)
            just_lost = sum(loss >= unknowable for loss in state.losses)
            if workload.max_unavailable == 0 or ready + just_lost < workload.replicas - workload.max_unavailable:
                self.breaches.append(f"budget: {what}, leaving {ready} ready")
        if state.last_evicted in state.pods or state.awaits_replacement:
            self.breaches.append(f"cap: {what}, before its workload's last move had ended")
        if any(start < time < end for start, end in terms.pauses):
            self.breaches.append(f"pause: {what}, after a pause was acknowledged")

    def _check_caps(self, made):
        limits = self._terms.limits
        for cap in ("perNode", "perNamespace", "perCluster", "perWorkloadDaily"):
            window, times = DAY if cap == "perWorkloadDaily" else limits["window"], defaultdict(list)
            for one in made:
                earlier, now = times[one[cap]], one["time"]
                start = now - window + _leeway(self._terms.skews, now - window, now)
                count = 1 + sum(time > start for time in earlier[-limits[cap] :])
                self.caps_reached += count == limits[cap]
                if count > limits[cap]:
                    span = now - earlier[-limits[cap]]
                    self.breaches.append(f"cap: {one['what']}, making {count} in {span:.2f} s against {cap}")
                earlier.append(now)


def _is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def _leeway(periods, start, end):
    return sum(period.seconds for period in periods if period.start <= end and start <= period.end)
