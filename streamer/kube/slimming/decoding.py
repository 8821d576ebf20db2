"""Decodes JSON into typed shapes: quickly if it is the API server's, and leniently if people or tools edited it."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from streamer.model.errors import StreamerError

T = TypeVar("T")

# Where Kubernetes reads a null as the empty string. Anywhere else a null is the same as no field.
_HOLDERS_OF_TEXT = frozenset({"labels", "annotations", "matchLabels", "nodeSelector", "values"})


class MalformedObject(StreamerError):
    """The bytes are not the Kubernetes object that they were taken for."""


class Shape(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Names the fields that we read of some part of an API object. The decoder skips the rest."""


def lenient_decoder(shape: type[T]) -> Callable[[bytes], T]:
    """Returns a decoder that also accepts nulls and mistyped scalars. It raises ValueError or RecursionError."""
    decode = msgspec.json.Decoder(shape, strict=False).decode

    def decode_leniently(raw: bytes) -> T:
        try:
            return decode(raw)
        except msgspec.ValidationError:
            return decode(msgspec.json.encode(load_as_text(raw)))

    return decode_leniently


def load_as_text(raw: bytes) -> Any:
    """Parses JSON with nulls dropped and each scalar kept as text, which a lax decoder converts to any type."""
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
