"""Builders of Kubernetes manifests. Keyword arguments in camelCase go into the pod's spec as they are."""

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


def manifest(api_version, kind, name, namespace=None, labels=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | ({"labels": labels} if labels else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace(name, labels=None):
    return manifest("v1", "Namespace", name, labels=labels)


def node(name, *, zone=None, labels=None, cpu="4", memory="16Gi", pods=110, taints=(), cordoned=False, ready=True):
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods)}
    return manifest(
        "v1",
        "Node",
        name,
        labels={HOST: name} | ({ZONE: zone} if zone else {}) | (labels or {}),
        spec={"taints": list(taints), "unschedulable": cordoned},
        status={"capacity": room, "allocatable": dict(room), "conditions": [{"type": "Ready", "status": str(ready)}]},
    )


def template(app, *, labels=None, annotations=None, cpu="100m", memory="64Mi", **spec):
    """A pod template labelled app=APP."""
    container = {"name": "main", "image": app, "resources": {"requests": {"cpu": str(cpu), "memory": memory}}}
    return {
        "metadata": {"labels": {"app": app} | (labels or {}), "annotations": annotations or {}},
        "spec": {"containers": [container], **spec},
    }


def pod(name, *, app=None, node=None, namespace="default", **options):
    """A pod with no owner, already bound if `node` is given."""
    made = template(app or name, **options, **({"nodeName": node} if node else {}))
    made["metadata"] |= {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", **made}


def deployment(name, replicas, *, namespace="default", **options):
    return _workload("Deployment", name, replicas, namespace, options)


def stateful_set(name, replicas, *, namespace="default", **options):
    return _workload("StatefulSet", name, replicas, namespace, options, podManagementPolicy="Parallel")


def disruption_budget(app, *, namespace="default", **limit):
    """Give `minAvailable` or `maxUnavailable`."""
    return manifest("policy/v1", "PodDisruptionBudget", app, namespace, spec={"selector": selector(app), **limit})


def selector(app):
    return {"matchLabels": {"app": app}}


def near(app, key=HOST):
    """An `affinity` that requires a pod of `app` in the same domain."""
    return {"podAffinity": _required(app, key)}


def apart(app, key=HOST):
    """An `affinity` that forbids a pod of `app` in the same domain."""
    return {"podAntiAffinity": _required(app, key)}


def spread(app, key=ZONE, max_skew=1, **fields):
    """One hard entry for `topologySpreadConstraints`."""
    hard = {"maxSkew": max_skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {**hard, "labelSelector": selector(app), **fields}


def is_ready(pod) -> bool:
    conditions = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", ())}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def _required(app, key):
    return {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector(app), "topologyKey": key}]}


def _workload(kind, name, replicas, namespace, options, **fields):
    spec = {"replicas": replicas, "selector": selector(name), "template": template(name, **options), **fields}
    return manifest("apps/v1", kind, name, namespace, spec=spec)
