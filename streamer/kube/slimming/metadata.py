"""Decodes what objects of every kind have: metadata, annotations and conditions."""

from datetime import UTC, datetime, timedelta

from msgspec import field

from streamer.kube.slimming.decoding import Shape
from streamer.model.objects import PAUSE_ANNOTATION
from streamer.model.pod import OPT_OUT_ANNOTATION, PREFER_NO_EVICTION, RELEASED_ANNOTATION
from streamer.settings.values import duration_seconds

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DO_NOT_EVICT = "karpenter.sh/do-not-evict"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


class Annotations(Shape):
    """Holds the annotations that streamer reads. No others are decoded."""

    opt_out: str | None = field(name=OPT_OUT_ANNOTATION, default=None)
    release: str | None = field(name=RELEASED_ANNOTATION, default=None)
    pause: str | None = field(name=PAUSE_ANNOTATION, default=None)
    prefer_no_eviction: str | None = field(name=PREFER_NO_EVICTION, default=None)
    evict: str | None = field(name="descheduler.alpha.kubernetes.io/evict", default=None)
    do_not_disrupt: str = field(name=DO_NOT_DISRUPT, default="")
    do_not_evict: str = field(name=DO_NOT_EVICT, default="")
    safe_to_evict: str = field(name=SAFE_TO_EVICT, default="")
    safe_volumes: str = field(name=f"{SAFE_TO_EVICT}-local-volumes", default="")
    mirror: str | None = field(name="kubernetes.io/config.mirror", default=None)
    deletion_cost: str = field(name="controller.kubernetes.io/pod-deletion-cost", default="")
    bind_completed: str | None = field(name="pv.kubernetes.io/bind-completed", default=None)
    selected_node: str | None = field(name="volume.kubernetes.io/selected-node", default=None)
    storage_class: str | None = field(name="volume.beta.kubernetes.io/storage-class", default=None)
    default_class: str = field(name="storageclass.kubernetes.io/is-default-class", default="")
    beta_default_class: str = field(name="storageclass.beta.kubernetes.io/is-default-class", default="")

    def forbids_eviction(self, started: datetime | None) -> tuple[str | None, datetime | None]:
        """Returns the annotation by which a pod opts out of eviction, and when that ends if it ever does."""
        if switched_on(self.opt_out):
            return OPT_OUT_ANNOTATION, None
        if self.do_not_evict.lower() == "true":
            return DO_NOT_EVICT, None
        if self.safe_to_evict.lower() == "false":
            return SAFE_TO_EVICT, None
        if self.do_not_disrupt.lower() == "true":
            return DO_NOT_DISRUPT, None
        if self.prefer_no_eviction is not None:  # After the others, since the `evict` annotation can lift it.
            return PREFER_NO_EVICTION, None
        if (seconds := duration_seconds(self.do_not_disrupt, go_syntax=True)) is not None:
            try:
                return DO_NOT_DISRUPT, None if started is None else in_utc(started) + timedelta(seconds=seconds)
            except OverflowError:
                return DO_NOT_DISRUPT, None
        return None, None


NO_ANNOTATIONS = Annotations()


class OwnerReference(Shape):
    kind: str
    name: str
    api_version: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Shape):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: Annotations | None = None
    owner_references: tuple[OwnerReference, ...] = ()


class ApiObject(Shape):
    metadata: Metadata


class StatusCondition(Shape):
    type: str = ""
    status: str = ""
    reason: str = ""


def namespace_of(metadata: Metadata) -> str:
    return metadata.namespace or "default"


def sorted_labels(labels: dict[str, str]) -> dict[str, str]:
    return dict(sorted(labels.items()))


def in_utc(time: datetime) -> datetime:
    return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)


def switched_on(annotation: str | None) -> bool:
    """Reads a safety annotation: any value but `false` turns it on, so a misspelt `true` still protects."""
    return annotation is not None and annotation.lower() != "false"
