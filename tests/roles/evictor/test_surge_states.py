import msgspec
import pytest

from streamer.kube.pods import LivePod, OwnerRef, SurgeAnnotation
from streamer.kube.workloads import LiveWorkload
from streamer.model.errors import IllegalTransition
from streamer.model.pod import RELEASED_ANNOTATION, Owner, Release
from streamer.model.records import moment
from streamer.roles.evictor import surge_states
from streamer.roles.evictor.surge_states import SurgeState, state_of

BINDING = OwnerRef("ClusterRoleBinding", "streamer-surge", "binding")
ANNOTATION = SurgeAnnotation("e-1", Owner("ReplicaSet", "web-5d9f", "set"), moment(1_800_000_000), deployment="web")
FOREIGN = {"kind": "ConfigMap", "name": "kept", "uid": "map"}
OWNERS = [{"kind": "ReplicaSet", "name": "web-5d9f", "uid": "set", "controller": True}, FOREIGN]
OWNED = msgspec.convert(
    {"metadata": {"name": "web-1", "labels": {"pod-template-hash": "5d9f"}, "ownerReferences": OWNERS}}, LivePod
)


def workload(**spec):
    return msgspec.convert({"metadata": {"name": "web", "uid": "set"}, "spec": spec}, LiveWorkload)


def after(pod, patch):
    metadata = msgspec.to_builtins(pod.metadata)
    for key, value in msgspec.to_builtins(patch).items():
        is_map = isinstance(value, dict)
        metadata[key] = {k: v for k, v in (metadata[key] | value).items() if v is not None} if is_map else value
    return msgspec.convert({"metadata": metadata}, LivePod)


def test_each_state_is_read_off_the_pod_and_other_owners_are_kept():
    pod = OWNED
    for transition, state in [
        (lambda pod: surge_states.release(pod, BINDING, ANNOTATION), SurgeState.RELEASED),
        (surge_states.finish, SurgeState.FINISHING),
        (lambda pod: surge_states.resume_waiting(pod, ANNOTATION), SurgeState.RELEASED),
        (lambda pod: surge_states.retain(pod, workload()), SurgeState.RETAINED),
        (lambda pod: surge_states.give_back(pod, workload()), SurgeState.RETURNED),
    ]:
        pod = after(pod, transition(pod))
        assert state_of(pod) is state
        assert (pod.owner.name, pod.template_hash, pod.surge_annotation) == ("web-5d9f", "5d9f", ANNOTATION)
        assert OwnerRef(**FOREIGN) in pod.metadata.owner_references
        assert (
            msgspec.json.decode(pod.metadata.annotations[RELEASED_ANNOTATION], type=Release).owner == ANNOTATION.owner
        )
    assert after(pod, surge_states.remove_metadata(pod)).metadata.labels == OWNED.metadata.labels


def test_an_illegal_transition_raises():
    released = after(OWNED, surge_states.release(OWNED, BINDING, ANNOTATION))
    retained = after(released, surge_states.retain(released, workload()))

    with pytest.raises(IllegalTransition, match=r"RELEASED can't become SurgeState\.OWNED"):
        surge_states.remove_metadata(released)
    with pytest.raises(IllegalTransition, match=r"RETAINED can't become SurgeState\.RELEASED"):
        surge_states.release(retained, BINDING, ANNOTATION)
    with pytest.raises(IllegalTransition, match=r"OWNED can't become SurgeState\.RETURNED"):
        surge_states.give_back(OWNED, workload())


@pytest.mark.parametrize(
    ("replicas", "strategy", "expected"),
    [
        (1, {}, 1),
        (7, {}, 6),
        (0, {}, 0),
        (3, {"rollingUpdate": {"maxUnavailable": 5}}, 0),
        (3, {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "10%"}}, 2),
        (3, {"type": "Recreate"}, 0),
    ],
)
def test_the_availability_that_a_rollout_keeps(replicas, strategy, expected):
    assert workload(replicas=replicas, strategy=strategy).min_available == expected
