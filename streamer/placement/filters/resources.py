"""Room for a pod's requests. Limits and real usage play no part."""

from collections.abc import Callable

from streamer.index.nodes import Host
from streamer.model.pod import Pod


def check(pod: Pod) -> Callable[[Host], bool]:
    requests = pod.spec.requests

    def fits(host: Host) -> bool:
        allocatable, used = host.node.allocatable, host.used
        for name, amount in requests:
            if amount > allocatable.get(name, 0) - used.get(name, 0):
                return False
        return len(host.members) < allocatable.get("pods", 0)

    return fits
