"""Typed decoding that is quick on the API server's JSON and forgiving of what people and their tools make of it."""

import json
from typing import Any, Generic, TypeVar

import msgspec

from streamer.model.errors import StreamerError

T = TypeVar("T")

# Where Kubernetes reads a null as the empty string. Anywhere else a null is the same as no field.
_HOLDERS_OF_TEXT = frozenset({"labels", "annotations", "matchLabels", "nodeSelector", "values"})


class MalformedObject(StreamerError):
    """The bytes are not the Kubernetes object that they were taken for."""


class Shape(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """The fields that we read of some part of an API object. The decoder skips the rest."""


class Reader(Generic[T]):
    def __init__(self, shape: type[T]) -> None:
        self._decode = msgspec.json.Decoder(shape, strict=False).decode

    def read(self, raw: bytes) -> T:
        """Raises ValueError or RecursionError."""
        try:
            return self._decode(raw)
        except msgspec.ValidationError:
            return self._decode(msgspec.json.encode(load_as_text(raw)))


def load_as_text(raw: bytes) -> Any:
    """Parse JSON so that no null is left and each scalar is its written text, which a lax decoder makes any type of."""
    return _as_text(json.loads(raw, parse_int=str, parse_float=str), "")


def _as_text(value: Any, field: str) -> Any:
    if isinstance(value, dict):
        keep_nulls = field in _HOLDERS_OF_TEXT
        if field == "volumes" and value.get("emptyDir", "") is None and sum(v is not None for v in value.values()) == 1:
            value["emptyDir"] = {}  # The API server's default for a volume with a name and no source.
        return {key: _as_text(item, key) for key, item in value.items() if item is not None or keep_nulls}
    if isinstance(value, list):
        return [_as_text(item, field) for item in value if item is not None or field in _HOLDERS_OF_TEXT]
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else value
