"""The log that joins the roles: its protocol (log.py), on a Kafka broker (broker/) or in memory (memory.py)."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamer.kafka.log import Log
from streamer.kafka.memory import MemoryLog
from streamer.settings.schema import Settings


@asynccontextmanager
async def open_log(settings: Settings) -> AsyncIterator[Log]:
    """The brokers that the settings name, else a log in memory. Connections are made when they are first needed."""
    log: Log
    if settings.brokers:
        from streamer.kafka.broker.log import BrokerLog  # Importing aiokafka costs 0.1 s and 24 MB.

        log = BrokerLog(settings.brokers, settings.kafka)
    else:
        log = MemoryLog()
    try:
        yield log
    finally:
        await log.close()
