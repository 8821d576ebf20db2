"""Tracks the liveness and readiness that the roles report, for /healthz and /readyz."""

import time
from collections.abc import Callable

from streamer.settings.values import format_duration

STUCK_AFTER = 120.0


class Probe:
    """Tracks the liveness and readiness of one loop. It starts alive and not ready."""

    def __init__(self, stuck_after: float | None, clock: Callable[[], float]) -> None:
        self._stuck_after = stuck_after
        self._clock = clock
        self._last_progress = clock()
        self.waiting_for: str | None = "starting"

    def progress(self) -> None:
        """Call it on every turn of the loop, an idle or failed one too: a restart cures no outage."""
        self._last_progress = self._clock()

    def ready(self) -> None:
        """The role has caught up, or is a standby."""
        self.waiting_for = None

    def not_ready(self, why: str) -> None:
        self.waiting_for = why

    def report(self, problem: str | None) -> None:
        """Records progress, and is ready unless there is a problem."""
        self.progress()
        self.waiting_for = problem

    @property
    def stuck(self) -> str | None:
        silent = self._clock() - self._last_progress
        if self._stuck_after is None or silent <= self._stuck_after:
            return None
        return f"no progress for {format_duration(round(silent))}"


class Health:
    """Collects a process's probes, and lists those that fail."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._probes: dict[str, Probe] = {}

    def probe(self, name: str, stuck_after: float | None = STUCK_AFTER) -> Probe:
        """A new probe, in place of any earlier one of that name. With None it bears on readiness alone."""
        self._probes[name] = Probe(stuck_after, self._clock)
        return self._probes[name]

    def stuck(self) -> list[str]:
        return [f"{name}: {why}" for name, probe in self._probes.items() if (why := probe.stuck)]

    def unready(self) -> list[str]:
        if not self._probes:
            return ["starting"]
        return [f"{name}: {probe.waiting_for}" for name, probe in self._probes.items() if probe.waiting_for is not None]
