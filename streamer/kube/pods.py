"""Live pods as the evictor reads them, and the patches with which a surge takes one from its ReplicaSet."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from streamer.kube.api import Api, Call, fetch, find
from streamer.kube.slimming.metadata import NO_ANNOTATIONS, Metadata, StatusCondition, switched_on
from streamer.model.labels import TEMPLATE_HASH
from streamer.model.pod import FINISHED_PHASES, RELEASED_ANNOTATION, RELEASED_LABEL, Owner, Release

_SHORT_UID = 8


class Mark(Release, frozen=True):
    """What a released pod carries. Whatever its ReplicaSet has besides these siblings is the replacement."""

    siblings: tuple[str, ...] = ()  # The beginnings of their UIDs.

    def knows(self, pod: "LivePod") -> bool:
        return pod.metadata.uid[:_SHORT_UID] in self.siblings


class _Spec(Struct, rename="camel"):
    node_name: str | None = None


class _Status(Struct):
    phase: str = ""
    conditions: list[StatusCondition] | None = None


class LivePod(Struct):
    metadata: Metadata
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    @property
    def full_name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def node(self) -> str | None:
        return self.spec.node_name or None

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def ready(self) -> bool:
        return any(c.type == "Ready" and c.status == "True" for c in self.status.conditions or ())

    @property
    def evicted(self) -> bool:
        """The condition alone proves nothing: it is written before the deletion, which may yet fail."""
        return self.terminating and any(c.reason == "EvictionByEvictionAPI" for c in self.status.conditions or ())

    @property
    def opted_out(self) -> bool:
        return switched_on((self.metadata.annotations or NO_ANNOTATIONS).opt_out)

    @property
    def released(self) -> bool:
        return RELEASED_LABEL in self.metadata.labels

    @property
    def mark(self) -> Mark | None:
        """None also where somebody has spoilt it."""
        try:
            mark = msgspec.json.decode((self.metadata.annotations or NO_ANNOTATIONS).release or "", type=Mark)
        except ValueError:
            return None
        return mark if self.released and mark.expires.tzinfo else None

    @property
    def template_hash(self) -> str | None:
        return self.metadata.labels.get(RELEASED_LABEL) or self.metadata.labels.get(TEMPLATE_HASH)

    @property
    def owner(self) -> Owner | None:
        """A released pod keeps the owner that it had."""
        return mark.owner if (mark := self.mark) else controller_of(self.metadata)


class _PodList(Struct):
    items: list[LivePod] | None = None


class _WantedReplicas(Struct):
    replicas: int = 1


class _ReadyReplicas(Struct, rename="camel"):
    ready_replicas: int = 0


class LiveReplicaSet(Struct):
    metadata: Metadata
    spec: _WantedReplicas = field(default_factory=_WantedReplicas)
    status: _ReadyReplicas = field(default_factory=_ReadyReplicas)


def controller_of(metadata: Metadata) -> Owner | None:
    return next((Owner(o.kind, o.name, o.uid) for o in metadata.owner_references if o.controller), None)


def short_uids(pods: Iterable[LivePod]) -> tuple[str, ...]:
    return tuple(pod.metadata.uid[:_SHORT_UID] for pod in pods)


async def read_pod(api: Api, full_name: str) -> LivePod | None:
    namespace, _, name = full_name.partition("/")
    return await find(api, Call("get", "Pod", namespace, name), LivePod)


async def read_replica_set(api: Api, pod: LivePod) -> LiveReplicaSet | None:
    """The ReplicaSet that has the pod, or had it."""
    owner = pod.owner
    if owner is None or owner.kind != "ReplicaSet" or not is_name(owner.name):
        return None
    return await find(api, Call("get", "ReplicaSet", pod.metadata.namespace, owner.name), LiveReplicaSet)


async def list_siblings(api: Api, pod: LivePod) -> list[LivePod]:
    """The other pods that its ReplicaSet counts as replicas."""
    call = Call("list", "Pod", pod.metadata.namespace, query={"labelSelector": f"{TEMPLATE_HASH}={pod.template_hash}"})
    return [
        other
        for other in (await fetch(api, call, _PodList)).items or ()
        if other.owner == pod.owner
        and other.metadata.uid != pod.metadata.uid
        and not other.terminating
        and other.status.phase not in FINISHED_PHASES
    ]


async def list_released(api: Api) -> list[LivePod]:
    """From the API server's cache, which may lag: a consistent list could make etcd read every pod."""
    call = Call("list", "Pod", query={"labelSelector": RELEASED_LABEL, "resourceVersion": "0"}, timeout=30)
    return (await fetch(api, call, _PodList)).items or []


async def release(api: Api, pod: LivePod, mark: Mark, *, dry_run: bool) -> None:
    """Take the pod from its ReplicaSet, or renew its mark. One patch does it all, so no pod is ever unmarked."""
    labels = {TEMPLATE_HASH: None, RELEASED_LABEL: pod.template_hash}
    await _patch(api, pod, labels, msgspec.json.encode(mark).decode(), dry_run)


async def give_back(api: Api, pod: LivePod) -> None:
    """The ReplicaSet then adopts the pod and drops its spare one, preferring the unready and the young."""
    await _patch(api, pod, {TEMPLATE_HASH: pod.template_hash, RELEASED_LABEL: None}, None, dry_run=False)


def is_name(text: str) -> bool:
    """Whether it could name an object. Nothing else may become part of a URL."""
    return 0 < len(text) <= 253 and text[0] not in ".-" and set(text) <= _NAME_CHARACTERS


_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789.-")


async def _patch(api: Api, pod: LivePod, labels: dict[str, str | None], mark: str | None, dry_run: bool) -> None:
    was = pod.metadata
    metadata: dict[str, Any] = {"labels": labels, "annotations": {RELEASED_ANNOTATION: mark}}
    metadata |= {"uid": was.uid, "resourceVersion": was.resource_version}  # Preconditions: 409 if it has changed.
    query = {"dryRun": "All"} if dry_run else {}
    await api.send(Call("patch", "Pod", was.namespace, was.name, query=query, body={"metadata": metadata}))
