"""What `watch` and `history` share."""

import click
from msgspec.structs import replace

from streamer.model.errors import StreamerError
from streamer.settings.schema import Settings


def with_brokers(settings: Settings) -> Settings:
    """The settings of a cluster that exports serve for reading what it exported."""
    if not (brokers := settings.brokers or settings.export):
        raise StreamerError("--brokers is needed (or STREAMER_BROKERS, or `brokers` in the settings)")
    return replace(settings, brokers=brokers)


def workload_name(text: str, *, namespace_needed: bool) -> str:
    """In lower case, so that kubectl's `deployment/web` will do."""
    parts = [part.strip() for part in text.lower().split("/")]
    if not all(parts) or len(parts) not in ((3,) if namespace_needed else (2, 3)):
        form = "NAMESPACE/KIND/NAME" if namespace_needed else "[NAMESPACE/]KIND/NAME"
        raise click.BadParameter(f"{text!r} is not {form}, such as shop/Deployment/web", param_hint="--workload")
    parts[-2] = parts[-2].partition(".")[0]  # `kubectl get -o name` adds the API group.
    return "/".join(parts)
