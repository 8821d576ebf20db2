import pytest

from streamer.model.objects import Taint
from streamer.model.pod import Owner, Toleration
from streamer.model.taints import is_transient
from tests.rules.scenarios import violating
from tests.support.building import DRAIN, blocked, check, node, replicas
from tests.support.scenarios import DRAINING_ONE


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
    assert not check([node("n1", taints=(taint,)), node("n2"), *replicas("web", "n1")], **DRAINING_ONE).violations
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
    ("taint", "arguments", "pods"),
    [
        (DRAIN, {}, ["web-0"]),
        (Taint("tolerated", "NoSchedule"), {}, []),
        (Taint("spot", "NoExecute"), {}, []),
        (Taint("spot", "PreferNoSchedule"), {}, []),
        (Taint("spot", "PreferNoSchedule"), {"includePreferNoSchedule": True}, ["web-0"]),
        (Taint("team", "NoSchedule", "ml"), {"excludedTaints": ["team=ml"]}, []),
        (DRAIN, {"includedTaints": ["team"]}, []),
    ],
)
def test_an_untolerated_taint_counts_by_its_effect_and_the_settings(taint, arguments, pods):
    web = replicas("web", "n1", tolerations=(Toleration("tolerated"),))
    assert violating("NodeTaints", node("n1", taints=(taint,)), *web, **arguments) == pods
