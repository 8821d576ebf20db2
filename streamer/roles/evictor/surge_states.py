"""The states of a surge, the transitions between them, and the patch that makes each.

The state is read off the pod alone, and every transition is one patch that fails if the pod has changed. So an evictor
may stop at any moment. Each state says what Kubernetes does by itself when the stand-in owner (stand_in.py) is deleted:

| State     | `pod-template-hash` | Owners, the controller in capitals | Without the stand-in       |
|-----------|---------------------|------------------------------------|----------------------------|
| OWNED     | yes, and no mark    | REPLICASET                         |                            |
| RELEASED  | yes                 | STAND-IN, ReplicaSet               | the ReplicaSet adopts it   |
| FINISHING | no                  | stand-in                           | it is deleted              |
| RETAINED  | no                  | Deployment                         | it keeps serving           |
| RETURNED  | yes                 | ReplicaSet, which then adopts it   |                            |
| OWNERLESS | no                  | none                               |                            |

A surge also ends, in any state, when its pod terminates.
"""

from enum import Enum
from typing import Any

import msgspec
from msgspec.structs import replace

from streamer.kube.pods import STAND_IN_KINDS, LivePod, Mark, Reference
from streamer.kube.workloads import LiveWorkload
from streamer.model.labels import TEMPLATE_HASH
from streamer.model.pod import RELEASED_ANNOTATION, RELEASED_LABEL

Patch = dict[str, Any]


class State(Enum):
    OWNED = "no surge has the pod"
    RELEASED = "the pod waits for its replacement"
    # A budget that goes by the scale of controllers allows no eviction while the stand-in controls a pod.
    FINISHING = "the replacement is Available, and the pod waits for a budget"
    RETAINED = "the move is off, but the pod's ReplicaSet would delete it while its Deployment needs it"
    RETURNED = "the pod is back in its ReplicaSet, and the marks are still to be removed"
    OWNERLESS = "an older evictor released the pod by its label"


TRANSITIONS = {
    State.OWNED: {State.RELEASED},
    State.RELEASED: {State.FINISHING, State.RETAINED, State.RETURNED},
    State.FINISHING: {State.RELEASED, State.RETAINED, State.RETURNED},
    State.RETAINED: {State.RETURNED},
    State.RETURNED: {State.OWNED, State.RELEASED},
    State.OWNERLESS: {State.RETAINED, State.RETURNED},
}
MOVING = (State.RELEASED, State.FINISHING)
IN_REPLICA_SET = (State.OWNED, State.RETURNED)


class IllegalTransition(Exception):
    """A fault of the evictor's own. Nothing in a cluster can cause it."""


def state_of(pod: LivePod) -> State:
    metadata = pod.metadata
    if not pod.marked:
        return State.OWNED
    if controller := metadata.controller:
        return State.RELEASED if controller.kind in STAND_IN_KINDS else State.RETURNED
    if TEMPLATE_HASH in metadata.labels:
        return State.RETURNED  # The ReplicaSet is about to adopt it.
    kinds = {owner.kind for owner in metadata.owner_references}
    if kinds.intersection(STAND_IN_KINDS):
        return State.FINISHING
    return State.RETAINED if "Deployment" in kinds else State.OWNERLESS


def release(pod: LivePod, stand_in: Reference, mark: Mark) -> Patch:
    """The ReplicaSet ignores a pod that something else controls, and starts another."""
    assert pod.owner is not None
    owners = [replace(pod.owner, controller=False), replace(stand_in, controller=True)]
    return _transition(pod, State.RELEASED, owners, keep_hash=True) | renew(mark)


def renew(mark: Mark) -> Patch:
    return {"annotations": {RELEASED_ANNOTATION: msgspec.json.encode(mark).decode()}}


def finish(pod: LivePod) -> Patch:
    return _transition(pod, State.FINISHING, [replace(_stand_in_of(pod), controller=False)], keep_hash=False)


def resume_waiting(pod: LivePod, mark: Mark) -> Patch:
    return release(pod, _stand_in_of(pod), mark)


def retain(pod: LivePod, deployment: LiveWorkload) -> Patch:
    owner = Reference("Deployment", deployment.metadata.name, deployment.metadata.uid, "apps/v1")
    return _transition(pod, State.RETAINED, [owner], keep_hash=False)


def give_back(pod: LivePod, replica_set: LiveWorkload | None) -> Patch:
    """The ReplicaSet adopts the pod and drops its spare one. If it is gone, the garbage collector deletes the pod."""
    owner = pod.owner
    if owner and replica_set:  # One of the same name has the same template, even if it was made again.
        owner = replace(owner, uid=replica_set.metadata.uid)
    patch = _transition(pod, State.RETURNED, [replace(owner, controller=False)] if owner else [], keep_hash=True)
    if replica_set and state_of(pod) is State.OWNERLESS:
        del patch["ownerReferences"]  # The label is enough, and needs no right that the older evictor lacked.
    return patch


def unmark(pod: LivePod) -> Patch:
    _check(pod, State.OWNED)
    return {"labels": {RELEASED_LABEL: None}, "annotations": {RELEASED_ANNOTATION: None}}


def _transition(pod: LivePod, target: State, owners: list[Reference], *, keep_hash: bool) -> Patch:
    _check(pod, target)
    ours = ("ReplicaSet", "Deployment", *STAND_IN_KINDS)
    others = [owner for owner in pod.metadata.owner_references if owner.kind not in ours]
    labels = {TEMPLATE_HASH: pod.template_hash if keep_hash else None, RELEASED_LABEL: pod.template_hash}
    return {"labels": labels, "ownerReferences": owners + others}


def _check(pod: LivePod, target: State) -> None:
    state = state_of(pod)
    if target not in TRANSITIONS[state]:
        raise IllegalTransition(f"{pod.full_name} can't go from {state.name} to {target.name}")


def _stand_in_of(pod: LivePod) -> Reference:
    return next(owner for owner in pod.metadata.owner_references if owner.kind in STAND_IN_KINDS)
