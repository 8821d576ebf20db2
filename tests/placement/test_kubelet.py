"""No pod is moved to a node that the scheduler accepts but that is not fit to run it."""

import pytest

from streamer.model.objects import Taint
from streamer.model.pod import Toleration
from tests.support import api_objects as api
from tests.support.building import DRAIN, check, moves, node, replicas
from tests.support.outcomes import detail, slimmed
from tests.support.scenarios import DRAINING_ONE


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
    report = check([node("n1", taints=(DRAIN,)), target, *replicas("web", "n1", tolerations=tolerant)], **DRAINING_ONE)
    assert moves(report) == [("web-0", "n2")] if moved else "would accept n2" in detail(report)
