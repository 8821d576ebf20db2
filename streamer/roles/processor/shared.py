"""What a processor's clusters have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field

from streamer.kafka.clusters_table import ClustersTable
from streamer.kafka.log import GroupMember, Log
from streamer.kafka.topics import Topics
from streamer.retry import ThrottledLogger
from streamer.roles.processor.board import Board
from streamer.roles.processor.feed import Cursor, Feed
from streamer.roles.processor.heap import Heap
from streamer.roles.processor.metrics import Metrics
from streamer.roles.processor.turns import Turns
from streamer.roles.runtime import Runtime


@dataclass(kw_only=True)
class Shared:
    runtime: Runtime
    log: Log
    topics: Topics
    member: GroupMember
    clock: Callable[[], float]
    identity: str
    # Each fetch names every topic of its reader, so the busy ones are kept apart from the many quiet ones.
    events_feed: Feed
    moves_feed: Feed
    fleet_feed: Feed
    board: Board
    board_cursor: Cursor
    register: ClustersTable
    register_cursor: Cursor
    warnings: ThrottledLogger
    metrics: Metrics
    heap: Heap
    turns: Turns = field(default_factory=Turns)
