"""Runs the informer, the processor and the evictor of one cluster in one process, on one log."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import get_args

from streamer.kafka.cloudevents import Unreadable, decode
from streamer.kafka.log import Log
from streamer.kafka.reading import POLL_SECONDS, open_reader
from streamer.kafka.topics import Topics
from streamer.kube.api import Api
from streamer.model.records import PublicRecord
from streamer.roles.evictor import run_evictor
from streamer.roles.informer import run_informer
from streamer.roles.processor import Processor
from streamer.runtime.lifecycle import Runtime
from streamer.runtime.retry import retry


async def run_standalone(
    runtime: Runtime, log: Log, api: Api, show: Callable[[PublicRecord], None], *, execute: bool
) -> None:
    """Runs until cancelled, and gives `show` each of the cluster's public records from now on."""
    cluster = runtime.settings.cluster
    assert cluster is not None
    processor = Processor(runtime, log, only=cluster)
    topics = Topics(runtime.settings.kafka.topics)
    ends = {}
    for topic in (topics.violations, topics.evictions(cluster), topics.results(cluster)):
        await retry(partial(log.ensure, topic))
        ends[topic.name] = await retry(partial(log.end, topic.name))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_show_records(log, ends, cluster, show))
        tasks.create_task(processor.gc.run())
        tasks.create_task(processor.run())
        tasks.create_task(run_informer(runtime, log, api))
        tasks.create_task(run_evictor(runtime, log, api, execute=execute))


async def _show_records(log: Log, offsets: dict[str, int], cluster: str, show: Callable[[PublicRecord], None]) -> None:
    """Shows new records. It skips errors silently, because the roles read these topics too and report them."""
    async with open_reader(log, offsets) as reader:
        while True:
            entries = [entry for batch in await reader.poll(POLL_SECONDS) for entry in batch.entries]
            for entry in sorted(entries, key=lambda entry: entry.timestamp):
                with contextlib.suppress(Unreadable):
                    record: PublicRecord = decode(entry, *get_args(PublicRecord))
                    if record.cluster == cluster:
                        show(record)
