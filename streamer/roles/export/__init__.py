"""Copies one cluster's public records from the log in memory to topics that the whole fleet shares."""

from streamer.roles.export.role import exporting

__all__ = ["exporting"]
