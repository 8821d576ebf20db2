"""An operator's changes to the fleet, on the log in memory."""

from msgspec import UNSET
from msgspec.structs import replace

from streamer.client.fleet import Fleet
from streamer.kafka import cloudevents
from streamer.kafka.memory import MemoryLog
from streamer.kafka.reading import read_back
from streamer.kafka.topics import Topics
from streamer.model.records import Violation
from streamer.settings.schema import Settings
from tests.kafka.test_cloudevents import VIOLATION


async def test_a_forgotten_clusters_violation_is_resolved_with_no_pods_and_nothing_that_blocks_it():
    log, settings = MemoryLog(), Settings()
    topic = Topics(settings.kafka.topics).violations
    held = replace(VIOLATION, pod_count=3, blocked="Protected", lifted_by="--surge", counts={"a": 3}, needs=None)
    await log.ensure(topic)
    await log.write(topic.name, [cloudevents.encode(held)])

    assert await Fleet(log, settings).forget(held.cluster) == 1

    _, record, tombstone = [entry async for batch in read_back(log, topic.name) for entry in batch.entries]
    ended = cloudevents.decode(record, Violation)
    assert (ended.id, ended.state, ended.resolution) == (held.id, "resolved", "Gone")
    assert (ended.pods, ended.pod_count, ended.blocked, ended.blocked_detail) == ([], 0, None, None)
    assert (ended.counts, ended.needs, ended.lifted_by) == (UNSET, UNSET, UNSET)
    assert (tombstone.key, tombstone.value) == (record.key, None)
