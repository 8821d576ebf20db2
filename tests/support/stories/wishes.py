"""Soft placement rules, for a pod's spec."""

from tests.support.stack import manifests
from tests.support.stack.manifests import HOST


def soft_spread(app, key):
    return manifests.spread(app, key, whenUnsatisfiable="ScheduleAnyway")


def prefers_apart(app, key=HOST, weight=100):
    return {"podAntiAffinity": _preferred(app, key, weight)}


def prefers_near(app, key=HOST, weight=100):
    return {"podAffinity": _preferred(app, key, weight)}


def prefers_nodes(key, value, weight=100):
    term = {"weight": weight, "preference": {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}


def _preferred(app, key, weight):
    term = {"weight": weight, "podAffinityTerm": {"labelSelector": manifests.selector(app), "topologyKey": key}}
    return {"preferredDuringSchedulingIgnoredDuringExecution": [term]}
