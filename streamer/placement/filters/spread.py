"""Filters nodes by DoNotSchedule topology spread constraints."""

from streamer.index.cluster import Cluster
from streamer.index.counters import SpreadCounter
from streamer.index.dependencies import Evaluation
from streamer.index.entries import NodeInfo, PodGroup, PodInfo
from streamer.model.labels import matches
from streamer.model.pod import Spread


def passing(cluster: Cluster, group: PodGroup, spreads: tuple[tuple[Spread, SpreadCounter[PodGroup]], ...]) -> int:
    nodes = cluster.nodes.all
    for spread, counter in spreads:
        crowded = cluster.nodes.in_domains(spread.key, crowded_domains(group, spread, counter))
        nodes &= cluster.nodes.labelled(spread.key) & ~crowded
    return nodes


def crowded_domains(group: PodGroup, spread: Spread, counter: SpreadCounter[PodGroup]) -> list[str]:
    """Returns the domains where count + self - minimum > maxSkew. The minimum is taken before the pod is placed."""
    most = counter.lowest(spread.min_domains) + spread.max_skew - matches(spread.selector, group.labels)
    return [value for value, count in counter.live.items() if count > most]


def crowded_by_nominees(group: PodGroup, host: NodeInfo, nominees: int) -> bool:
    """Mirrors a quirk: an empty selector counts no placed pod, but every pod of the namespace that is nominated."""
    for spread, counter in group.spreads:
        if spread.selector == () and host.within(counter.domains.eligible):
            lowest = nominees if counter.domains.size == 1 == (spread.min_domains or 1) else 0
            if nominees + 1 - lowest > spread.max_skew:
                return True
    return False


def refused_in_place(
    group: PodGroup, spread: Spread, counter: SpreadCounter[PodGroup], evaluation: Evaluation
) -> list[PodInfo]:
    """Returns the running pods that would be refused where they are.

    A counted pod leaves its domain one lower and adds itself back. That could lower the minimum only if its domain
    is the emptiest, where the skew is at most 1; so the counts can be read as they stand.
    """
    domains, highest = counter.domains, counter.highest()
    most = counter.lowest(spread.min_domains) + spread.max_skew
    if highest > spread.max_skew:
        evaluation.depend_on(domains)  # A domain that comes or goes moves the minimum.
    if highest <= most and not group.misplaced and not group.eligible.nodes.to_stay & ~domains.eligible:
        return []
    evaluation.depend_on(domains)
    itself = matches(spread.selector, group.labels)
    running, refused = group.running(), set()
    for host in {member.host for member in running}:
        value = host.labels.get(spread.key)
        uncounted = itself and not host.within(domains.eligible)
        if value is None or counter.live.get(value, 0) + uncounted > most:
            refused.add(host)
    return [member for member in running if member.host in refused]


def without_surplus(members: list[PodInfo], spread: Spread, counter: SpreadCounter[PodGroup]) -> list[PodInfo]:
    """Returns the pods whose domain need give up none. Of zones with 6, 3 and 0 pods, only the first has to."""
    size, skew = counter.domains.size, spread.max_skew
    if size < (spread.min_domains or 1):
        return []
    histogram = counter.histogram | {0: size - len(counter.live)}
    ways = []  # For each minimum that could be reached: the moves it takes, and the count above which they start.
    for floor in range(max(0, -(-counter.total // size) - skew), counter.total // size + 1):
        lacking = sum(domains * (floor - count) for count, domains in histogram.items() if count < floor)
        excess = sum(domains * (count - floor - skew) for count, domains in histogram.items() if count > floor + skew)
        ways.append((max(lacking, excess), floor if lacking > excess else floor + skew))
    _, level = min(ways, default=(0, 0))
    most = counter.lowest(None) + skew
    lean = {value for value, count in counter.live.items() if most < count <= level}
    return [member for member in members if member.host.labels.get(spread.key) in lean] if lean else []
