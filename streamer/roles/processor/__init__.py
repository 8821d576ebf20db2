"""The processor: it owns a share of the fleet's clusters, and runs an engine for each between their topics."""

from streamer.roles.processor.role import Processor

__all__ = ["Processor"]
