"""Filters out the nodes that have no room for the pod's requests. Limits and real usage play no part."""

from collections import Counter
from collections.abc import Callable

from streamer.index.entries import NodeInfo
from streamer.model.pod import Pod, Resources


def check(pod: Pod, *, certain: bool) -> Callable[[NodeInfo], bool]:
    requests = pod.spec.requests

    def fits(host: NodeInfo) -> bool:
        allocatable, used = host.node.allocatable, host.used
        for name, amount in requests:
            if amount > allocatable.get(name, 0) - used.get(name, 0):
                return False
        if len(host.members) >= allocatable.get("pods", 0):
            return False
        return not (certain and host.disputes) or _fits_despite_disputes(requests, host)

    return fits


def _fits_despite_disputes(requests: Resources, host: NodeInfo) -> bool:
    """Releases count a pod that is being resized differently."""
    used = Counter(host.used)
    for member in host.members:
        used.update(dict(member.pod.disputed))
    return all(amount <= host.node.allocatable.get(name, 0) - used[name] for name, amount in requests)
