"""Defines the states of one eviction, and the transitions between them.

The pod alone drives the open states: a result can be lost, or come from an evictor that crashed in between. What
was seen of the pod can be corrected later, as when a command overtakes the pod's first event, so some transitions
lead back.
"""

from enum import Enum, auto

from streamer.model.errors import IllegalTransition


class EvictionState(Enum):
    ORDERED = auto()  # The pod still runs under its controller.
    RELEASED = auto()  # A surge has taken it from its ReplicaSet, which starts the replacement.
    GIVEN_BACK = auto()  # The surge was called off. Whatever happens to the pod now is not our doing.
    TERMINATING = auto()
    GONE = auto()  # The replacement has yet to become Available.
    LANDED = auto()  # The move has ended with a landing, which says whether it helped.
    NOT_MADE = auto()  # It has ended, and nothing was changed.


class EvictionEvent(Enum):
    POD_RUNNING = auto()
    POD_RELEASED = auto()
    POD_TERMINATING = auto()
    POD_ABSENT = auto()
    LANDING = auto()
    ABANDONED = auto()  # The command can no longer be carried out.


_FOLLOWING_THE_POD = {
    EvictionEvent.POD_RUNNING: EvictionState.ORDERED,
    EvictionEvent.POD_RELEASED: EvictionState.RELEASED,
    EvictionEvent.POD_TERMINATING: EvictionState.TERMINATING,
    EvictionEvent.POD_ABSENT: EvictionState.GONE,
    EvictionEvent.LANDING: EvictionState.LANDED,
}
_TRANSITIONS: dict[EvictionState, dict[EvictionEvent, EvictionState]] = {
    EvictionState.ORDERED: _FOLLOWING_THE_POD | {EvictionEvent.ABANDONED: EvictionState.NOT_MADE},
    EvictionState.RELEASED: _FOLLOWING_THE_POD | {EvictionEvent.POD_RUNNING: EvictionState.GIVEN_BACK},
    EvictionState.GIVEN_BACK: {
        EvictionEvent.POD_RUNNING: EvictionState.GIVEN_BACK,
        EvictionEvent.POD_RELEASED: EvictionState.RELEASED,  # An evictor that had crashed starts the command over.
        EvictionEvent.POD_TERMINATING: EvictionState.GIVEN_BACK,
        EvictionEvent.POD_ABSENT: EvictionState.GIVEN_BACK,
        EvictionEvent.LANDING: EvictionState.LANDED,
    },
    EvictionState.TERMINATING: _FOLLOWING_THE_POD | {EvictionEvent.ABANDONED: EvictionState.NOT_MADE},
    EvictionState.GONE: _FOLLOWING_THE_POD | {EvictionEvent.ABANDONED: EvictionState.NOT_MADE},
    EvictionState.LANDED: {},
    EvictionState.NOT_MADE: {},
}


def after(state: EvictionState, event: EvictionEvent) -> EvictionState:
    try:
        return _TRANSITIONS[state][event]
    except KeyError:
        raise IllegalTransition(f"an eviction that is {state.name} can't take {event.name}") from None
