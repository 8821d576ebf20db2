"""Slim objects made from manifests, and what `check` says of a cluster with one violation."""

import msgspec

from streamer.kube.slimming import Slimmer
from tests.support.api_objects import api_object

DRAINING = {"only": ("NodeTaints",), "evict": ("NodeTaints",)}


def slimmed(manifest):
    return Slimmer().slim(manifest["kind"], msgspec.json.encode(manifest))


def slim(kind, name, annotations=None, **parts):
    metadata = {"annotations": annotations or {}} | ({} if kind == "Namespace" else {"namespace": "shop"})
    return slimmed(api_object(kind, name, metadata, **parts))


def held(report):
    assert not report.evictions
    [violation] = report.violations
    return violation


def detail(report):
    return held(report).blocked_detail
