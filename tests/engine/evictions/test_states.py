import pytest

from streamer.engine.evictions.states import EvictionEvent, EvictionState, after
from streamer.model.errors import IllegalTransition


@pytest.mark.parametrize(
    ("state", "event"),
    [(EvictionState.LANDED, EvictionEvent.POD_RUNNING), (EvictionState.RELEASED, EvictionEvent.ABANDONED)],
)
def test_an_illegal_transition_raises(state, event):
    with pytest.raises(IllegalTransition, match=state.name):
        after(state, event)
