"""Hashes the latest value under each key of an events topic, heartbeats apart, and tallies the hashes by kind.

Raw bytes are hashed, so two releases agree even where one can't read all that the other writes.
"""

import random
import struct
from collections import defaultdict
from collections.abc import Iterator

from xxhash import xxh3_64_intdigest

from streamer.model.heartbeat import Tally

_SUM_MODULUS = 2**64
_BUCKETS = 8192
_ENTRY = struct.Struct("qQ")  # The hash of a key, and that of its record.
_EMPTY_KEY = random.getrandbits(63)  # Its `hash` is 0, which would match across two entries.


def _digest(key: bytes, value: bytes) -> int:
    return xxh3_64_intdigest(value, xxh3_64_intdigest(key))


def _tally(count: int, total: int) -> Tally:
    return Tally(count, f"{total % _SUM_MODULUS:x}")


class Ledger:
    """Keeps the tallies for the writer, which also has to know the keys that it has written."""

    def __init__(self) -> None:
        self._hashes: defaultdict[bytes, dict[bytes, int]] = defaultdict(dict)  # By kind, then by key.
        self._sums: defaultdict[bytes, int] = defaultdict(int)

    def record(self, key: bytes, value: bytes | None) -> bool:
        """Takes in a record or a tombstone, and says whether that changed anything."""
        kind = key.partition(b"/")[0]
        hashes = self._hashes[kind]
        old, new = hashes.get(key), None if value is None else _digest(key, value)
        if new is None:
            hashes.pop(key, None)
        else:
            hashes[key] = new
        self._sums[kind] += (new or 0) - (old or 0)
        return new != old

    def tally(self, kind: str) -> Tally:
        name = kind.encode()
        return _tally(len(self._hashes.get(name, ())), self._sums.get(name, 0))

    def keys(self, kind: str | None = None) -> Iterator[bytes]:
        """The live keys of one kind, or of all."""
        for name in self._hashes if kind is None else [kind.encode()]:
            yield from self._hashes.get(name, ())


class PackedLedger:
    """Keeps the same tallies for a reader in far less memory: 16 bytes for each key, and not the key itself.

    Python salts its `hash` in each process, so nobody can choose names that collide.
    """

    def __init__(self) -> None:
        self._buckets = [b""] * _BUCKETS  # Entries, end to end.
        self._counts: defaultdict[bytes, int] = defaultdict(int)  # By kind.
        self._sums: defaultdict[bytes, int] = defaultdict(int)

    def record(self, key: bytes, value: bytes | None) -> bool:
        """Takes in a record or a tombstone, and says whether that changed anything."""
        kind, identity = key.partition(b"/")[0], hash(key) or _EMPTY_KEY
        bucket = self._buckets[identity % _BUCKETS]
        old, new = None, None if value is None else _digest(key, value)
        entry = _ENTRY.pack(identity, new or 0)
        if (at := bucket.find(entry[:8])) >= 0:
            old = _ENTRY.unpack_from(bucket, at)[1]
            bucket = bucket[:at] + bucket[at + _ENTRY.size :]
        self._buckets[identity % _BUCKETS] = bucket if new is None else bucket + entry
        self._counts[kind] += (old is None) - (new is None)
        self._sums[kind] += (new or 0) - (old or 0)
        return new != old

    def tally(self, kind: str) -> Tally:
        name = kind.encode()
        return _tally(self._counts.get(name, 0), self._sums.get(name, 0))
