"""Judges what streamer did to a copy, from the API server's history of it and of its twin.

| Breach         | Means                                                                                          |
|----------------|------------------------------------------------------------------------------------------------|
| `availability` | The workload had fewer Available pods than its twin, beyond what availability.py allows         |
| `last pod`     | Its last Available pod was evicted                                                             |
| `unwanted`     | A released pod ran on after its owner had been deleted, scaled down or rolled out without it   |
| `leaked`       | A pod is still released at the end                                                             |
| `two versions` | Two versions of a Recreate Deployment were Ready together                                      |
| `opt-out`      | A pod that had opted out was evicted, or was deleted as the spare one after a surge            |
| `pause`        | A pod was evicted or released after a pause was acknowledged                                   |
| `settle`       | A move began before its violation, and a node that could take the pod, had both lasted `settle` |
| `accident`     | The same, during an accident that was repaired node by node                                    |
"""

import itertools
import math
from dataclasses import dataclass, field

from tests.rigs.faults.operations.availability import shortfalls
from tests.rigs.faults.operations.history import Timeline


@dataclass
class Terms:
    """What streamer has promised, in seconds. The lists hold (start, end) of what faults did to it."""

    settle: float
    command_lifetime: float = 120  # A move may rest on a decision that is this old.
    jitter: float = 5  # How much sooner or later the same thing may happen in the twin.
    reaction: float = 5  # How long streamer may take to notice a change and act on it.
    blip: float = 1  # A state that is as short as this may pass unseen.
    absences: list = field(default_factory=list)  # No evictor could act.
    blind_spells: list = field(default_factory=list)  # Changes did not reach the processor.
    pauses: list = field(default_factory=list)  # From the acknowledgement to the resume.
    skew: float = 0  # The most by which a role's clock was wrong.


def judge(record, twin, terms) -> list[str]:
    breaches = []
    for workload in record.copy.workloads.values():
        timeline = Timeline(record, workload)
        found = [("availability", *one) for one in shortfalls(timeline, Timeline(twin, workload), terms.jitter)]
        for check in (_evictions, _give_backs, _released_pods, _versions, _pauses, _settling):
            found += check(timeline, terms)
        where = f"{record.copy.prefix}/{workload.name}"
        breaches += [f"{kind}: at {time - record.copy.began:.1f} s, {where} {what}" for kind, time, what in found]
    return breaches


def _evictions(timeline, terms):
    for uid, time in timeline.evicted.items():
        last = timeline.last_running(uid)
        name = last.pods[uid].name
        # No check can cover a change that comes between it and the eviction.
        checked = min([time, *(start for start, end in terms.absences if start <= time <= end)]) - terms.blip
        states = [state for state in timeline.between(checked, time) if state.time <= last.time] or [last]
        if all(state.available == {uid} and _is_wanted(timeline, state, uid) for state in states):
            yield "last pod", time, f"lost {name}, its last Available pod"
        if timeline.workload.opted_out or all(uid in state.pods and state.pods[uid].opted_out for state in states):
            yield "opt-out", time, f"lost {name}, which had opted out"


def _give_backs(timeline, terms):
    """A ReplicaSet that gets a released pod back has one too many, and chooses which to delete."""
    for before, state in itertools.pairwise(timeline.states):
        for uid, pod in before.pods.items():
            lost = pod.opted_out and pod.ready and (uid not in state.pods or state.pods[uid].terminating)
            if lost and uid not in timeline.evicted and not state.nodes[pod.node].out:
                lately = timeline.between(state.time - terms.jitter, state.time)
                surged = any(other.released for one in lately for other in one.pods.values())
                if surged and all(
                    one.owner == state.owner for one in timeline.between(timeline.copy.began, state.time)
                ):
                    yield "opt-out", state.time, f"lost {pod.name}, which had opted out, when a surge ended"


def _is_wanted(timeline, state, uid):
    """A released pod is wanted until its owner has changed its mind and can do without it."""
    if not state.pods[uid].released:
        return state.owner.replicas > 0
    before = next(one for one in reversed(timeline.between(-math.inf, state.time)) if _is_held(one, uid)).owner
    if state.owner.uid != before.uid or (timeline.workload.recreates and state.owner.version != before.version):
        return False
    changed = state.owner.replicas < before.replicas or state.owner.version != before.version
    return not changed or len(state.available - {uid}) < state.owner.replicas


def _is_held(state, uid):
    return uid in state.pods and not state.pods[uid].released


def _released_pods(timeline, terms):
    since, reported = {}, set()
    for state, end in timeline.spans():
        released = [uid for uid, pod in state.pods.items() if pod.released and not pod.terminating]
        since = {uid: since.get(uid, state.time) for uid in released if not _is_wanted(timeline, state, uid)}
        for uid, start in since.items():
            if uid not in reported and end > _deadline(start, terms):
                reported.add(uid)
                yield "unwanted", start, f"no longer wanted {state.pods[uid].name}, which ran on"
    for uid in released:
        yield "leaked", state.time, f"was left without {state.pods[uid].name}, which is still released"


def _deadline(start, terms):
    """When an evictor has had `reaction` seconds on end in which to act."""
    for absent, back in sorted(terms.absences):
        if absent < start + terms.reaction:
            start = max(start, back)
    return start + terms.reaction


def _versions(timeline, terms):
    for state in timeline.states if timeline.workload.recreates else ():
        if len({pod.version for pod in state.pods.values() if pod.ready}) > 1:
            yield "two versions", state.time, "had two versions Ready together"
            return


def _pauses(timeline, terms):
    for uid, time in sorted({*_moves(timeline), *timeline.evicted.items()}):
        if any(start < time < end for start, end in terms.pauses):
            yield "pause", time, f"had {timeline.last_running(uid).pods[uid].name} moved during a pause"


def _settling(timeline, terms):
    for uid, time in _moves(timeline):
        due = _settled(timeline, terms, lambda state, uid=uid: _violates(timeline.workload, state, uid))
        pod = timeline.last_running(uid).pods[uid]
        targets = [
            span
            for name in timeline.states[-1].nodes.keys() - {pod.node}
            for span in _settled(timeline, terms, lambda state, name=name: _takes_pods(timeline.workload, state, name))
        ]
        earliest = time - terms.command_lifetime - terms.skew
        if not any(max(a, c, earliest) <= min(b, d, time) for (a, b), (c, d) in itertools.product(due, targets)):
            kind = "accident" if any(start <= time <= end for start, end in timeline.copy.accidents) else "settle"
            young = "every node that could take it" if any(a <= time <= b for a, b in due) else "its violation"
            yield kind, time, f"had {pod.name} moved while {young} was younger than settle"


def _moves(timeline):
    """The pod and the time of each plain eviction and each release."""
    for before, state in itertools.pairwise(timeline.states):
        for uid, pod in state.pods.items():
            if pod.released and not pod.terminating and _is_held(before, uid):
                yield uid, state.time
    for uid, time in timeline.evicted.items():
        if not any(uid in state.pods and state.pods[uid].released for state in timeline.states):
            yield uid, time


def _settled(timeline, terms, holds):
    """The spans in which something had held for `settle`, for all that streamer could see."""
    spans = []
    for state, end in timeline.spans():
        if holds(state):
            if spans and state.time <= _noticed(spans[-1][1], terms):
                spans[-1][1] = end
            else:
                spans.append([state.time, end])
    wait = terms.settle - terms.blip - terms.skew
    return [(start + wait, _noticed(end, terms)) for start, end in spans if start + wait <= _noticed(end, terms)]


def _noticed(time, terms):
    for start, end in sorted(terms.blind_spells):
        if start <= time + terms.blip:
            time = max(time, end)
    return time + terms.blip


def _violates(workload, state, uid):
    places = {one: pod.node for one, pod in state.pods.items() if pod.node and not pod.terminating}
    if not (node := places.pop(uid, None)):
        return False
    others, domains = list(places.values()), {name: one.domain for name, one in state.nodes.items()}
    siblings = {place for one, place in places.items() if state.pods[one].version == state.pods[uid].version}
    return state.nodes[node].tainted or siblings == {node} or not workload.admits(node, others, domains)


def _takes_pods(workload, state, name):
    node = state.nodes.get(name)
    return node and not node.tainted and not node.out and workload.admits(name, [], {name: node.domain})
