"""A cluster's status record."""

from collections import Counter

from streamer.engine.deciding.decider import Decider
from streamer.engine.deciding.freshness import Freshness
from streamer.engine.following.attempts import State
from streamer.index.cluster import Cluster
from streamer.model.records import Status, moment

_RECENT = 3600


def status_of(name: str, owner: str, cluster: Cluster, decider: Decider, freshness: Freshness, now: float) -> Status:
    heartbeat, breaker, history = freshness.heartbeat, decider.breaker, decider.history
    blocked = Counter(violation.blocked for violation in decider.bulletin.open.values() if violation.blocked)
    pause = decider.brakes.pause(decider.policies.fleet.policy, now)
    stale = freshness.staleness(now)
    # The evictor goes by its own clock, for which the informer's, in the same cluster, is the better guide.
    slower_clock = now if stale or heartbeat is None else min(now, heartbeat.time.timestamp())
    return Status(
        cluster=name,
        owner=owner,
        time=moment(now),
        stale=stale,
        heartbeat=heartbeat.time if heartbeat else None,
        nodes=len(cluster.nodes),
        pods=cluster.pod_count,
        open_violations=len(decider.bulletin.open),
        blocked=dict(sorted(blocked.items())),
        recent_evictions=sum(
            attempt.evicted or (attempt.result is None and attempt.state is State.MADE)
            for attempt in history.since(now - _RECENT)
        ),
        moves_under_way=len(history.open),
        outstanding_commands=history.outstanding(slower_clock),
        evictor=heartbeat.evictor if heartbeat else None,
        paused=pause.detail if pause else None,
        pauses=[pause.id for pause in decider.brakes.pauses],
        degraded=breaker.cause,
        degraded_until=None if breaker.until is None else moment(breaker.until),
        lost_nodes=breaker.lost_nodes(),
        held_namespaces=dict(decider.moves.held_namespaces),
    )
