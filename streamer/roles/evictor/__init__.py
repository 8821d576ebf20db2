"""The evictor checks each command and carries it out. Its checks bound the harm that a faulty processor can do."""

from streamer.roles.evictor.role import run_evictor

__all__ = ["run_evictor"]
