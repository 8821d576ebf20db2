"""Works out what to write so that the shared violations topic agrees with this cluster's local one.

States are kept, not a queue of changes, so an outage of any length costs no more memory than the open violations do.
"""

from msgspec.structs import replace

from streamer.kafka import cloudevents
from streamer.kafka.log import Entry, Message
from streamer.model.records import Violation

MAX_UNSENT_RESOLUTIONS = 5000  # Past it, a violation that came and went within an outage is never exported.


class ViolationDiff:
    """Compares the local and the shared violations topic, and gives the records that make them agree."""

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._prefix = f"{cluster}/".encode()
        self._open: dict[bytes, Violation] = {}
        self._resolved: dict[bytes, Violation] = {}  # Not yet sent, the oldest first.
        self._shared: dict[bytes, Violation | None] = {}  # None: a record that is no open violation of ours.
        self.changed: dict[bytes, None] = {}  # Keys that changed on the local topic, in order.
        self.unchecked: set[bytes] = set()  # Keys that changed on the shared topic.

    def see_local(self, entry: Entry) -> None:
        if entry.key is None or entry.value is None:
            return  # The resolved record before a tombstone says more.
        key, violation = entry.key, cloudevents.decode(entry, Violation)
        self.changed[key] = None
        if violation.state == "open":
            self._open[key] = violation
            return
        self._open.pop(key, None)
        self._resolved[key] = violation
        if len(self._resolved) > MAX_UNSENT_RESOLUTIONS:
            oldest = next(iter(self._resolved))
            del self._resolved[oldest]
            if oldest not in self._open:
                del self.changed[oldest]  # If the topic holds it, it will be found there as a leftover.
                if oldest in self._shared:
                    self.unchecked.add(oldest)

    def see_shared(self, entry: Entry) -> None:
        key = entry.key
        if key is None or not key.startswith(self._prefix):
            return
        if entry.value is None:
            self._shared.pop(key, None)
        else:
            self._shared[key] = self._read(key, entry)
        if key in self._shared or key in self._open:
            self.unchecked.add(key)
        else:
            self.unchecked.discard(key)

    def forget_shared(self) -> None:
        """The shared topic is about to be read anew."""
        self._shared.clear()
        self.unchecked = set(self._open)

    def take_changes(self) -> list[Message]:
        changed, self.changed = self.changed, {}
        messages = []
        for key in changed:
            if resolved := self._resolved.pop(key, None):
                messages += cloudevents.encode_violation(self._with_first_since(key, resolved))
                self._shared.pop(key, None)  # So one that has opened again has its own `since`.
            messages += self._opening(key)
        return messages

    def take_corrections(self) -> tuple[list[Message], list[Message]]:
        """Returns the records to write on the shared topic, and the leftovers: open there, but unknown here.

        Only the engine knows whether a leftover is over, and why, so it is to be written on the local topic.
        """
        unchecked, self.unchecked = self.unchecked, set()
        corrections, leftovers = [], []
        for key in sorted(unchecked - self.changed.keys()):
            if key in self._open:
                corrections += self._opening(key)
            elif leftover := self._shared.get(key):
                leftovers.append(cloudevents.encode(leftover))
            elif key in self._shared:
                corrections.append(cloudevents.violation_tombstone(self._cluster, key))
        return corrections, leftovers

    def _opening(self, key: bytes) -> list[Message]:
        if key not in self._open:
            return []
        violation = self._open[key] = self._with_first_since(key, self._open[key])
        return [] if violation == self._shared.get(key) else [cloudevents.encode(violation)]

    def _with_first_since(self, key: bytes, violation: Violation) -> Violation:
        """Keeps the shared topic's earlier `since`. A restarted engine takes an old violation for a new one."""
        shared = self._shared.get(key)
        return replace(violation, since=shared.since) if shared and shared.since < violation.since else violation

    def _read(self, key: bytes, entry: Entry) -> Violation | None:
        try:
            violation = cloudevents.decode(entry, Violation)
        except cloudevents.Unreadable:
            return None
        ours = violation.cluster == self._cluster and key == self._prefix + violation.id.encode()
        return violation if ours and violation.state == "open" else None
