"""The informer's heartbeat, and the ledger with which its readers prove that they hold all that it wrote."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec import Struct
from xxhash import xxh3_64_intdigest

HEARTBEAT_KEY = b"Heartbeat//informer"
JUDGED_KINDS = ("Namespace", "Node", "Pod")  # These alone say whether a rule is broken.

_SUM_MASK = 2**64 - 1


class Tally(Struct, frozen=True, rename="camel"):
    count: int = 0
    sum: str = "0"  # Of the records' hashes modulo 2**64, in hexadecimal: JSON numbers lose digits in many readers.


class KindState(Struct, frozen=True, rename="camel"):
    healthy: bool
    tally: Tally
    problem: str | None = None  # Why the watch is unhealthy.


class Heartbeat(Struct, frozen=True, kw_only=True, rename="camel"):
    """It vouches for exactly the records that precede it on the topic."""

    time: datetime
    cluster_uid: str  # The UID of the kube-system namespace.
    informer: str = ""
    kinds: dict[str, KindState]
    kill_switch: bool = False
    evictor: Literal["executing", "dry-run"] | None = None  # What the holder of the evictor's Lease says of itself.
    # Up to this time the watches of JUDGED_KINDS have missed nothing. None: none of these has changed since.
    confirmed_until: datetime | None = None


class Ledger:
    """A hash of the latest value under each key of an events topic, heartbeats apart.

    Raw bytes are hashed, so two releases agree even where one can't read all that the other writes.
    """

    def __init__(self) -> None:
        self._hashes: dict[bytes, dict[bytes, int]] = {}  # By kind, then by key.
        self._sums: dict[bytes, int] = {}

    def record(self, key: bytes, value: bytes | None) -> bool:
        """Take in a record or a tombstone, and say whether that changed anything."""
        kind = key.partition(b"/")[0]
        hashes = self._hashes.get(kind)
        if hashes is None:
            hashes = self._hashes[kind] = {}
        old = hashes.get(key)
        new = None if value is None else xxh3_64_intdigest(value, xxh3_64_intdigest(key))
        if new is None:
            hashes.pop(key, None)
        else:
            hashes[key] = new
        self._sums[kind] = (self._sums.get(kind, 0) + (new or 0) - (old or 0)) & _SUM_MASK
        return new != old

    def tally(self, kind: str) -> Tally:
        name = kind.encode()
        return Tally(len(self._hashes.get(name, ())), f"{self._sums.get(name, 0):x}")

    def keys(self, kind: str | None = None) -> Iterator[bytes]:
        """The live keys of one kind, or of all."""
        for name in self._hashes if kind is None else [kind.encode()]:
            yield from self._hashes.get(name, ())
