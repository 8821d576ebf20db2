"""Compares a workload's Available pods with its twin's, at every moment.

The workload must have as many as the twin has, up to the number that its owner wants, with these allowances:

- A plain move may take one pod, from the eviction until the workload is whole again. A surge may take none.
- Timing: the twin counts with the fewest that it had within `jitter` of the moment. A rollout may also run later than
  the twin's, so while it lasts the workload may be as short as its strategy allows.
- Placement: a lost or drained node holds different pods in the two copies. Each pod that was on such a node counts as
  Available until the workload is whole again. One such pod can hold up all the others of a StatefulSet or a Recreate
  Deployment, so those are not compared meanwhile.
"""

import bisect
import math


def shortfalls(timeline, twin, jitter):
    """Yields the first moment at which the workload was worse off, if there is one."""
    credits = list(_credits(timeline))
    moments = {*timeline.times, *(time + jitter + 0.001 for time in twin.times)}
    for time in sorted(moment for moment in moments if moment >= timeline.copy.began):
        index = bisect.bisect(timeline.times, time) - 1
        state = timeline.states[index]
        has = len(state.available)
        if has + credits[index] < (owed := _owed(timeline.workload, state)):
            twin_has = min(len(one.available) for one in twin.between(time - jitter, time + jitter))
            if has + credits[index] < min(owed, twin_has):
                yield time, f"had {has} Available, with an allowance of {credits[index]}, and its twin had {twin_has}"
                return


def _owed(workload, state):
    wanted = state.owner.replicas
    if workload.recreates or all(pod.version == state.owner.version for pod in state.pods.values()):
        return wanted
    return wanted - (1 if workload.kind == "StatefulSet" else wanted // 4)


def _credits(timeline):
    """For each state, how many pods may be missing."""
    workload, moving, unlucky = timeline.workload, False, set()
    holds_up_all = workload.recreates or workload.kind == "StatefulSet"
    plain = {uid for uid in timeline.evicted if not timeline.last_running(uid).pods[uid].released}
    for state, end in timeline.spans():
        available = state.available
        if len(available) >= state.owner.replicas:
            moving, unlucky = False, set()
        gone = {uid for uid in plain if timeline.last_running(uid).time <= state.time and _has_left(state, uid)}
        moving, plain = moving or bool(gone), plain - gone
        silent = {node for node, since, until in timeline.copy.outages if since < end and state.time <= until}
        out = silent | {name for name, node in state.nodes.items() if node.out}
        unlucky |= {uid for uid, pod in state.pods.items() if pod.node in out}
        missing = len(unlucky - available)
        yield math.inf if missing and holds_up_all else moving + missing


def _has_left(state, uid):
    return uid not in state.pods or state.pods[uid].terminating
