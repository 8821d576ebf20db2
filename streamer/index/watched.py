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
