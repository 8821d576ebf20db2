import os
import subprocess
import sys

import pytest

from streamer.cli.main import COMMANDS, cli

# Runs the real entry point with one more command, whose body is the first argument.
SCRIPT = """
import sys, types, click
from streamer.cli import main
from streamer.model.errors import StreamerError
body = sys.argv.pop(1)
main.COMMANDS["trial"] = ""
sys.modules["streamer.cli.commands.trial"] = types.SimpleNamespace(command=click.command("trial")(lambda: exec(body)))
main.main()
"""


def trial(body, stdout=subprocess.PIPE):
    command = [sys.executable, "-c", SCRIPT, body, "trial"]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=60)


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ("pass", 0, ""),
        ("sys.exit(1)", 1, ""),
        (r"raise StreamerError('bad\n\x1b[2J')", 2, "streamer: error: bad\\n\\x1b[2J\n"),
        ("raise ExceptionGroup('', [StreamerError('bad')])", 2, "streamer: error: bad\n"),
        ("raise click.ClickException('bad')", 2, "streamer: error: bad\n"),
        ("raise KeyboardInterrupt", 130, "\n"),
    ],
)
def test_exit_codes(body, code, said):
    done = trial(body)
    assert (done.returncode, done.stderr) == (code, said)


@pytest.mark.parametrize("body", ["1 / 0", "raise EOFError", "raise ExceptionGroup('', [StreamerError(), KeyError()])"])
def test_a_bug_does_not_read_as_violations(body):
    done = trial(body)
    assert done.returncode == 2
    assert "Traceback" in done.stderr


@pytest.mark.parametrize("body", ["print('x')", "click.echo('x')", "import rich; rich.print('x')"])
def test_a_closed_pipe_is_quiet(body):
    reading, writing = os.pipe()
    os.close(reading)
    done = trial(body, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


def test_help_imports_no_command(streamer):
    done = streamer.run("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"msgspec", "yaml", "rich", "structlog", "aiohttp", "aiokafka", "kubernetes_asyncio"}
    assert all(name in done.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_takes_the_shared_flags(name):
    command = cli.get_command(None, name)
    for leaf in getattr(command, "commands", {name: command}).values():
        flags = [flag for parameter in leaf.params for flag in parameter.opts]
        assert {"--config", "--mode", "--output"} <= set(flags)
        assert len(flags) == len(set(flags))


def test_version(streamer):
    assert streamer.run("--version").stdout.startswith("streamer 0.")


def test_a_mistyped_command(streamer):
    done = streamer.run("chek")
    assert done.returncode == 2
    assert "Did you mean 'check'?" in done.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("pa", "pause"), ("config check --unprotect Scr", "ScratchVolume"), ("config check --rule Dup", "Duplicates")],
)
def test_completion(streamer, typed, offered):
    words = {"COMP_WORDS": f"streamer {typed}", "COMP_CWORD": len(typed.split())}
    assert streamer.run(env={"_STREAMER_COMPLETE": "bash_complete"} | words).stdout == f"plain,{offered}\n"
