import json

import pytest

from streamer.kube.slimming import ApiStatus, MalformedObject, Slimmer, WatchEvent
from streamer.model.labels import Requirement
from streamer.model.objects import KINDS, Taint
from streamer.model.pod import NodeTerm
from tests.support.api_objects import CREATED, ZONE, api_object, node, pod

APP = (Requirement("app", "In", ("web",)),)
IN_Z1 = {"key": ZONE, "operator": "In", "values": ["z1"]}
Z1 = (NodeTerm((Requirement(ZONE, "In", ("z1",)),)),)


def encoded(value):
    return json.dumps(value).encode()


def annotated(name, value):
    return {"metadata": {"annotations": {name: value}}}


@pytest.mark.parametrize(
    ("kind", "parts", "expected"),
    [
        ("Namespace", {}, {"labels": {"kubernetes.io/metadata.name": "x"}, "paused": False, "terminating": False}),
        ("Namespace", annotated("streamer.io/pause", ""), {"paused": True}),
        ("Namespace", annotated("streamer.io/pause", "false"), {"paused": False}),
        ("Namespace", {"status": {"phase": "Terminating"}}, {"terminating": True}),
        ("Node", {"status": {"capacity": {"cpu": "2"}}}, {"allocatable": {"cpu": 2000}, "ready": "True"}),
        ("Node", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, {"ready": "Unknown"}),
        ("Node", {"status": {"declaredFeatures": ["B", "A"]}}, {"features": ("A", "B")}),
        (
            "Node",
            {"metadata": {"labels": {"a": None, "b": 1.50, "c": True}}},
            {"labels": {"a": "", "b": "1.5", "c": "true"}},
        ),
        (
            "Node",
            {"spec": {"unschedulable": True, "taints": [{"key": "k", "effect": "NoSchedule", "timeAdded": CREATED}]}},
            {"cordoned": True, "taints": (Taint("k", "NoSchedule"),)},
        ),
        ("PodDisruptionBudget", {"spec": {}}, {"selector": None, "allowed": 0, "namespace": "default"}),
        (
            "PodDisruptionBudget",
            {"spec": {"selector": {}}, "status": {"disruptionsAllowed": 2}},
            {"selector": (), "allowed": 2},
        ),
        ("PodDisruptionBudget", {"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}, {"behind": True}),
        (
            "PersistentVolumeClaim",
            {"spec": {"volumeName": "v"}, "status": {"phase": "Bound"}},
            {"bound": False, "volume": "v"},
        ),
        (
            "PersistentVolumeClaim",
            {"spec": {"volumeName": "v"}, **annotated("pv.kubernetes.io/bind-completed", "yes")},
            {"bound": True},
        ),
        (
            "PersistentVolumeClaim",
            {"spec": {"accessModes": ["ReadWriteOncePod"]}, "status": {"phase": "Lost"}},
            {"single_pod": True, "unusable": True},
        ),
        (
            "PersistentVolume",
            {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [IN_Z1]}]}}}},
            {"node_affinity": Z1},
        ),
        (
            "PersistentVolume",
            {"metadata": {"labels": {ZONE: "a__b", "x": "y"}}},
            {"zones": {ZONE: "a__b"}, "driver": None},
        ),
        (
            "PersistentVolume",
            {"spec": {"awsElasticBlockStore": {"volumeID": "aws://z/vol-1"}}},
            {"driver": "ebs.csi.aws.com", "handle": "vol-1"},
        ),
        (
            "StorageClass",
            {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["z1"]}]}]},
            {"topologies": Z1},
        ),
        (
            "StorageClass",
            {"volumeBindingMode": "WaitForFirstConsumer"},
            {"waits_for_consumer": True, "topologies": None},
        ),
        (
            "CSINode",
            {"spec": {"drivers": [{"name": "a", "allocatable": {"count": 0}}, {"name": "b"}]}},
            {"limits": {"a": 0}},
        ),
        ("CSINode", {"spec": {"drivers": None}}, {"limits": {}}),
        (
            "VolumeAttachment",
            {"spec": {"nodeName": "n", "attacher": "d", "source": {"persistentVolumeName": "v"}}},
            {"node": "n", "driver": "d", "volume": "v"},
        ),
        ("Service", {"spec": {"selector": {"app": "web"}}}, {"selector": APP}),
        ("Deployment", {"metadata": {"generation": 2}}, {"rolling_out": False, "replicas": 1}),
        ("Deployment", {"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}, {"rolling_out": True}),
        ("Deployment", {"status": {"replicas": 3, "updatedReplicas": 2}}, {"rolling_out": True}),
        ("StatefulSet", {"status": {"currentRevision": "a", "updateRevision": "b"}}, {"rolling_out": True}),
        (
            "StatefulSet",
            {"status": {"currentRevision": "a", "updateRevision": "b", "updatedReplicas": 1}},
            {"rolling_out": False},
        ),
        ("ReplicaSet", {"metadata": {"generation": 2}, "status": {"observedGeneration": 1}}, {"rolling_out": False}),
        ("ReplicaSet", {"spec": {"replicas": 0}, "status": {"replicas": 1}}, {"replicas": 0}),
        (
            "ReplicaSet",
            {"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}},
            {"create_failing": True},
        ),
        (
            "ReplicationController",
            {"spec": {"selector": {"app": "web"}, "template": {"spec": {"nodeName": "n"}}}},
            {"selector": APP, "sets_node_name": True},
        ),
    ],
)
def test_each_kind(kind, parts, expected):
    slim = Slimmer().slim(kind, encoded(api_object(kind, "x", **parts)))
    assert type(slim) is KINDS[kind]
    assert {field: getattr(slim, field) for field in expected} == expected


@pytest.mark.parametrize(("kind", "spec"), [("Service", {}), ("ReplicaSet", {"replicas": 0}), ("ConfigMap", {})])
def test_what_is_not_carried(kind, spec):
    assert Slimmer().slim(kind, encoded(api_object(kind, "x", spec=spec))) is None


def test_a_kubelet_heartbeat_changes_nothing():
    later = node("n1", metadata={"resourceVersion": "2"})
    later["status"]["conditions"][0]["lastHeartbeatTime"] = CREATED
    later["status"]["images"] = [{"names": ["x"]}]
    assert Slimmer().slim("Node", encoded(later)) == Slimmer().slim("Node", encoded(node("n1")))


def test_watch_events():
    def decoded(change, manifest):
        return Slimmer().decode_event("Pod", encoded({"type": change, "object": manifest}))

    web = pod(metadata={"resourceVersion": "7"})
    assert decoded("MODIFIED", web) == WatchEvent("MODIFIED", "shop", "web-0", "7", Slimmer().slim("Pod", encoded(web)))
    assert decoded("DELETED", web) == WatchEvent("DELETED", "shop", "web-0", "7")
    assert decoded("BOOKMARK", {"metadata": {"resourceVersion": "8"}}) == WatchEvent("BOOKMARK", resource_version="8")
    assert decoded("ERROR", {"code": 410, "reason": "Expired"}).status == ApiStatus(410, "Expired")


@pytest.mark.parametrize(
    "line", [b"502 Bad Gateway", b"{}", b'{"type": "NEW", "object": {}}', b'{"type": "ADDED", "object": 1}']
)
def test_a_line_that_is_no_event(line):
    with pytest.raises(MalformedObject):
        Slimmer().decode_event("Pod", line)


def test_pages():
    services = [api_object("Service", "bare"), api_object("Service", "web", spec={"selector": {"app": "web"}})]
    page = Slimmer().decode_page(
        "Service", encoded({"metadata": {"resourceVersion": "5", "continue": "t"}, "items": services})
    )
    assert ([each.name for each in page.objects], page.continue_token, page.resource_version) == (["web"], "t", "5")
    assert Slimmer().decode_page("Pod", b'{"metadata": {}, "items": null}').objects == []
