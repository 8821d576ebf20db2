"""The comparison: python -m tests.rigs.comparison PATH-OF-A-DESCHEDULER-BINARY"""

import sys
import tempfile
from pathlib import Path

import click

from tests.rigs.comparison.running import evictions_by, with_descheduler, with_streamer
from tests.rigs.comparison.scenarios import SCENARIOS
from tests.support.stack.control_plane import ControlPlane
from tests.support.stack.runner import Runner


def in_words(evictions):
    return ", ".join(f"{count} {app}" for app, count in sorted(evictions.items())) or "nothing"


@click.command()
@click.argument("binary", type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True))
def main(binary):
    """Run both programs on each scenario. Exit 1 if either evicts other pods than the scenario explains."""
    with tempfile.TemporaryDirectory() as name, ControlPlane() as cluster, Runner(Path(name)) as runner:
        theirs = evictions_by(with_descheduler(binary), cluster, Path(name))
        cluster.reset()
        ours = evictions_by(with_streamer(runner), cluster, Path(name))
    click.echo("| Plugin | The descheduler evicts | streamer evicts | Difference |\n|---|---|---|---|")
    surprises = 0
    for scenario in SCENARIOS:
        seen = theirs[scenario.name], ours[scenario.name]
        explained = seen == (scenario.theirs, scenario.ours)
        why = ", ".join(scenario.because) if explained else "UNEXPLAINED"
        click.echo(f"| `{scenario.plugin}` | {in_words(seen[0])} | {in_words(seen[1])} | {why} |")
        surprises += not explained
    sys.exit(1 if surprises else 0)


if __name__ == "__main__":
    main()
