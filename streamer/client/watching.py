"""Shows the open violations, and then every public record as it is written."""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import aclosing

import structlog

from streamer.client.public_topics import PublicTopics
from streamer.client.record_filter import RecordFilter
from streamer.kafka.log import Batch, Entry, Log, LogError, MissingTopic
from streamer.kafka.reading import look_up_offsets, open_reader, read_back_topics
from streamer.model.records import Eviction, Landing, PublicRecord, Result, Violation, resolved

DISCOVER_EVERY = 5.0
POLL_SECONDS = 0.5
LOOK_BACK = 3600.0  # For the commands that results and landings will refer to.
COMMAND_WAIT = 3.0  # A result can overtake its command, which is on another topic.
MAX_COMMANDS = 20_000

logger = structlog.get_logger()


class RecordWatcher:
    """Follows the public topics for `streamer watch`, and shows each record that passes the filter."""

    def __init__(
        self, log: Log, public: PublicTopics, wanted: RecordFilter, show: Callable[[PublicRecord], None]
    ) -> None:
        self._log, self._public, self._wanted, self._show = log, public, wanted, show
        self._clock = asyncio.get_running_loop().time
        self._open: dict[bytes, Violation] = {}
        self._commands: OrderedDict[tuple[str, str], Eviction] = OrderedDict()
        self._awaiting_command: deque[tuple[float, Result | Landing]] = (
            deque()
        )  # With when to stop waiting for the command.
        self._live = False

    async def run(self) -> None:
        """Until cancelled. A broker that can't be read at the start is an error; a later outage is waited out."""
        async with open_reader(self._log, await self._catch_up()) as reader:
            discover_at = self._clock() + DISCOVER_EVERY
            while True:
                self._take(await reader.poll(POLL_SECONDS))
                if self._clock() >= discover_at:
                    for topic in await self._new_topics():
                        reader.seek(topic, 0)
                    discover_at = self._clock() + DISCOVER_EVERY

    async def _catch_up(self) -> dict[str, int]:
        public, log, since = self._public, self._log, time.time() - LOOK_BACK
        if not await public.discover():
            logger.warning("none of the topics exists yet, or the ACLs hide them; waiting")
        commands = public.topics_of(Eviction)
        answers = [topic for topic in public.topics_of(Result) if topic not in commands]
        ends = await look_up_offsets(log.end, answers)
        offsets = await look_up_offsets(lambda topic: log.offset_at(topic, since), commands)
        offsets |= dict.fromkeys(public.topics_of(Violation), 0)
        async with aclosing(read_back_topics(log, offsets)) as batches:
            async for batch in batches:
                self._take([batch])
        self._live = True
        for violation in sorted(self._open.values(), key=lambda violation: violation.since):
            self._show_if_wanted(violation)
        logger.info("watching", topics=len(public.known))
        return offsets | ends

    async def _new_topics(self) -> list[str]:
        try:
            return await self._public.discover()
        except LogError as error:
            self._public.warnings.failed(error)
            return []

    def _take(self, batches: list[Batch]) -> None:
        for batch in batches:
            if batch.error and not isinstance(batch.error, MissingTopic):  # A retired cluster's topics may be deleted.
                self._public.warnings.failed(batch.error)
        entries = [(batch.topic, entry) for batch in batches for entry in batch.entries]
        for topic, entry in sorted(entries, key=lambda pair: pair[1].timestamp):
            self._take_entry(topic, entry)
        self._release_answers()

    def _take_entry(self, topic: str, entry: Entry) -> None:
        key = entry.key or b""
        match record := self._public.read(topic, entry):
            case Violation(state="open"):
                if self._open.get(key) != record:
                    self._open[key] = record
                    self._show_if_wanted(record)
            case Violation():
                self._open.pop(key, None)
                self._show_if_wanted(record)
            case Eviction() if (record.cluster, record.id) not in self._commands:
                self._commands[record.cluster, record.id] = record
                if len(self._commands) > MAX_COMMANDS:
                    self._commands.popitem(last=False)
                self._show_if_wanted(record)
            case Result() | Landing() if self._live:
                self._awaiting_command.append((self._clock() + COMMAND_WAIT, record))
            case None if entry.value is None and (ended := self._open.pop(key, None)):
                self._show_if_wanted(resolved(ended))
        self._release_answers()

    def _release_answers(self) -> None:
        while self._awaiting_command:
            deadline, answer = self._awaiting_command[0]
            command = self._commands.get((answer.cluster, answer.eviction))
            if command is None and self._clock() < deadline:
                return
            self._awaiting_command.popleft()
            self._show_if_wanted(answer, command)

    def _show_if_wanted(self, record: PublicRecord, command: Eviction | None = None) -> None:
        if self._live and self._wanted.covers(command or record):
            self._show(record)
