"""YAML to JSON, built from the C parser's events.

PyYAML's own loaders will not do: they turn the label `1.10` into 1.1, let a repeated key replace the first, overflow
the C stack on deep nesting, and hold a whole dump as objects. Here every scalar but null stays its written text.
"""

from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from streamer.kube.dumps.files import InputError, Source

# Aliases may add this much text, and so many times the file's own length.
ALIAS_ALLOWANCE = 8 << 20
MAX_ALIAS_RATIO = 50

_NODE_WEIGHT = 8  # What a node counts for besides its text.
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


def yaml_as_json(source: Source, max_depth: int) -> Iterator[tuple[int, bytes, list[int]]]:
    """For each document that is not empty: its first line, its JSON, and the first line of each of its items."""
    try:
        yield from _Builder(source, max_depth).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}" if mark else None
        raise InputError(source.name, place, f"not valid YAML or JSON: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = source.text.count(b"\n", 0, error.position) + 1
        raise InputError(source.name, f"line {line}", f"not YAML or JSON text: {error.reason}") from None
    except UnicodeDecodeError as error:  # Of a tag's escapes.
        raise InputError(source.name, None, f"not valid YAML: {error.reason}") from None


class _Builder:
    def __init__(self, source: Source, max_depth: int) -> None:
        self._name = source.name
        self._max_depth = max_depth
        self._next: Any = yaml.CSafeLoader(source.text).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each with its size once written out.
        self._size = 0
        self._allowance = ALIAS_ALLOWANCE + MAX_ALIAS_RATIO * len(source.text)
        self._item_lines: list[int] = []

    def documents(self) -> Iterator[tuple[int, bytes, list[int]]]:
        while (event := self._next()) is not None:
            if isinstance(event, yaml.NodeEvent):
                self._anchors, self._item_lines = {}, []
                value = self._node(event, 0, holds_items=True)
                if value is not None:
                    yield _line(event), self._encode(value, event), self._item_lines

    def _node(self, event: Any, depth: int, holds_items: bool = False) -> Any:
        sort, size_before = type(event), self._size
        self._size += _NODE_WEIGHT
        value: Any
        if sort is yaml.ScalarEvent:
            value = event.value
            self._size += len(value)
            if value in _NULLS and (event.implicit[0] or event.tag == "tag:yaml.org,2002:null"):
                value = None
        elif sort is yaml.AliasEvent:
            return self._alias(event)
        elif depth >= self._max_depth:
            raise self._error(event, f"nested deeper than the limit of {self._max_depth} levels")
        elif sort is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1, holds_items)
        if event.anchor is not None:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, depth)
            if type(event) is yaml.ScalarEvent:
                key = event.value
            elif not isinstance(key, str):
                raise self._error(event, "a key must be text; is this a template that was never filled in?")
            if key in mapping:
                cure = "; put a line of `---` between dumps" if depth == 1 else ""
                raise self._error(event, f"the key {key[:80]!r} appears twice{cure}")
            mapping[key] = self._node(self._next(), depth, depth == 1 and key == "items")
        if "<<" in mapping:
            merged = mapping.pop("<<")
            for defaults in merged if isinstance(merged, list) else [merged]:
                if not isinstance(defaults, dict):
                    raise self._error(event, "`<<` merges mappings only")
                mapping = defaults | mapping
        return mapping

    def _sequence(self, depth: int, holds_items: bool) -> list[Any]:
        sequence = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            value = self._node(event, depth)
            if holds_items:  # As JSON, an object takes a tenth of the memory.
                self._item_lines.append(_line(event))
                value = msgspec.Raw(self._encode(value, event))
            sequence.append(value)
        return sequence

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias *{event.anchor[:80]} has no finished anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._allowance -= size
        if self._allowance < 0:
            raise self._error(event, f"aliases expand it past the limit of {MAX_ALIAS_RATIO} times its size")
        return value

    def _encode(self, value: Any, event: Any) -> bytes:
        try:
            return msgspec.json.encode(value)
        except RecursionError:
            raise self._error(event, f"aliases nest it deeper than the limit of {self._max_depth} levels") from None

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(self._name, f"line {_line(event)}", problem)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
