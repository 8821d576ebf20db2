"""The annotations by which a pod asks not to be evicted."""

from datetime import datetime, timedelta

from streamer.kube.slimming.metadata import (
    DO_NOT_DISRUPT,
    DO_NOT_EVICT,
    SAFE_TO_EVICT,
    Annotations,
    in_utc,
    switched_on,
)
from streamer.model.pod import OPT_OUT_ANNOTATION, PREFER_NO_EVICTION
from streamer.settings.values import duration_seconds


def opt_out_of(annotations: Annotations, started: datetime | None) -> tuple[str | None, datetime | None]:
    """The annotation that forbids eviction, and when it stops doing so if it ever does."""
    if switched_on(annotations.opt_out):
        return OPT_OUT_ANNOTATION, None
    if annotations.do_not_evict.lower() == "true":
        return DO_NOT_EVICT, None
    if annotations.safe_to_evict.lower() == "false":
        return SAFE_TO_EVICT, None
    if annotations.do_not_disrupt.lower() == "true":
        return DO_NOT_DISRUPT, None
    if annotations.prefer_no_eviction is not None:  # After the others, since the `evict` annotation can lift it.
        return PREFER_NO_EVICTION, None
    if (seconds := duration_seconds(annotations.do_not_disrupt, go_syntax=True)) is not None:
        try:
            return DO_NOT_DISRUPT, None if started is None else in_utc(started) + timedelta(seconds=seconds)
        except OverflowError:
            return DO_NOT_DISRUPT, None
    return None, None
