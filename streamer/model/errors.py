"""Defines the errors that a user can act on, and the one that guards the state machines."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import TypeVar

State = TypeVar("State", bound=Enum)


class StreamerError(Exception):
    """Its text is one line that names the cause and, where there is one, the fix. It is shown without a traceback."""


class TransientError(StreamerError):
    """A failure that may pass, so the same call is worth trying again."""


class IllegalTransition(Exception):
    """A state machine was asked for a step that its table lacks. Only a bug in streamer can cause it."""


def check_transition(table: Mapping[State, Collection[State]], old: State, new: State) -> State:
    """Returns the new state."""
    if new not in table[old]:
        raise IllegalTransition(f"{old} can't become {new}")
    return new
