"""Reads recordings of `kubectl get --watch --output-watch-events -o json` as one sequence of timed events."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, field

from streamer.kube.dumps.cluster import version_number
from streamer.kube.dumps.documents import CutShort, Document, documents, header_of, is_list, objects
from streamer.kube.dumps.files import Source, Warn, read_sources
from streamer.kube.slimming import MalformedObject, Slimmer, WatchEvent
from streamer.kube.slimming.decoding import Shape, lenient_decoder
from streamer.kube.slimming.metadata import in_utc

RECORD_COMMAND = "kubectl get KIND --all-namespaces --watch --output-watch-events -o json"


class RecordedEvent(NamedTuple):
    kind: str
    event: WatchEvent
    version: int  # Its own resourceVersion, else that of the change before it in its file.
    time: float | None  # The newest timestamp in the object.


class Recording(NamedTuple):
    """Holds the initial list and the changes that followed it."""

    listing: list[RecordedEvent]  # The cluster as it was when the recording began.
    changes: list[RecordedEvent]

    @property
    def start(self) -> float:
        """The listing's newest timestamp; failing that the first in the changes; failing that the epoch."""
        listed = [change.time for change in self.listing if change.time is not None]
        return max(listed) if listed else next((each.time for each in self.changes if each.time is not None), 0.0)


def read_recording(names: Iterable[str], slimmer: Slimmer, warn: Warn) -> Recording:
    """Each file keeps its own order, and the order of the names makes no difference."""
    files = {source.name: _read_file(source, slimmer, warn) for source in read_sources(names, warn)}
    parts = [files[name] for name in sorted(files)]
    return Recording(_merge(part.listing for part in parts), _merge(part.changes for part in parts))


def _merge(files: Iterable[list[RecordedEvent]]) -> list[RecordedEvent]:
    return list(heapq.merge(*files, key=lambda change: (change.version, change.time or 0)))


def _read_file(source: Source, slimmer: Slimmer, warn: Warn) -> Recording:
    recording = Recording([], [])
    part, version, whole = recording.listing, 0, 0
    try:
        for document in documents(source):
            for change_type, kind, raw, index in _events(document):
                if change_type != "ADDED":
                    part = recording.changes
                try:
                    event = slimmer.event(kind, change_type, raw)
                    if event.status is not None:
                        said = event.status.message or event.status.reason
                        warn(str(document.error(f"the watch failed here, so changes may be missing: {said}")))
                    elif event.name:
                        version = version_number(event.resource_version) or version
                        part.append(RecordedEvent(kind, event, version, _newest_time(raw)))
                except MalformedObject as error:
                    raise document.error(str(error), index) from None
            whole += 1
    except CutShort as cut:
        if not whole:
            raise  # Not even one event: more likely a cut dump than a recording stopped by Ctrl-C.
        warn(f"{cut}; playing the events before it")
    return recording


def _events(document: Document) -> Iterator[tuple[str, str, bytes, int | None]]:
    """The type, kind and object of each event that matters. A list, as of a dump, adds each of its items."""
    header = document.header
    if header.items and header_of(document, header.items[0], 0).object:  # An array of events, as `jq -s` makes.
        for item in header.items:
            yield from _events(_part(document, item))
    elif is_list(header):
        for kind, raw, index in objects(document):
            yield "ADDED", kind, raw, index
    elif not isinstance(header.type, str) or not header.object:
        raise document.error(f"not a watch event, which has `type` and `object`; record with `{RECORD_COMMAND}`")
    elif header.type in ("BOOKMARK", "ERROR"):
        yield header.type, "", bytes(header.object), None
    else:
        for kind, raw, _ in objects(_part(document, header.object)):
            yield header.type, kind, raw, None


def _part(document: Document, raw: Raw) -> Document:
    return Document(document.source, document.line, bytes(raw), header_of(document, raw))


class _Timestamps(Shape):
    """Of a condition, or of an entry of managedFields."""

    time: datetime | None = None
    last_transition_time: datetime | None = None
    last_heartbeat_time: datetime | None = None
    last_update_time: datetime | None = None


class _TimedMetadata(Shape):
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    managed_fields: tuple[_Timestamps, ...] = ()


class _TimedStatus(Shape):
    conditions: tuple[_Timestamps, ...] = ()


class _Timed(Shape):
    metadata: _TimedMetadata
    status: _TimedStatus = field(default_factory=_TimedStatus)


_decode_timed = lenient_decoder(_Timed)


def _newest_time(raw: bytes) -> float | None:
    try:
        timed = _decode_timed(raw)
        metadata = timed.metadata
        stamps = [metadata.creation_timestamp]
        for each in (*metadata.managed_fields, *timed.status.conditions):
            stamps += (each.time, each.last_transition_time, each.last_heartbeat_time, each.last_update_time)
        times = [in_utc(stamp).timestamp() for stamp in stamps if stamp is not None]
        if metadata.deletion_timestamp is not None:  # It lies in the future, at the end of the grace period.
            times.append(in_utc(metadata.deletion_timestamp).timestamp() - metadata.deletion_grace_period_seconds)
    except (ValueError, OverflowError, RecursionError) as error:
        raise MalformedObject(f"not a valid timestamp: {error}") from None
    return max(times, default=None)
