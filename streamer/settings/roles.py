"""Defines the `informer` and `evictor` sections of the settings."""

from typing import Annotated

from msgspec import Meta

from streamer.settings.values import Duration, Section

NamespaceName = Annotated[str, Meta(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\Z")]
ObjectName = Annotated[str, Meta(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\Z")]
Ceiling = Annotated[int, Meta(ge=0, le=2000)]  # Each eviction in the window takes some room on the Lease.


class FieldTest(Section, frozen=True):
    """A test of a pod's spec. A path is field names joined by dots; through a list, any one element may pass."""

    path: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_/-]+(\.[A-Za-z0-9_/-]+)*$")]
    equals: str | bool | int | None = None  # None: the field is set and not empty.


class Feature(Section, frozen=True):
    """A pod needs its node to declare `name` when every condition holds. Entries of one name are alternatives."""

    name: Annotated[str, Meta(min_length=1)]
    when: Annotated[tuple[FieldTest, ...], Meta(min_length=1)]


class InformerSettings(Section, frozen=True, kw_only=True):
    features: tuple[Feature, ...] = ()  # Besides the built-in ones. `check` and `explain` use them too.


class Ceilings(Section, frozen=True, kw_only=True):
    """The most that the evictor does whatever it is told. They lie above the processor's default limits."""

    window: Duration = Duration(600)
    per_node: Ceiling = 8
    per_namespace: Ceiling = 30
    per_cluster: Ceiling = 75


class EvictorSettings(Section, frozen=True, kw_only=True):
    ceilings: Ceilings = Ceilings()
    grace_period_seconds: Annotated[int, Meta(ge=0)] | None = None  # None: each pod's own.
    # The ClusterRoleBinding that lets the evictor surge. Deleting it makes Kubernetes undo every surge.
    surge_binding: ObjectName = "streamer-surge"
