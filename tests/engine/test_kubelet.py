"""No pod is moved to where the scheduler would put it but the kubelet or a volume would not let it start."""

import pytest
from msgspec.structs import replace

from streamer.model.labels import ARCH, OS
from streamer.model.objects import Taint
from streamer.model.pod import Owner, Toleration
from streamer.model.taints import is_transient
from tests.support import api_objects as api
from tests.support.building import DRAIN, blocked, check, moves, node, replicas, select
from tests.support.outcomes import DRAINING, detail, held, slim, slimmed

ALONE = DRAINING | {"lift": ("LastReplica", "PersistentVolume", "WorkloadDegraded")}
BUILD = "node.kubernetes.io/windows-build"


def leaving(own, other, **spec):
    return [node("n1", labels=own, taints=(DRAIN,)), node("n2", labels=other), *replicas("web", "n1", **spec)]


@pytest.mark.parametrize(
    ("own", "other", "spec", "why"),
    [
        ({OS: "linux"}, {OS: "windows"}, {}, f"{OS}=linux"),
        ({OS: "windows"}, {OS: "linux"}, {}, f"{OS}=windows"),
        ({}, {OS: "windows"}, {}, f"{OS}=linux"),
        ({}, {OS: "linux"}, {"os": "windows"}, f"{OS}=windows"),
        ({ARCH: "amd64"}, {ARCH: "arm64"}, {}, f"{ARCH}=amd64"),
        ({BUILD: "10.0.17763"}, {BUILD: "10.0.20348"}, {}, f"{BUILD}=10.0.17763"),
        ({}, {"type": "virtual-kubelet"}, {}, "virtual node"),
    ],
)
def test_a_pod_stays_on_the_platform_that_it_is_known_to_run_on(own, other, spec, why):
    violation = held(check(leaving(own, other, **spec), **ALONE))
    assert (violation.blocked, why in violation.blocked_detail) == ("NoFeasibleNode", True)
    assert moves(check(leaving(own, own, **spec), **ALONE)) == [("web-0", "n2")]


def test_a_like_node_is_not_enough_if_the_scheduler_might_choose_another():
    objects = [*leaving({OS: "linux"}, {OS: "linux"}), node("win", labels={OS: "windows"})]
    violation = held(check(objects, **ALONE))
    assert (violation.blocked, "on win" in violation.blocked_detail) == ("WouldReturn", True)
    assert moves(check([*objects[:-1], replace(objects[-1], taints=(DRAIN,))], **ALONE)) == [("web-0", "n2")]


def test_a_ready_sibling_or_the_spec_vouches_for_an_architecture():
    platforms = {ARCH: "amd64"}, {ARCH: "arm64"}
    assert moves(check([*leaving(*platforms), *replicas("web", "n2", first=1)], **ALONE))
    assert not moves(check([*leaving(*platforms), *replicas("web", "n2", first=1, pod={"ready": False})], **ALONE))
    assert moves(check(leaving(*platforms, node_selector=select(**{ARCH: "arm64"})), **ALONE))
    assert held(check(leaving(*platforms), **ALONE)).needs.labels == {ARCH: ["amd64"]}


def with_condition(kind, status):
    manifest = api.node("n2")
    manifest["status"]["conditions"] = [{"type": kind, "status": status}]
    return slimmed(manifest)


@pytest.mark.parametrize(
    ("target", "moved"),
    [
        (with_condition("Ready", "False"), False),
        (with_condition("Ready", "Unknown"), False),
        (with_condition("DiskPressure", "True"), False),
        (with_condition("NetworkUnavailable", "True"), False),
        (with_condition("DiskPressure", "False"), True),
        (node("n2", cordoned=True), False),
        (node("n2", taints=(Taint("node.kubernetes.io/memory-pressure", "NoExecute"),)), False),
        (node("n2", taints=(Taint("node.cilium.io/agent-not-ready", "NoExecute"),)), False),
        (node("n2", taints=(Taint("karpenter.sh/disrupted", "NoExecute"),)), False),
        (node("n2", taints=(Taint("karpenter.sh/controller", "NoExecute"),)), True),
    ],
)
def test_an_unfit_node_is_no_target_though_its_taints_are_tolerated_or_missing(target, moved):
    tolerant = Toleration(operator="Exists", effect="NoExecute"), Toleration("node.kubernetes.io/unschedulable")
    report = check([node("n1", taints=(DRAIN,)), target, *replicas("web", "n1", tolerations=tolerant)], **ALONE)
    assert moves(report) == [("web-0", "n2")] if moved else "would accept n2" in detail(report)


@pytest.mark.parametrize(
    "key",
    [
        "ebs.csi.aws.com/agent-not-ready",
        "cni.istio.io/not-ready",
        "node.cloudprovider.kubernetes.io/uninitialized",
        "node.cluster.x-k8s.io/uninitialized",
        "node.gardener.cloud/critical-components-not-ready",
        "startup-taint.cluster-autoscaler.kubernetes.io/gpu",
        "aws-node-termination-handler/spot-itn",
        "virtual-kubelet.io/provider",
    ],
)
def test_a_taint_that_software_manages_is_no_violation(key):
    taint = Taint(key, "NoSchedule")
    assert not check([node("n1", taints=(taint,)), node("n2"), *replicas("web", "n1")], **ALONE).violations
    assert is_transient(taint) == (key != "virtual-kubelet.io/provider")


@pytest.mark.parametrize(("key", "counts"), [("cni.istio.io/not-ready", True), ("karpenter.sh/unregistered", False)])
def test_a_vendors_taint_counts_where_the_settings_name_it(key, counts):
    objects = [node("n1", taints=(Taint(key, "NoSchedule"),)), *replicas("web", "n1")]
    assert bool(check(objects, rules={"NodeTaints": {"includedTaints": [key]}}).violations) == counts


def test_a_static_pod_need_not_tolerate_the_control_planes_taint():
    master = node("n1", taints=(Taint("node-role.kubernetes.io/control-plane", "NoSchedule"),))
    etcd = replicas("etcd", "n1", pod={"owner": Owner("Node", "n1"), "mirror": True})
    assert blocked(check([master, *etcd, *replicas("web", "n1")])) == {("web", "NodeTaints"): "ReportOnly"}


@pytest.mark.parametrize(
    ("parts", "why"),
    [
        ({"workloadRef": {"name": "w"}}, "workloadRef"),
        ({"metadata": {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}}, "start together"),
        ({"status": {"phase": "Running", "extendedResourceClaimStatus": {}}}, "extendedResourceClaimStatus"),
        ({"containers": [api.container(requests={"example.com/gpu": "1"})]}, "does not list example.com/gpu"),
        ({"containers": [api.container(imagePullPolicy="Never")]}, "which nodes have its images"),
    ],
)
def test_what_cannot_be_foreseen_holds_the_pod(parts, why):
    violation = held(check([node("n1", taints=(DRAIN,)), node("n2"), slimmed(api.pod(**parts))], **ALONE))
    assert (violation.blocked, why in violation.blocked_detail) == ("Unknown", True)


def storage(mode="ReadWriteOnce"):
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        slim("PersistentVolumeClaim", "data", bound, spec={"volumeName": "pv", "accessModes": [mode]}),
        slim("PersistentVolume", "pv", spec={"accessModes": [mode], "csi": {"driver": "disk", "volumeHandle": "h"}}),
    ]


CLAIMING = leaving({}, {}, pod={"claims": ("data",)})


@pytest.mark.parametrize(
    ("mode", "other", "moved"),
    [
        ("ReadWriteOnce", {}, False),
        ("ReadWriteOnce", {"terminating": True}, False),
        ("ReadWriteOnce", {"phase": "Succeeded"}, True),
        ("ReadWriteMany", {}, True),
        ("ReadOnlyMany", {}, True),
    ],
)
def test_a_disk_that_another_workload_uses_keeps_the_pod_on_its_node(mode, other, moved):
    backup = replicas("backup", "n1", tolerations=(Toleration(DRAIN.key),), pod={"claims": ("data",)} | other)
    report = check([*CLAIMING, *storage(mode), *backup], **ALONE)
    if moved:
        assert moves(report) == [("web-0", "n2")]
    else:
        assert "backup-0 uses it on n1" in detail(report)
        assert (held(report).needs, "volumes" in held(report).message) == (None, True)


def test_a_volume_or_claim_that_is_being_deleted_is_not_attached_again():
    claim, volume = storage()
    assert "being deleted" in detail(check([*CLAIMING, claim, replace(volume, deleting=True)], **ALONE))
    assert "being deleted" in detail(check([*CLAIMING, replace(claim, unusable=True), volume], **ALONE))


def test_the_target_must_have_the_csi_driver():
    def cluster(*drivers):
        own = slim("CSINode", "n1", spec={"drivers": [{"name": "disk"}]})
        return [*CLAIMING, *storage(), own, slim("CSINode", "n2", spec={"drivers": [{"name": d} for d in drivers]})]

    assert "CSI driver disk" in detail(check(cluster("nfs"), **ALONE))
    assert moves(check(cluster("nfs", "disk"), **ALONE)) == [("web-0", "n2")]


@pytest.mark.parametrize("rule", ["SingleNode", "SingleZone", "Duplicates"])
def test_a_message_blames_volumes_only_where_they_are_the_cause(rule):
    objects = [node("n1", "a"), node("n2", "b"), *replicas("web", "n1", "n1", pod={"claims": ("data",)})]
    for mode, blamed in (("ReadWriteOnce", True), ("ReadWriteMany", False)):
        [violation] = check([*objects, *storage(mode)], only=(rule,)).violations
        assert ("volumes" in violation.message) == blamed


@pytest.mark.parametrize("rule", ["SingleNode", "SingleZone", "Duplicates"])
@pytest.mark.parametrize("other", [node("n2", "b", cpu=1), node("n2", "b", labels={OS: "windows"})])
def test_a_node_that_could_never_run_the_pod_is_not_usable(rule, other):
    web = [node("n1", "a"), *replicas("web", "n1", "n1", requests=(("cpu", 2000),))]
    assert blocked(check([*web, other], only=(rule,))) == {}
    assert ("web", rule) in blocked(check([*web, node("n2", "b", cpu=2)], only=(rule,)))
