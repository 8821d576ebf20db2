"""Commands run in this process."""

import json

from click.testing import CliRunner

from streamer.cli.main import cli


def streamer(*arguments, stdin=None):
    """A StreamerError is raised, not turned into exit 2."""
    return CliRunner().invoke(cli, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def answer(*arguments, exit_code, stdin=None):
    done = streamer(*arguments, "--output", "json", stdin=stdin)
    assert done.exit_code == exit_code, done.output
    return json.loads(done.stdout)
