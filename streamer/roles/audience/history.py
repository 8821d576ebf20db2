"""One workload's evictions, each with what became of it."""

from dataclasses import dataclass

from streamer.model.errors import StreamerError
from streamer.model.records import Eviction, Landing, Result
from streamer.roles.audience.selection import Selection
from streamer.roles.audience.sources import Audience


@dataclass
class Story:
    command: Eviction  # A surge's renewals belong to the story of its first command.
    result: Result | None = None
    landing: Landing | None = None


async def history(audience: Audience, selection: Selection) -> list[Story]:
    """The oldest first."""
    await audience.discover()
    if not audience.holding(Eviction):
        raise StreamerError(
            "no topic of evictions was found; check --cluster and the ACLs, "
            "and for clusters that export, set kafka.topics.sharedEvictions and sharedResults"
        )
    by_command: dict[tuple[str, str], Story] = {}
    stories: list[Story] = []
    async for record in audience.all_records(audience.holding(Eviction)):
        if isinstance(record, Eviction) and selection.covers(record) and (record.cluster, record.id) not in by_command:
            story = by_command.get((record.cluster, record.renews or ""))
            if story is None:
                stories.append(story := Story(record))
            by_command[record.cluster, record.id] = story
    if not stories:
        return []

    concerned = {None, *(story.command.cluster for story in stories)}
    answered: set[tuple[str, str]] = set()
    topics = [topic for topic in audience.holding(Result) if audience.sources[topic].cluster in concerned]
    async for record in audience.all_records(topics):
        if isinstance(record, Result | Landing) and (story := by_command.get(key := (record.cluster, record.eviction))):
            if isinstance(record, Landing):
                story.landing = story.landing or record
            elif key not in answered:
                answered.add(key)
                # Of a renewed move's results, the one that evicted the pod says most, and else the last.
                if story.result is None or story.result.outcome != "Evicted":
                    story.result = record
    return sorted(stories, key=lambda story: story.command.issued)
