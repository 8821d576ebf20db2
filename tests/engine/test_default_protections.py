"""Each protection of the contract holds by default, by its name, and can be lifted."""

from datetime import timedelta

import pytest

from streamer.model.objects import Deployment, PersistentVolume, PersistentVolumeClaim
from streamer.model.pod import Owner
from streamer.model.records import moment
from tests.support.building import DRAIN, NOW, check, node, replicas

VOLUME = [PersistentVolume(name="pv"), PersistentVolumeClaim(namespace="shop", name="data", volume="pv", bound=True)]
STATEFUL = {"owner": Owner("StatefulSet", "web")}


def web(**options):
    return replicas("web", "n1", "n2", **options)


def outcome(objects, **options):
    report = check(
        [node("n1", taints=(DRAIN,)), node("n2"), *objects], only=("NodeTaints",), evict=("NodeTaints",), **options
    )
    [violation] = report.violations
    assert bool(report.evictions) == (violation.blocked is None)
    return violation


HELD = [
    ("Ownerless", web(pod={"owner": None})),
    ("Mirror", web(pod={"owner": Owner("Node", "n1"), "mirror": True})),
    ("DaemonSet", web(pod={"owner": Owner("DaemonSet", "web")})),
    ("Job", web(pod={"owner": Owner("Job", "web")})),
    ("CustomOwner", web(pod={"owner": Owner("StrimziPodSet", "web")})),
    ("SystemCritical", web(priority=2_000_000_000)),
    ("SystemNamespace", web(pod={"namespace": "kube-system"})),
    ("PersistentVolume", [*VOLUME, *web(pod={"claims": ("data",)})]),
    ("LocalStorage", web(host_path=True)),
    ("LocalStorage", web(empty_dir=True, pod=STATEFUL)),
    ("ScratchVolume", web(empty_dir=True)),
    ("LastReplica", replicas("web", "n1")),
    ("OptOut", web(pod={"opt_out": "karpenter.sh/do-not-disrupt", "opt_out_until": moment(NOW + 1)})),
    ("RollingOut", [*web(), *replicas("web", "n2", revision="r2", first=2)]),
    ("RollingOut", [*web(), Deployment(namespace="shop", name="web", replicas=2, rolling_out=True)]),
    ("WorkloadDegraded", [*web(), Deployment(namespace="shop", name="web", replicas=3)]),
    ("WorkloadDegraded", [*replicas("web", "n1", *["n2"] * 5), *replicas("web", None, first=9)]),
    ("WorkloadDegraded", [*web(), *replicas("web", "n2", first=2, pod={"ready": False})]),
]


@pytest.mark.parametrize(("protection", "objects"), HELD, ids=[name for name, _ in HELD])
def test_it_holds_until_it_is_lifted(protection, objects):
    violation = outcome(objects)
    assert violation.blocked == (protection if protection in ("RollingOut", "WorkloadDegraded") else "Protected")
    assert violation.blocked_detail.startswith(protection)
    assert violation.lifted_by == f"--unprotect {protection}"
    assert outcome(objects, lift=(protection,)).blocked is None


@pytest.mark.parametrize(
    "objects",
    [
        web(priority=1_999_999_999),
        web(pod={"owner": Owner("ReplicationController", "web")}),
        web(pod={"opt_out": "karpenter.sh/do-not-disrupt", "opt_out_until": moment(NOW) - timedelta(seconds=1)}),
        replicas("web", "n1", pod={"ready": False}),
        [
            *replicas("web", "n1", *["n2"] * 8, requests=()),
            *replicas("web", "n2", first=9, requests=(), pod={"ready": False}),
        ],
        [*web(), *replicas("web", "n2", revision="r0", first=2, pod={"terminating": True})],
    ],
    ids=["just below critical", "controller", "opt-out over", "unready", "a tenth unready", "old revision leaving"],
)
def test_just_outside_a_protection_the_pod_moves(objects):
    assert outcome(objects).blocked is None


def test_a_listed_kind_is_no_custom_owner():
    assert outcome(web(pod={"owner": Owner("CloneSet", "web")}), movableKinds=["CloneSet"]).blocked is None
