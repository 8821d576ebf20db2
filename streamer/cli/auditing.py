"""What `check` and `explain` share: one look at a cluster, from files or live."""

import gc
import sys
import time
from collections.abc import Callable, Sequence

import click
import msgspec

from streamer.cli.terminal import counted, progress, warn
from streamer.engine.audit import Audit
from streamer.kube.dumps import COMPLETE_DUMP_COMMAND, read_dump
from streamer.kube.slimming import Slimmer
from streamer.model.errors import StreamerError
from streamer.model.objects import Node, SlimObject
from streamer.settings.schema import Settings

DEFAULT_CLUSTER = "default"


def load(files: Sequence[str], settings: Settings) -> Audit:
    gc.disable()  # Nearly all that is made lives until the exit, so collections would only rescan it.
    click.get_current_context().call_on_close(_resume_collecting)
    with progress("Reading") as say:
        return _from_files(files, settings, say) if files else _from_cluster(settings, say)


def print_json(answer: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(answer), indent=2) + b"\n")


def _resume_collecting() -> None:
    gc.freeze()
    gc.enable()


def _from_files(files: Sequence[str], settings: Settings, say: Callable[[str], None]) -> Audit:
    dump = read_dump(files, Slimmer(settings.informer.features), warn, lambda count: say(f"Read {count:,} objects"))
    if not any(type(each) is Node for each in dump.objects):
        named = ", ".join("stdin" if name == "-" else name for name in files)
        raise StreamerError(f"no nodes in {named}, so nothing can be judged; a complete dump: {COMPLETE_DUMP_COMMAND}")
    if lacking := dump.lacking():
        warn(f"the input has no {', '.join(lacking)}; if the cluster has any, the answer may differ from the real one")
        warn(f"a complete dump: {COMPLETE_DUMP_COMMAND}")
    say(f"Indexing {len(dump.objects):,} objects")
    return _audit(settings, dump.objects)


def _from_cluster(settings: Settings, say: Callable[[str], None]) -> Audit:
    import asyncio

    from streamer.kube.listing import list_cluster
    from streamer.roles.logs import set_up_logs

    set_up_logs(settings.log_level)
    slimmer = Slimmer(settings.informer.features)

    async def read() -> tuple[Audit, dict[str, str]]:
        async for part in list_cluster(settings, slimmer, lambda kind, count: say(f"Read {counted(count, kind)}")):
            if not part.continues:
                audit = _audit(settings, part.objects)
            else:
                audit.add_pods(part.objects)
        return audit, part.unread

    audit, unread = asyncio.run(read())
    if not audit.cluster.nodes:
        raise StreamerError("the cluster has no nodes, so nothing can be judged")
    for kind, cause in unread.items():
        warn(f"no {kind} was read, so the answer may differ from the real one: {cause}")
    return audit


def _audit(settings: Settings, objects: list[SlimObject]) -> Audit:
    return Audit(settings.cluster or DEFAULT_CLUSTER, settings, objects, time.time())
