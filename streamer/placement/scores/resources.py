"""Scores nodes by how full they would be, and by how evenly their cpu and memory would be used."""

from streamer.index.entries import NodeInfo, PodGroup

WEIGHT = 1
_SCORED = ("cpu", "memory")


def allocation(group: PodGroup, hosts: list[NodeInfo], *, pack: bool) -> list[int]:
    """Scores as LeastAllocated does, or as MostAllocated if the scheduler packs."""
    requests, assumed = dict(group.spec.requests), dict(group.spec.assumed)
    asked = [(name, requests.get(name, 0) + assumed.get(name, 0)) for name in _SCORED]
    scores = []
    for host in hosts:
        total = resources = 0
        for name, amount in asked:
            if room := host.node.allocatable.get(name):
                taken = min(room, host.used.get(name, 0) + host.assumed.get(name, 0) + amount)
                total += 100 * (taken if pack else room - taken) // room
                resources += 1
        scores.append(total // (resources or 1))
    return scores


def balance(group: PodGroup, hosts: list[NodeInfo], *, by_change: bool = False) -> list[int] | None:
    """Scores how even a node is with the pod (up to Kubernetes 1.35), or how much the pod improves that (1.36 on)."""
    requests = dict(group.spec.requests)
    cpu, memory = (requests.get(name, 0) for name in _SCORED)
    if not cpu and not memory:
        return None
    if by_change:
        return [50 + (50 + _evenness(host, cpu, memory) - _evenness(host, 0, 0)) // 2 for host in hosts]
    return [_evenness(host, cpu, memory) for host in hosts]


def _evenness(host: NodeInfo, cpu: int, memory: int) -> int:
    room, used, deviation = host.node.allocatable, host.used, 0.0
    if room.get("cpu") and room.get("memory"):
        cpu_share = min(1, (used.get("cpu", 0) + cpu) / room["cpu"])
        deviation = abs(cpu_share - min(1, (used.get("memory", 0) + memory) / room["memory"])) / 2
    return int(100 * (1 - deviation))
