"""Entries that a verdict rests on only now and then."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamer.index.groups import Group


class Watched:
    """When the entry changes, its watchers are judged again. A group's watches last until it is next judged."""

    __slots__ = ("watchers",)

    def __init__(self) -> None:
        self.watchers: set[Group] = set()


class NodeChanges:
    """A node came or went, or its labels, taints, cordon, features or allocatable amounts changed.

    One change adds at most one node to a set, or takes one away. So a verdict that holds until a set has grown or
    shrunk by `slack` nodes need not be looked at for that many changes, and in a large cluster few are.
    """

    def __init__(self) -> None:
        self._changes = 0
        self.levels = [Watched() for _ in range(16)]  # Level n fires on every 2**n-th change.

    def within(self, slack: int) -> Watched:
        return self.levels[min(max(slack, 1).bit_length(), len(self.levels)) - 1]

    def fire(self, dirty: set[Group]) -> None:
        self._changes += 1
        for level, entry in enumerate(self.levels):
            if self._changes % 2**level == 0:
                dirty |= entry.watchers
