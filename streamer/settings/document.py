"""A settings file's YAML, read without guessing types: `off`, `22:00` and `007` stay as they were written."""

from collections.abc import Iterator
from typing import Any

import yaml

from streamer.settings.given import Given, SettingsError

MAX_BYTES = 1024 * 1024  # A ConfigMap's own limit.
MAX_DEPTH = 20
MAX_VALUES = 100_000  # With aliases expanded.

_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE = "<<"


def parse_document(content: bytes, name: str) -> Given:
    if len(content) > MAX_BYTES:
        raise SettingsError(f"{name}: larger than the limit of 1 MiB for a settings file")
    try:
        documents = _Reader(content, name).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content, name) from None
    except yaml.reader.ReaderError as error:
        raise SettingsError(f"{name}: not text at byte {error.position} ({error.reason}); save it as UTF-8") from None
    if len(documents) > 1:
        raise documents[1].error("a second YAML document starts here; a settings file holds one")
    return documents[0] if documents else Given(None, name)


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes, name: str) -> SettingsError:
    line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
    problem = f"{error.problem} {error.context or ''}".strip()
    if error.context_mark and error.problem_mark and error.context_mark.line != error.problem_mark.line:
        problem += f" from line {error.context_mark.line + 1}"
    fix = "indent with spaces, not tabs, and quote a value that holds ': ' or starts with one of * ! & @ % [ {"
    if "\N{NO-BREAK SPACE}".encode() in content:
        fix = "the file has no-break spaces, as text copied from a web page does: make them plain spaces"
    return SettingsError(f"{name}{line}: not valid YAML ({problem}); {fix}")


class _Reader:
    """Works on the parser's events, so that the limits apply before anything large or deep is built."""

    def __init__(self, content: bytes, name: str) -> None:
        self._events: Iterator[Any] = yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        self._name = name
        self._anchors: dict[str, tuple[Given, int]] = {}  # With the number of values in each.
        self._values = 0

    def documents(self) -> list[Given]:
        found = [self._read(event, "", 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        return [document for document in found if document.value is not None]

    def _place(self, event: Any, key: str) -> Given:
        return Given(None, f"{self._name}:{event.start_mark.line + 1}", key)

    def _read(self, event: Any, key: str, depth: int) -> Given:
        here = self._place(event, key)
        if depth > MAX_DEPTH:
            raise here.error(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise here.error(f"*{event.anchor} names no earlier anchor; quote a value that starts with *")
            given, size = self._anchors[event.anchor]
            self._count(size, here)
            return given._replace(origin=here.origin, key=key)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise here.error(f"{event.tag} is read as a YAML tag; quote a value that starts with !")
        before = self._values
        self._count(1, here)
        if isinstance(event, yaml.MappingStartEvent):
            here = here._replace(value=self._mapping(key, depth + 1))
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._until(yaml.SequenceEndEvent))
            here = here._replace(value=[self._read(item, f"{key}[{index}]", depth + 1) for index, item in items])
        elif event.style or event.value not in _NULLS:
            here = here._replace(value=event.value, in_quotes=bool(event.style))
        if event.anchor:
            self._anchors[event.anchor] = here, self._values - before
        return here

    def _mapping(self, parent: str, depth: int) -> dict[str, Given]:
        entries: dict[str, Given] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._place(event, parent).error("a key must be a plain name; is a {{ template }} left unfilled?")
            name = event.value
            here = self._place(event, f"{parent}.{name[:80]}" if parent else name[:80])
            if name in entries:
                raise here.error(f"given twice, first at {entries[name].origin}; keep one, or merge the two")
            entries[name] = self._read(next(self._events), here.key, depth)._replace(origin=here.origin)
        merged = entries.pop(_MERGE, None)
        if merged is None:
            return entries
        for source in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(source.value, dict):
                raise merged.error("only mappings can be merged")
            entries = source.value | entries
        return entries

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _count(self, values: int, here: Given) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise here.error(f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")
