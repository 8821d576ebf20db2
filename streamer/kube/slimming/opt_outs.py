"""The annotations by which a pod asks not to be evicted."""

import re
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

_GO_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_GO_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_GO_UNITS)})")
_GO_DURATION = re.compile(f"(?:{_GO_PART.pattern})+")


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
    if _GO_DURATION.fullmatch(annotations.do_not_disrupt):
        seconds = sum(float(number) * _GO_UNITS[unit] for number, unit in _GO_PART.findall(annotations.do_not_disrupt))
        try:
            return DO_NOT_DISRUPT, None if started is None else in_utc(started) + timedelta(seconds=seconds)
        except OverflowError:
            return DO_NOT_DISRUPT, None
    return None, None
