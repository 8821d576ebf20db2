"""The `informer` section. `check` and `explain` read it too, since they slim objects as the informer does."""

from typing import Annotated

from msgspec import Meta

from streamer.settings.values import Section


class FieldTest(Section, frozen=True):
    """A test of a pod's spec. A path is field names joined by dots; through a list, any one element may pass."""

    path: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_/-]+(\.[A-Za-z0-9_/-]+)*$")]
    equals: str | bool | int | None = None  # None: the field is set and not empty.


class Feature(Section, frozen=True):
    """A pod needs its node to declare `name` when every condition holds. Entries of one name are alternatives."""

    name: Annotated[str, Meta(min_length=1)]
    when: Annotated[tuple[FieldTest, ...], Meta(min_length=1)]


class InformerSettings(Section, frozen=True, kw_only=True):
    features: tuple[Feature, ...] = ()  # Besides the built-in ones.
