"""Mirrors the violations topic. Every write to that topic goes through here."""

from msgspec import UNSET
from msgspec.structs import replace

from streamer.model.records import Resolution, Violation, resolved


class PublishedViolations:
    """Knows what the violations topic has, and queues a record only where it differs from that."""

    def __init__(self) -> None:
        self.open: dict[str, Violation] = {}  # What the topic holds, as far as we know.
        self._unchecked: set[str] = set()  # Ids that somebody else wrote, or that a former owner left.
        self._outbox: list[Violation] = []

    def see(self, id: str, violation: Violation | None) -> None:
        if violation is None or violation.state == "resolved":
            self.open.pop(id, None)
        else:
            self.open[id] = violation
        self._unchecked.add(id)

    @property
    def has_unchecked(self) -> bool:
        return bool(self._unchecked)

    def take_unchecked(self) -> list[str]:
        taken, self._unchecked = sorted(self._unchecked), set()
        return taken

    def is_open_since(self, id: str, time: float) -> bool:
        return id in self.open and self.open[id].since.timestamp() <= time

    def post(self, violation: Violation) -> None:
        if self.open.get(violation.id) != violation:
            self.open[violation.id] = violation
            self._outbox.append(violation)

    def resolve(self, id: str, why: Resolution) -> None:
        self._outbox.append(resolved(replace(self.open.pop(id), id=id), why))

    def mark_stale(self, detail: str) -> None:
        for violation in list(self.open.values()):
            if violation.blocked != "ReportOnly":
                self.post(replace(violation, blocked="Stale", blocked_detail=detail, lifted_by=UNSET))

    def take(self) -> list[Violation]:
        taken, self._outbox = self._outbox, []
        return taken
