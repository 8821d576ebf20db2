"""docs/settings.md names every key, variable and flag, with its true default, and nothing else."""

import re
from typing import get_args

import click
from msgspec import NODEFAULT

from streamer.cli.options import known_rules, shared_options
from streamer.settings.convert import bare_type, fields_of, is_collection, is_struct
from streamer.settings.loading import Configuration
from streamer.settings.overrides import POLICY_FLAGS, PREFIX, variables
from streamer.settings.schema import BreakerSettings, Limits, Scope, Settings
from streamer.settings.scopes import Policy
from streamer.settings.values import Duration, format_duration
from tests.support import ROOT

PAGE = (ROOT / "docs" / "settings.md").read_text()
ROWS = {found[1]: found[0] for found in re.finditer(r"^\| `([a-z][\w.]*)` \|.*", PAGE, re.MULTILINE)}


def keys(section, prefix=""):
    for key, field in fields_of(section).items():
        kind = bare_type(field.type)
        if is_struct(kind):
            yield from keys(kind, f"{prefix}{key}.")
            continue
        yield prefix + key, field.default
        if is_collection(kind) and is_struct(item := get_args(kind)[0]):
            yield from keys(item, "" if item is Scope else f"{prefix}{key}.")


def test_every_key_has_a_row():
    expected = {key for key, _ in [*keys(Settings), *keys(Limits, "limits."), *keys(BreakerSettings, "breaker.")]}
    assert set(ROWS) - {"match"} == expected - {"limits", "breaker"}


def test_the_defaults_are_true():
    for key, default in [*keys(Settings), *keys(Policy)]:
        if default is not NODEFAULT and isinstance(default, str | int | float):
            text = format_duration(default) if isinstance(default, Duration) else str(default)
            assert f"| `{text}` |".lower() in ROWS[key].lower(), key


def test_every_variable_is_named():
    for name, path, _ in variables():
        assert f"`{name}`" in ROWS[".".join(path)]
    for flag in (*POLICY_FLAGS, "config"):
        assert f"`{PREFIX}{flag.upper()}`" in PAGE


def test_every_rule_argument_is_named():
    for name, rule in known_rules().items():
        for key in fields_of(rule.arguments):
            assert f"| `{key}` |" in PAGE, f"{name}.{key}"


def test_every_shared_flag_is_named():
    for parameter in click.command()(shared_options()(lambda: None)).params:
        assert f"`{parameter.opts[0]}" in PAGE


def test_the_example_is_valid():
    example = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
    assert Configuration(known_rules()).parse(example.encode()).policy[1].settle == 300
