"""Converts the API server's JSON to slim objects, decoding only the fields that streamer uses."""

from streamer.kube.slimming.decoding import MalformedObject
from streamer.kube.slimming.slimmer import ApiStatus, Page, Slimmer, WatchEvent

__all__ = ["ApiStatus", "MalformedObject", "Page", "Slimmer", "WatchEvent"]
