"""Defines a reason why a replacement would not start on nodes that the scheduler accepts."""

from typing import NamedTuple

from streamer.model.labels import Selector


class StartFailure(NamedTuple):
    nodes: int
    reason: str
    asks: Selector | None = ()  # What a new node would need in order to pass. None: no new node would.
