"""The `evictor` section, and the namespace that the roles keep their Leases in."""

from typing import Annotated

from msgspec import Meta

from streamer.settings.values import Duration, Section

NamespaceName = Annotated[str, Meta(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\Z")]
ObjectName = Annotated[str, Meta(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\Z")]
Ceiling = Annotated[int, Meta(ge=0, le=2000)]  # Each eviction in the window takes some room on the Lease.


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
