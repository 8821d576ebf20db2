"""Builders of slim objects and settings for the core's tests."""

from datetime import UTC, datetime

import msgspec

from streamer.engine.audit import Audit
from streamer.model.labels import HOSTNAME, ZONE, Requirement, selector_of
from streamer.model.objects import Node, PodDisruptionBudget, Taint
from streamer.model.pod import Owner, Pod, PodSpec, PodTerm, Spread
from streamer.settings.schema import PROTECTIONS, Settings
from streamer.settings.values import decode_value

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC).timestamp()
UNPROTECTED = dict.fromkeys(PROTECTIONS, False)
DRAIN = Taint("example.com/drain", "NoSchedule")


def select(**labels):
    return selector_of(Requirement(key, "In", (value,)) for key, value in labels.items())


def term(app, key=HOSTNAME, **more):
    return PodTerm(key, select(app=app), **more)


def spread(app, key=ZONE, max_skew=1, **more):
    return Spread(key, max_skew, select(app=app), **more)


def node(name, zone=None, cpu=8, labels=None, **more):
    labels = {HOSTNAME: name} | ({ZONE: zone} if zone else {}) | (labels or {})
    return Node(name=name, labels=labels, allocatable={"cpu": cpu * 1000, "memory": 2**36, "pods": 110}, **more)


def replicas(app, *nodes, revision="r1", first=0, pod=None, **spec):
    """A Deployment's pods, one for each node named. `pod` overrides fields of each."""
    shared = PodSpec(**{"requests": (("cpu", 1000),), "images": (app,)} | spec)
    return [
        Pod(
            **{
                "namespace": "shop",
                "name": f"{app}-{index}",
                "uid": f"uid-{app}-{index}",
                "spec": shared,
                "labels": {"app": app, "pod-template-hash": revision},
                "owner": Owner("ReplicaSet", f"{app}-{revision}", f"uid-{app}-{revision}"),
                "created": datetime(2026, 1, 1, tzinfo=UTC),
                "node": on,
                "phase": "Running" if on else "Pending",
                "ready": on is not None,
            }
            | (pod or {})
        )
        for index, on in enumerate(nodes, first)
    ]


def budget(app, allowed, healthy=2, desired=2, **more):
    more = {"name": app} | more
    return PodDisruptionBudget(
        namespace="shop", selector=select(app=app), allowed=allowed, healthy=healthy, desired=desired, **more
    )


def settings(*scopes, only=(), evict=(), lift=(), timings=None, **scope):
    """`scope` is the fleet's, as a settings file would word it."""
    fleet = {"rules": {rule: {"mode": "evict"} for rule in evict}, "protections": dict.fromkeys(lift, False)} | scope
    document = {"onlyRules": list(only), "timings": timings or {}, "policy": [fleet, *scopes]}
    return msgspec.convert(document, Settings, dec_hook=decode_value)


def check(objects, *scopes, **options):
    return Audit("test", settings(*scopes, **options), objects, NOW).plan()


def moves(report):
    return [(eviction.pod.removeprefix("shop/"), eviction.target) for eviction in report.evictions]


def blocked(report):
    return {
        (violation.workload.partition("/")[2], violation.rule): violation.blocked for violation in report.violations
    }
