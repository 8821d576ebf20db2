"""Holds what the parts of the informer share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from streamer.kafka.log import Log
from streamer.kafka.topics import Topic
from streamer.kube.api import Api
from streamer.kube.lease import Lease
from streamer.roles.informer.metrics import InformerMetrics
from streamer.settings.schema import Settings


@dataclass(frozen=True)
class InformerContext:
    settings: Settings
    cluster: str
    clock: Callable[[], float]
    api: Api
    log: Log
    topic: Topic  # The cluster's events topic.
    lease: Lease
    metrics: InformerMetrics
    heartbeat_due: asyncio.Event = field(default_factory=asyncio.Event)  # Set it to have the next one sent at once.
