"""Live pods as the evictor reads and patches them."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from streamer.kube.api import Api, Call, fetch, find
from streamer.kube.slimming.metadata import in_utc, switched_on
from streamer.model.labels import TEMPLATE_HASH
from streamer.model.pod import FINISHED_PHASES, OPT_OUT_ANNOTATION, RELEASED_ANNOTATION, RELEASED_LABEL, Release


class Mark(Release, frozen=True):
    """What a released pod carries: enough for any evictor to finish or undo the move, with no command."""

    siblings: tuple[str, ...] = ()  # The beginnings of their UIDs. The ReplicaSet's other pods are new.
    # The rest is absent from the marks of evictors that released a pod by its label.
    replicas: int = 0  # What the Deployment asked for.
    deployment: str = ""  # Its UID.
    template: str = ""  # A hash of its pod template.
    no_better: tuple[str, ...] = ()  # Hashes of the nodes' names, which keep the annotation small.
    why: str = ""  # For the Event.


class Reference(Struct, frozen=True, rename="camel", omit_defaults=True):
    """An owner reference with all its fields, so that it can be written back."""

    kind: str
    name: str
    uid: str = ""
    api_version: str = ""
    controller: bool = False
    block_owner_deletion: bool = False


class LiveMetadata(Struct, rename="camel"):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Reference, ...] = ()

    @property
    def controller(self) -> Reference | None:
        return next((owner for owner in self.owner_references if owner.controller), None)

    @property
    def opted_out(self) -> bool:
        return switched_on(self.annotations.get(OPT_OUT_ANNOTATION))


class LiveObject(Struct):
    metadata: LiveMetadata


class _Spec(Struct, rename="camel"):
    node_name: str | None = None


class _Condition(Struct, rename="camel"):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class _Status(Struct):
    phase: str = ""
    conditions: list[_Condition] | None = None


class LivePod(LiveObject):
    """A pod as the API server has it now."""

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
    def active(self) -> bool:
        """Whether a controller would count it as a replica."""
        return not self.terminating and self.status.phase not in FINISHED_PHASES

    @property
    def ready(self) -> bool:
        return self._ready_condition is not None

    def is_available(self, min_ready_seconds: int, now: float) -> bool:
        if (ready := self._ready_condition) is None or not min_ready_seconds:
            return ready is not None
        since = ready.last_transition_time
        return since is not None and in_utc(since).timestamp() + min_ready_seconds < now

    @property
    def evicted(self) -> bool:
        """The condition alone proves nothing: it is written before the deletion, which may yet fail."""
        return self.terminating and any(c.reason == "EvictionByEvictionAPI" for c in self.status.conditions or ())

    @property
    def marked(self) -> bool:
        """Also if somebody has removed only the label, which does not give the pod back."""
        metadata = self.metadata
        owners = [metadata.controller] if metadata.controller else metadata.owner_references
        held = any(owner.kind in (*STAND_IN_KINDS, "Deployment") for owner in owners)
        return RELEASED_LABEL in metadata.labels or (held and RELEASED_ANNOTATION in metadata.annotations)

    @property
    def mark(self) -> Mark | None:
        """None also where somebody has spoilt it."""
        try:
            mark = msgspec.json.decode(self.metadata.annotations.get(RELEASED_ANNOTATION, ""), type=Mark)
        except (ValueError, RecursionError):
            return None
        return mark if self.marked and mark.expires.tzinfo else None

    @property
    def template_hash(self) -> str | None:
        """A released pod that has lost both labels has it only as the end of its ReplicaSet's name."""
        if found := self.metadata.labels.get(TEMPLATE_HASH) or self.metadata.labels.get(RELEASED_LABEL):
            return found
        return mark.owner.name.rpartition("-")[2] if (mark := self.mark) else None

    @property
    def owner(self) -> Reference | None:
        """Its controller or, for a released pod, the ReplicaSet that it came from."""
        controller = self.metadata.controller
        if not self.marked or (controller and controller.kind not in STAND_IN_KINDS):
            return controller
        if kept := next((owner for owner in self.metadata.owner_references if owner.kind == "ReplicaSet"), None):
            return kept
        mark = self.mark
        return Reference("ReplicaSet", mark.owner.name, mark.owner.uid, "apps/v1") if mark else None

    @property
    def _ready_condition(self) -> _Condition | None:
        return next((c for c in self.status.conditions or () if c.type == "Ready" and c.status == "True"), None)


STAND_IN_KINDS = ("ClusterRoleBinding", "Namespace")  # What owns a released pod in its ReplicaSet's place.


class _PodList(Struct):
    items: list[LivePod] | None = None


async def read_pod(api: Api, full_name: str) -> LivePod | None:
    namespace, _, name = full_name.partition("/")
    return await find(api, Call("get", "Pod", namespace, name), LivePod)


async def list_active(api: Api, namespace: str, selector: str) -> list[LivePod]:
    """A consistent read of the pods that are neither terminating nor finished."""
    call = Call("list", "Pod", namespace, query={"labelSelector": selector} if selector else {})
    return [pod for pod in (await fetch(api, call, _PodList)).items or () if pod.active]


async def list_released(api: Api) -> list[LivePod]:
    """From the API server's cache, which may lag: a consistent list could make etcd read every pod."""
    call = Call("list", "Pod", query={"labelSelector": RELEASED_LABEL, "resourceVersion": "0"}, timeout=30)
    return (await fetch(api, call, _PodList)).items or []


async def patch_metadata(
    api: Api, pod: LivePod, metadata: dict[str, Any], *, if_unchanged: bool, dry_run: bool
) -> LivePod:
    """Returns the patched pod. A namesake is never patched."""
    was = pod.metadata
    preconditions = {"uid": was.uid} | ({"resourceVersion": was.resource_version} if if_unchanged else {})
    body = {"metadata": msgspec.to_builtins(metadata) | preconditions}
    query = {"dryRun": "All"} if dry_run else {}
    return await fetch(api, Call("patch", "Pod", was.namespace, was.name, query=query, body=body), LivePod)


def is_name(text: str) -> bool:
    """Whether it could name an object. Nothing else may become part of a URL."""
    return 0 < len(text) <= 253 and text[0] not in ".-" and set(text) <= _NAME_CHARACTERS


_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789.-")
