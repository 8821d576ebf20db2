"""API objects as plain dicts, with only what a test cares about."""

CREATED = "2026-01-05T08:00:00Z"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
READY = {"type": "Ready", "status": "True"}


def api_object(kind, name, metadata=None, api_version="v1", **parts):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **parts}


def node(name, labels=None, metadata=None, **spec):
    status = {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}, "conditions": [dict(READY)]}
    return api_object(
        "Node", name, {"labels": {HOST: name, **(labels or {})}, **(metadata or {})}, spec=spec, status=status
    )


def owned_by(kind, name, api_version="apps/v1"):
    return {
        "ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": True}]
    }


def container(name="main", requests=None, limits=None, **more):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"name": name, "image": f"example.com/{name}:1", "resources": resources, **more}


def pod(name="web-0", on="n1", metadata=None, status=None, namespace="shop", **spec):
    app = name.rpartition("-")[0]
    own = {"namespace": namespace, "uid": f"uid-{name}", "creationTimestamp": CREATED, "labels": {"app": app}}
    return api_object(
        "Pod",
        name,
        own | owned_by("ReplicaSet", app) | (metadata or {}),
        spec={"containers": [container()], **({"nodeName": on} if on else {}), **spec},
        status={"phase": "Running", "conditions": [dict(READY)]} if status is None else status,
    )


def apart(app, key=HOST):
    return {"podAntiAffinity": {REQUIRED: [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}]}}


def spread(app, key=ZONE, **more):
    selector = {"matchLabels": {"app": app}}
    return [{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector, **more}]


def as_list(items):
    """In kubectl's order, with `kind` after `items`."""
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


def crowded_cluster():
    """Two of web's three replicas share n1, against their anti-affinity, and n3 is free."""
    pods = [pod(f"web-{n}", on, affinity=apart("web")) for n, on in enumerate(("n1", "n1", "n2"))]
    return [api_object("Namespace", "shop"), *(node(f"n{n}", {ZONE: f"z{n}"}) for n in (1, 2, 3)), *pods]
