"""Workloads with the owners, placement rules, volumes and priorities of eighteen widely deployed add-ons.

Which of them are `stateless`, and so safe to move, is model-labelled.
"""

from typing import NamedTuple

from tests.support.stack import manifests
from tests.support.stories.wishes import prefers_apart


class AddOn(NamedTuple):
    name: str
    rule: str | None = None  # How its replicas keep apart: "preferred", "required" or "required and spread".
    volumes: tuple[str, ...] = ()
    owner: str = "Deployment"
    critical: bool = False
    system: bool = False  # In kube-system.

    @property
    def stateless(self) -> bool:
        return self.owner == "Deployment"

    @property
    def replicas(self) -> int:
        return 2 if self.stateless else 3


ADD_ONS = [
    AddOn("coredns", "preferred", critical=True, system=True),
    AddOn("ingress-nginx"),
    AddOn("istiod", volumes=("memory",)),
    AddOn("istio-gateway", volumes=("istio-data", "workload-socket", "credential-socket", "workload-certs")),
    AddOn("cert-manager-webhook"),
    AddOn("argocd-repo-server", "preferred", ("tmp",)),
    AddOn("argo-rollouts", volumes=("tmp",)),
    AddOn("kyverno", "preferred", ("tmp",)),
    AddOn("gatekeeper", "preferred", critical=True),
    AddOn("aws-load-balancer", "preferred", critical=True, system=True),
    AddOn("ebs-csi", "preferred", ("socket",), critical=True, system=True),
    AddOn("prometheus", "preferred", ("database",), "StatefulSet"),
    AddOn("strimzi", None, ("claim",), "StrimziPodSet"),
    AddOn("cloudnative-pg", "preferred", ("claim", "scratch"), "Cluster"),
    AddOn("karpenter", "required and spread", critical=True, system=True),
    AddOn("loki-read", "required", ("tmp",)),
    AddOn("redis-ha", "required", ("data",), "StatefulSet"),
    AddOn("vault", "required", ("claim", "home"), "StatefulSet"),
]


def install(stage, add_on):
    name, rule = add_on.name, add_on.rule or ""
    spec = {"volumes": [_volume(stage, name, volume) for volume in add_on.volumes]}
    if rule:
        spec["affinity"] = prefers_apart(name) if rule == "preferred" else manifests.apart(name)
    if "spread" in rule:
        spec["topologySpreadConstraints"] = [manifests.spread(name)]
    if add_on.critical:
        spec["priorityClassName"] = "system-cluster-critical"
    group = {"group": "apart" if "required" in rule else "stacked"}

    if add_on.owner in ("Deployment", "StatefulSet"):
        build = manifests.deployment if add_on.stateless else manifests.stateful_set
        stage.cluster.create(stage.manifest(name, add_on.replicas, build, group, **spec))
        return
    # The garbage collector leaves alone a pod whose owner is of a kind that it does not know.
    owner = {"apiVersion": "operator.example/v1", "kind": add_on.owner, "name": name, "uid": name, "controller": True}
    for number in range(add_on.replicas):
        pod = manifests.pod(f"{name}-{number}", app=name, namespace=stage.namespace, **spec)
        pod["spec"]["nodeSelector"] = stage.pool | group
        pod["metadata"]["ownerReferences"] = [owner]
        stage.cluster.create(pod)


def _volume(stage, app, name):
    if name != "claim":
        return {"name": name, "emptyDir": {"medium": "Memory"} if name == "memory" else {}}
    size, modes = {"storage": "1Gi"}, ["ReadWriteMany"]
    disk = {"capacity": size, "accessModes": modes, "csi": {"driver": "disk.example", "volumeHandle": app}}
    wish = {"resources": {"requests": size}, "accessModes": modes, "volumeName": app}
    claim = manifests.manifest("v1", "PersistentVolumeClaim", app, stage.namespace, spec=wish)
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    stage.cluster.create_all(manifests.manifest("v1", "PersistentVolume", app, spec=disk), claim)
    return {"name": name, "persistentVolumeClaim": {"claimName": app}}
