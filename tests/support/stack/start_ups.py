"""The annotations that tell a played kubelet how a pod starts."""

import math
from typing import NamedTuple

NEVER_READY = "stack.test/never-ready"
READY_AFTER = "stack.test/ready-after"  # The seconds for which the pod runs before it is Ready.
FAILS_AFTER = "stack.test/fails-after"  # The seconds for which it is Ready before it fails for good.
# Names a ConfigMap whose annotations count as the pod's own. It is read once, as the pod starts, so a change breaks new
# pods and spares running ones, with no rollout.
CONFIG = "stack.test/config"


class StartUp(NamedTuple):
    """Infinity means never."""

    ready_after: float
    fails_after: float


def start_up(pod, cluster) -> StartUp:
    annotations = pod["metadata"].get("annotations", {})
    if CONFIG in annotations and (
        config := cluster.get("ConfigMap", annotations[CONFIG], pod["metadata"]["namespace"])
    ):
        annotations = config["metadata"].get("annotations", {}) | annotations
    ready_after = math.inf if NEVER_READY in annotations else float(annotations.get(READY_AFTER, 0))
    return StartUp(ready_after, float(annotations.get(FAILS_AFTER, math.inf)))
