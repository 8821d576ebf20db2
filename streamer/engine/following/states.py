"""The states of one eviction, and the transitions between them.

The pod alone drives the open states: a result can be lost, or come from an evictor that crashed in between. What
was seen of the pod can be corrected later, as when a command overtakes the pod's first event, so some transitions
lead back.
"""

from enum import Enum, auto

from streamer.model.errors import IllegalTransition


class State(Enum):
    ORDERED = auto()  # The pod still runs under its controller.
    RELEASED = auto()  # A surge has taken it from its ReplicaSet, which starts the replacement.
    GIVEN_BACK = auto()  # The surge was called off. Whatever happens to the pod now is not our doing.
    TERMINATING = auto()
    GONE = auto()  # The replacement has yet to become Available.
    LANDED = auto()  # The move has ended with a landing, which says whether it helped.
    NOT_MADE = auto()  # It has ended, and nothing was changed.


class Event(Enum):
    POD_RUNNING = auto()
    POD_RELEASED = auto()
    POD_TERMINATING = auto()
    POD_ABSENT = auto()
    LANDING = auto()
    ABANDONED = auto()  # The command can no longer be carried out.


_FOLLOWING_THE_POD = {
    Event.POD_RUNNING: State.ORDERED,
    Event.POD_RELEASED: State.RELEASED,
    Event.POD_TERMINATING: State.TERMINATING,
    Event.POD_ABSENT: State.GONE,
    Event.LANDING: State.LANDED,
}
_TRANSITIONS: dict[State, dict[Event, State]] = {
    State.ORDERED: _FOLLOWING_THE_POD | {Event.ABANDONED: State.NOT_MADE},
    State.RELEASED: _FOLLOWING_THE_POD | {Event.POD_RUNNING: State.GIVEN_BACK},
    State.GIVEN_BACK: {
        Event.POD_RUNNING: State.GIVEN_BACK,
        Event.POD_RELEASED: State.RELEASED,  # An evictor that had crashed starts the command over.
        Event.POD_TERMINATING: State.GIVEN_BACK,
        Event.POD_ABSENT: State.GIVEN_BACK,
        Event.LANDING: State.LANDED,
    },
    State.TERMINATING: _FOLLOWING_THE_POD | {Event.ABANDONED: State.NOT_MADE},
    State.GONE: _FOLLOWING_THE_POD | {Event.ABANDONED: State.NOT_MADE},
    State.LANDED: {},
    State.NOT_MADE: {},
}


def after(state: State, event: Event) -> State:
    try:
        return _TRANSITIONS[state][event]
    except KeyError:
        raise IllegalTransition(f"an eviction that is {state.name} can't take {event.name}") from None
