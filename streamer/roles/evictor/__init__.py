"""The evictor: the last gate before a pod is touched. Whatever a processor orders, it can do only bounded harm."""

from streamer.roles.evictor.role import run_evictor

__all__ = ["run_evictor"]
