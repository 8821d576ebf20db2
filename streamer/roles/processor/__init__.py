"""The processor owns a share of the fleet's clusters, and runs an engine for each on its topics."""

from streamer.roles.processor.role import Processor

__all__ = ["Processor"]
