"""Finds a workload's eviction commands, and joins each with its result and its landing."""

from dataclasses import dataclass

from streamer.client.public_topics import PublicTopics
from streamer.client.record_filter import RecordFilter
from streamer.model.errors import StreamerError
from streamer.model.records import Eviction, Landing, Result


@dataclass
class HistoryEntry:
    command: Eviction  # A surge's renewals are listed under its first command.
    result: Result | None = None
    landing: Landing | None = None


async def history(public: PublicTopics, wanted: RecordFilter) -> list[HistoryEntry]:
    """The evictions that pass the filter, the oldest first."""
    await public.discover()
    if not public.topics_of(Eviction):
        raise StreamerError(
            "no topic of evictions was found; check --cluster and the ACLs, "
            "and for clusters that export, set kafka.topics.sharedEvictions and sharedResults"
        )
    by_command: dict[tuple[str, str], HistoryEntry] = {}
    entries: list[HistoryEntry] = []
    async for record in public.all_records(public.topics_of(Eviction)):
        if isinstance(record, Eviction) and wanted.covers(record) and (record.cluster, record.id) not in by_command:
            entry = by_command.get((record.cluster, record.renews or ""))
            if entry is None:
                entries.append(entry := HistoryEntry(record))
            by_command[record.cluster, record.id] = entry
    if not entries:
        return []

    concerned = {None, *(entry.command.cluster for entry in entries)}
    answered: set[tuple[str, str]] = set()
    topics = [topic for topic in public.topics_of(Result) if public.known[topic].cluster in concerned]
    async for record in public.all_records(topics):
        if isinstance(record, Result | Landing) and (entry := by_command.get(key := (record.cluster, record.eviction))):
            if isinstance(record, Landing):
                entry.landing = entry.landing or record
            elif key not in answered:
                answered.add(key)
                # A renewed surge has several results. Keep the one that evicted the pod, or else the last.
                if entry.result is None or entry.result.outcome != "Evicted":
                    entry.result = record
    return sorted(entries, key=lambda entry: entry.command.issued)
