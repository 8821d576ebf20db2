"""Settings that are written as text and mean something more."""

from typing import Any

from streamer.model.labels import Selector


class Duration(float):
    """Seconds, written as `90s`, `5m` or `1h30m`."""


class LabelQuery:
    """A label selector, written as kubectl takes it: `app=web,tier notin (db)`."""

    def __init__(self, text: str, selector: Selector) -> None:
        self.text = text
        self.selector = selector


def decode_value(kind: type, value: Any) -> Any:
    """msgspec's `dec_hook` for the types above."""
    raise NotImplementedError(kind)
