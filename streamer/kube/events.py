"""Records the Kubernetes Events that tell a workload's owners why their pod was evicted."""

import asyncio
from datetime import UTC, datetime

import structlog

from streamer.kube.api import Api, Call, KubeError
from streamer.kube.pods import LivePod
from streamer.kube.workloads import read_workload
from streamer.model.text import printable

MAX_MESSAGE_LENGTH = 1000
TIMEOUT = 3

logger = structlog.get_logger()


async def record_eviction(api: Api, pod: LivePod, why: str, now: float) -> None:
    """Creates one Event on the pod and one on its workload. A failure is only logged."""
    message = printable(f"Evicted pod {pod.metadata.name} from node {pod.node}: {why}")[:MAX_MESSAGE_LENGTH]
    itself = {"apiVersion": "v1", "kind": "Pod", "name": pod.metadata.name, "uid": pod.metadata.uid}
    try:
        async with asyncio.timeout(TIMEOUT):
            await _post(api, pod.metadata.namespace, itself, message, now)
            if workload := await _workload(api, pod):
                await _post(api, pod.metadata.namespace, workload, message, now)
    except (KubeError, TimeoutError) as error:
        logger.warning("cannot record an Event", pod=pod.full_name, cause=str(error) or f"no answer in {TIMEOUT} s")


async def _workload(api: Api, pod: LivePod) -> dict[str, str] | None:
    """Returns a reference to the pod's workload. Without the UID, `kubectl describe` would not show the Event."""
    owner = pod.owner
    if owner is None or owner.kind == "Node":
        return None
    if owner.kind == "ReplicaSet":
        replica_set = await read_workload(api, owner.kind, pod.metadata.namespace, owner.name)
        owner = (replica_set and replica_set.metadata.controller) or owner
    return {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}


async def _post(api: Api, namespace: str, subject: dict[str, str], message: str, now: float) -> None:
    time = datetime.fromtimestamp(int(now), UTC)
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": "streamer-"},
        "involvedObject": subject | {"namespace": namespace},
        "type": "Normal",
        "reason": "Descheduled",
        "message": message,
        "source": {"component": "streamer"},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
    await api.send(Call("create", "Event", namespace, body=event))
