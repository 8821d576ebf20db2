"""Provides the log that joins the roles. log.py defines it, and broker/ (Kafka) and memory.py implement it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamer.kafka.log import Log
from streamer.kafka.memory import MemoryLog
from streamer.settings.schema import Settings


@asynccontextmanager
async def open_log(settings: Settings) -> AsyncIterator[Log]:
    """Opens the brokers that the settings name, or else a log in memory. It connects only when first used."""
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
