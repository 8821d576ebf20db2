import json
from datetime import UTC, datetime

import msgspec
import pytest

from streamer.kube.slimming import Slimmer
from streamer.model.pod import Condition, Containers, Trouble
from tests.support.api_objects import READY, container, pod

SLIMMER = Slimmer()
UNREADY = {"type": "Ready", "status": "False", "lastTransitionTime": "2026-01-05T08:00:00Z"}
CRASHED = {"terminated": {"reason": "Error", "exitCode": 2}}


def slim(*containers, phase="Running", conditions=(UNREADY,), metadata=None, init=(), **status):
    status |= {"phase": phase, "conditions": conditions, "containerStatuses": containers, "initContainerStatuses": init}
    manifest = pod(status=status, metadata=metadata, initContainers=[container("setup")] if init else [])
    return SLIMMER.slim("Pod", json.dumps(manifest).encode())


def status(state, restarts=0, ready=False, **more):
    return {"name": "main", "state": state, "restartCount": restarts, "ready": ready, **more}


def waiting(reason):
    return {"waiting": {"reason": reason, "message": f"about {reason}"}}


def running(since="2026-01-05T09:00:00Z"):
    return {"running": {"startedAt": since}}


def records(*pods):
    return {msgspec.json.encode(each) for each in pods}


def test_a_healthy_pod_has_no_trouble_and_a_recovered_one_only_its_count():
    done = status({"terminated": {"reason": "Completed", "exitCode": 0}})
    assert slim(status(running(), ready=True), conditions=[READY], init=[done]).trouble is None
    recovered = slim(status(running(), 7, ready=True, lastState=CRASHED), conditions=[READY], init=[done])
    assert recovered.trouble == Trouble(regular=Containers(restarts=7))


def test_a_crash_loop_makes_one_record_for_each_restart():
    steps = (running(), CRASHED, waiting("CrashLoopBackOff"))
    pods = [slim(status(step, restarts, lastState=CRASHED)) for restarts in (5, 6) for step in steps]
    assert len(records(*pods)) == 2
    assert pods[0].trouble.regular == Containers(5, ("CrashLoopBackOff", "Error"), (2,))


def test_a_pod_that_was_ready_since_its_last_restart_is_not_in_a_crash_loop():
    unready = slim(status(running("2026-01-01T00:00:00Z"), 5, lastState=CRASHED))
    assert unready.trouble.regular == Containers(restarts=5)


def test_the_steps_of_a_start_make_no_record():
    assert records(slim(phase="Pending", conditions=[])) == records(
        slim(status(waiting("ContainerCreating")), phase="Pending")
    )
    setups = (waiting("PodInitializing"), running(), {"terminated": {"reason": "Completed"}})
    pods = [slim(status(waiting("PodInitializing")), phase="Pending", init=[status(step)]) for step in setups]
    assert len(records(*pods)) == 1


def test_the_retries_of_a_pull_make_one_record():
    pods = [slim(status(waiting(reason)), phase="Pending") for reason in ("ErrImagePull", "ImagePullBackOff")]
    assert len(records(*pods)) == 1
    assert pods[0].trouble.regular.states == ("ErrImagePull", "ImagePullBackOff")


def test_a_failed_pod_says_why():
    failed = slim(status(CRASHED, 3, lastState=CRASHED), phase="Failed", reason="Evicted", message="a secret")
    since = datetime(2026, 1, 5, 8, tzinfo=UTC)
    assert failed.trouble == Trouble(
        "Evicted", Containers(3, ("Error",), (2,)), conditions=(Condition("Ready", "False", since=since),)
    )


def test_a_debug_container_is_seen_on_a_ready_pod():
    debugged = slim(conditions=[READY], ephemeralContainerStatuses=[status(CRASHED)])
    assert debugged.trouble == Trouble(ephemeral=Containers(0, ("Error",), (2,)))


def test_a_terminating_pod_has_no_trouble():
    assert slim(status(CRASHED, 3), metadata={"deletionTimestamp": "2026-01-05T10:00:00Z"}).trouble is None


@pytest.mark.parametrize("annotations", [{}, {"descheduler.alpha.kubernetes.io/evict": "false"}])
def test_the_evict_annotation_counts_by_its_presence(annotations):
    assert slim(metadata={"annotations": annotations}).spec.volunteers == bool(annotations)
