"""Reads saved clusters: the output of `kubectl get` or of the API, in JSON or YAML."""

from streamer.kube.dumps.cluster import COMPLETE_DUMP_COMMAND, Dump, read_dump
from streamer.kube.dumps.files import InputError

__all__ = ["COMPLETE_DUMP_COMMAND", "Dump", "InputError", "read_dump"]
