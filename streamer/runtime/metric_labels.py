"""Puts the cluster's name on a role's metrics, so that a fleet's can share one Prometheus however it is scraped."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import Metric


class LabelledRegistry(CollectorRegistry):
    """Holds metrics that appear in `parent` with the label `cluster` added."""

    def __init__(self, parent: CollectorRegistry, cluster: str) -> None:
        super().__init__()
        self._cluster = cluster
        parent.register(self)

    def collect(self) -> Iterator[Metric]:
        for family in super().collect():
            family.samples = [one._replace(labels={"cluster": self._cluster, **one.labels}) for one in family.samples]
            yield family
