"""Builds values from the YAML parser's events, for settings files and for dumps.

PyYAML's own loaders will not do: they turn `1.10` into 1.1 and `off` into False, let a repeated key replace the first,
overflow the C stack on deep nesting, and build everything before a limit can apply.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import yaml

NULLS = frozenset({"", "~", "null", "Null", "NULL"})

NodePath = tuple[str | int, ...]  # The keys and indexes that lead to a node.


class YamlReader(ABC):
    """Walks the nodes, and resolves aliases and `<<`. A subclass sets the limits, builds values and words errors."""

    def __init__(self, content: bytes) -> None:
        self._next: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(content).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each anchor's value and size.
        self._size = 0  # Of all that was read, with aliases expanded, in the subclass's unit.

    def documents(self) -> Iterator[tuple[Any, Any]]:
        """Each document's first event and its value."""
        while (event := self._next()) is not None:
            if isinstance(event, yaml.NodeEvent):
                self._anchors = {}
                yield event, self._node(event, ())

    @abstractmethod
    def _enter(self, event: Any, path: NodePath) -> None:
        """Adds a node to `_size` before its children are read, and raises if it breaks a limit."""

    @abstractmethod
    def _value(self, event: Any, path: NodePath, content: Any) -> Any:
        """A node's value. `content` is a scalar's text, a collection of values, or the value that an alias names."""

    @abstractmethod
    def _entry(self, event: Any, path: NodePath, mapping: dict[str, Any]) -> None:
        """Adds to `mapping` the entry whose key is `event`, unless the key is repeated or is not text."""

    @abstractmethod
    def _merged(self, event: Any, value: Any) -> list[dict[str, Any]]:
        """The mappings that a value of `<<` names."""

    def _item(self, event: Any, path: NodePath, value: Any) -> Any:
        """What the sequence at `path` keeps of an item."""
        return value

    def _node(self, event: Any, path: NodePath) -> Any:
        kind, size_before = type(event), self._size
        self._enter(event, path)
        if kind is yaml.ScalarEvent:
            content = event.value
        elif kind is yaml.AliasEvent:
            return self._value(event, path, self._anchors[event.anchor][0])
        elif kind is yaml.MappingStartEvent:
            content = {}
            while type(child := self._next()) is not yaml.MappingEndEvent:
                self._entry(child, path, content)
            for defaults in self._merged(child, content.pop("<<")) if "<<" in content else ():
                content = defaults | content
        else:
            content = []
            while type(child := self._next()) is not yaml.SequenceEndEvent:
                content.append(self._item(child, path, self._node(child, (*path, len(content)))))
        value = self._value(event, path, content)
        if event.anchor is not None:
            self._anchors[event.anchor] = value, self._size - size_before
        return value
