"""`streamer check`: one audit and its whole plan."""

import sys
from collections.abc import Sequence

import click

from streamer.cli.auditing import load, print_json
from streamer.cli.check_view import show_report
from streamer.cli.options import shared_options
from streamer.cli.terminal import Screen, progress, warn
from streamer.model.records import Eviction, Violation
from streamer.rules import RULES
from streamer.settings.loading import Configuration

EXIT_VIOLATIONS = 1


@click.command()
@click.argument("files", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="[FILE]...")
@click.option(
    "--namespace",
    "-n",
    "namespaces",
    multiple=True,
    metavar="NAME",
    help="Report only this namespace. Pods of the others still count. Repeatable.",
)
@click.option(
    "--fail-on",
    multiple=True,
    default=["any"],
    type=click.Choice(["any", "hard", "movable", "never", *RULES]),
    metavar="WHAT",
    envvar="STREAMER_FAIL_ON",
    help="Which violations exit 1: any (the default), hard, movable, never, or a rule's name. Repeatable.",
)
@shared_options(outputs=("table", "json", "html"), logs=False)
def command(
    configuration: Configuration, files: tuple[str, ...], namespaces: tuple[str, ...], fail_on: tuple[str, ...]
) -> None:
    """Audit a cluster once, and show the evictions that would repair it. Changes nothing.

    FILE is the output of `kubectl get -o json` or `-o yaml`, a folder of such files, or - for stdin. With no FILE the
    live cluster is read. Exits 0 if clean, 1 on violations and 2 on an error.
    """
    audit = load(files, configuration.settings)
    with progress("Planning"):
        report = audit.plan()
    violations, evictions = report.violations, report.evictions
    if namespaces:
        for name in sorted(set(namespaces) - audit.cluster.spaces.keys()):
            warn(f"--namespace: the cluster has no namespace {name!r}")
        violations = [each for each in violations if each.namespace in namespaces]
        evictions = [each for each in evictions if each.pod.partition("/")[0] in namespaces]

    if configuration.settings.output == "json":
        print_json({"violations": violations, "evictions": evictions})
    elif configuration.settings.output == "html":
        from streamer.cli.report.page import render  # Only this format needs Jinja.

        page = render(configuration.settings.cluster, audit.cluster, violations, evictions, namespaces)
        sys.stdout.buffer.write(page.encode())
    else:
        size = len(audit.cluster.nodes), audit.cluster.pod_count
        show_report(Screen(), violations, evictions, size, namespaces)
    if any(_fails(criterion, violations, evictions) for criterion in fail_on):
        sys.exit(EXIT_VIOLATIONS)


def _fails(criterion: str, violations: Sequence[Violation], evictions: Sequence[Eviction]) -> bool:
    match criterion:
        case "any":
            return bool(violations)
        case "hard":
            return any(RULES[each.rule].hard for each in violations)
        case "movable":
            return bool(evictions) or any(each.blocked is None for each in violations)
        case "never":
            return False
        case rule:
            return any(each.rule == rule for each in violations)
