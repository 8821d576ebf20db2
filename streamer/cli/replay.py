"""`streamer run --replay`: the core on a recording, with a virtual clock and a dry evictor."""

from collections.abc import Callable, Sequence
from datetime import datetime

from streamer.cli.auditing import DEFAULT_CLUSTER
from streamer.cli.live import LivePrinter, Shown
from streamer.cli.terminal import progress, warn
from streamer.engine.engine import Engine
from streamer.kube.recordings import RECORD_COMMAND, RecordedEvent, Recording, read_recording
from streamer.kube.slimming import Slimmer
from streamer.model.errors import StreamerError
from streamer.model.records import Result, moment
from streamer.settings.schema import Settings


def replay(files: Sequence[str], settings: Settings) -> None:
    """Every file is read before anything is printed, so a bad one gives no partial story."""
    with progress("Reading"):
        recording = read_recording(map(str, files), Slimmer(settings.informer.features), warn)
    kinds = {change.kind for part in recording for change in part}
    if "Node" not in kinds:
        raise StreamerError(f"no nodes in {', '.join(map(str, files))}; record each kind with `{RECORD_COMMAND}`")
    if "Pod" not in kinds:
        warn(f"the recording has no pods; record each kind with `{RECORD_COMMAND}`")
    Player(settings, LivePrinter(settings.output).show).play(recording)


class Player:
    def __init__(self, settings: Settings, show: Callable[[Shown, datetime], None]) -> None:
        self._engine = Engine(settings.cluster or DEFAULT_CLUSTER, settings, heartbeats=False)
        self._show = show
        self._now = 0.0

    def play(self, recording: Recording) -> None:
        self._now = recording.start
        for change in recording.listing:
            self._apply(change)
        self._engine.restored(self._now)
        self._advance()
        for change in recording.changes:
            time = max(self._now, change.time or self._now)
            self._wake_until(time)
            self._now = time
            self._apply(change)
            self._advance()
        self._wake_until(float("inf"))

    def _apply(self, change: RecordedEvent) -> None:
        event = change.event
        if event.object is None:
            self._engine.remove(change.kind, event.namespace, event.name)
        else:
            self._engine.put(event.object)

    def _wake_until(self, time: float) -> None:
        while (wakeup := self._engine.next_wakeup) is not None and wakeup <= time:
            self._now = max(self._now, wakeup)
            self._advance()

    def _advance(self) -> None:
        output, time = self._engine.advance(self._now), moment(self._now)
        records: list[Shown] = [*output.landings, *output.violations]
        for eviction in output.evictions:
            result = Result(
                eviction=eviction.id,
                cluster=eviction.cluster,
                pod=eviction.pod,
                outcome="DryRun",
                message="a replay evicts nothing",
                time=time,
            )
            self._engine.apply_result(result)
            records += (eviction, result)
        for record in records:
            self._show(record, time)
