"""Enforces the evictor's ceilings. The count is kept on its Lease, so it outlasts a restart and needs no Kafka."""

from collections.abc import Callable

import msgspec
import structlog
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from streamer.kube.eviction import CommandResult
from streamer.kube.lease import Lease
from streamer.kube.pods import LivePod
from streamer.settings.roles import Ceilings
from streamer.settings.values import format_duration

ANNOTATION = "streamer.io/evictions"

logger = structlog.get_logger()


class _Charge(Struct, frozen=True, array_like=True):
    """One counted eviction. Names are hashed, so that the annotation's size does not depend on the commands."""

    time: int
    command: str
    pod: str
    node: str
    namespace: str


class EvictionQuota:
    """Counts recent evictions by node, namespace and cluster, and refuses one that would pass a ceiling."""

    def __init__(self, lease: Lease, ceilings: Ceilings, clock: Callable[[], float]) -> None:
        self._lease = lease
        self._ceilings = ceilings
        self._clock = clock
        self._charges: list[_Charge] = []

    def restore(self) -> None:
        """Loads the count from the Lease. It keeps what is in memory too, in case somebody has deleted the Lease."""
        try:
            stored = msgspec.json.decode(self._lease.annotations.get(ANNOTATION, "[]"), type=list[_Charge])
        except ValueError as error:
            logger.warning("the tally on the Lease is unreadable, so it starts afresh", cause=str(error))
            stored = []
        self._keep(list(dict.fromkeys(stored + self._charges)))

    def was_charged(self, command_id: str, uid: str) -> bool:
        """Whether an evictor got as far as acting on this command."""
        wanted = _hash(command_id), _hash(uid)
        return any((charge.command, charge.pod) == wanted for charge in self._recent())

    def check(self, pod: LivePod) -> CommandResult | None:
        ceilings, recent = self._ceilings, self._recent()
        node, namespace = _hash(pod.node or ""), _hash(pod.metadata.namespace)
        on_node = sum(charge.node == node for charge in recent)
        in_namespace = sum(charge.namespace == namespace for charge in recent)
        limits = [
            ("the cluster", len(recent), ceilings.per_cluster, "perCluster"),
            (f"namespace {pod.metadata.namespace}", in_namespace, ceilings.per_namespace, "perNamespace"),
            *([(f"node {pod.node}", on_node, ceilings.per_node, "perNode")] if pod.node else []),
        ]
        for where, used, ceiling, setting in limits:
            if used >= ceiling:
                span = format_duration(ceilings.window)
                message = f"{where} has had {used} evictions in {span}; evictor.ceilings.{setting} is {ceiling}"
                return CommandResult("Refused", message, "Ceiling")
        return None

    async def charge(self, command_id: str, pod: LivePod) -> CommandResult | None:
        """Counts the eviction before it is made, or refuses it. The write fails for an evictor that was replaced."""
        if not self.was_charged(command_id, pod.metadata.uid):
            if refusal := self.check(pod):
                return refusal
            names = command_id, pod.metadata.uid, pod.node or "", pod.metadata.namespace
            self._keep([*self._recent(), _Charge(int(self._clock()) + 1, *map(_hash, names))])
        await self._lease.renew()
        return None

    def refund(self, command_id: str) -> None:
        """Uncounts a command whose pod was certainly left alone. The next renewal writes that to the Lease."""
        self._keep([charge for charge in self._charges if charge.command != _hash(command_id)])

    def _recent(self) -> list[_Charge]:
        return [charge for charge in self._charges if charge.time > self._clock() - self._ceilings.window]

    def _keep(self, charges: list[_Charge]) -> None:
        self._charges = charges
        self._lease.annotations[ANNOTATION] = msgspec.json.encode(charges).decode()


def _hash(name: str) -> str:
    return xxh3_64_hexdigest(name.encode())[:12]
