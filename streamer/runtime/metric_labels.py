"""Puts the cluster's name on a role's metrics, so that a fleet's can share one Prometheus however it is scraped."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import Metric
from prometheus_client.registry import Collector


def labelled(registry: CollectorRegistry, cluster: str) -> CollectorRegistry:
    """A registry whose metrics appear in `registry` with the label `cluster`."""
    inner = CollectorRegistry()
    registry.register(_Labelled(inner, cluster))
    return inner


class _Labelled(Collector):
    """Collects another registry's metrics, adding the `cluster` label."""

    def __init__(self, inner: CollectorRegistry, cluster: str) -> None:
        self._inner = inner
        self._cluster = cluster

    def collect(self) -> Iterator[Metric]:
        for family in self._inner.collect():
            family.samples = [one._replace(labels={"cluster": self._cluster, **one.labels}) for one in family.samples]
            yield family
