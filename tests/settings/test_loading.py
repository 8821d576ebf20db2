import random
from pathlib import Path

import msgspec
import pytest

from streamer.settings.given import SettingsError
from streamer.settings.loading import Configuration
from streamer.settings.overrides import POLICY_FLAGS, PREFIX, variables
from streamer.settings.schema import Settings
from streamer.settings.scopes import fold
from streamer.settings.values import decode_value
from streamer.settings.windows import next_change
from tests.settings.helpers import RULES, AgeArguments, load, refusal


@pytest.mark.parametrize("written", ["off", "{mode: off}", "'off'", "Off", "false"])
def test_a_rule_is_turned_off(written):
    assert fold(load(f"policy: [rules: {{Duplicates: {written}}}]").policy).rules == {"Duplicates": {"mode": "off"}}


def test_a_later_scope_changes_only_the_arguments_that_it_names():
    settings = load("policy:\n- rules: {Age: {maxAge: 2h, restarts: 3, reasons: [1]}}\n- rules: {Age: evict}")
    arguments = msgspec.convert(fold(settings.policy).rules["Age"], AgeArguments, dec_hook=decode_value)
    assert arguments == AgeArguments(mode="evict", max_age=7200, restarts=3, reasons=("1",))


@pytest.mark.parametrize(("written", "value"), [("true", True), ("'true'", "true"), ("5", 5), ("no", "no")])
def test_where_several_types_are_allowed_quotes_make_text(written, value):
    [feature] = load(f"informer: {{features: [{{name: A, when: [{{path: a, equals: {written}}}]}}]}}").informer.features
    assert repr(feature.when[0].equals) == repr(value)


def test_secrets_are_named_by_file_and_never_repeated():
    assert not [name for name, _, _ in variables() if name.endswith(("PASSWORD", "SECRET", "TOKEN"))]
    message = refusal("kafka: {sasl: {password: hunter2}}")
    assert "did you mean passwordFile?" in message
    assert "hunter2" not in message


def test_a_section_is_judged_whole_across_file_and_variables():
    file = "kafka: {sasl: {mechanism: plain, username: me}}"
    assert refusal(file) == "s.yaml:1: kafka.sasl: PLAIN needs username and passwordFile"
    assert load(file, {"STREAMER_KAFKA_SASL_PASSWORD_FILE": "/p"}).kafka.sasl.password_file == "/p"


def test_one_item_stands_for_a_list():
    assert load("policy:\n  match: {clusters: a}") == load("policy:\n- match: {clusters: [a]}")
    assert load("brokers: [a:1, b:2]").brokers == "a:1,b:2"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "\ntimings:\n  stale_after: 1m",
            "s.yaml:3: timings.stale_after: unknown key 'stale_after'; did you mean staleAfter?",
        ),
        ("settle: 1m", "s.yaml:1: settle: belongs in a scope; move it under `policy:`"),
        ("cluster: a.b", "s.yaml:1: cluster: 'a.b' is not a cluster name"),
        ("cluster: [a]", "s.yaml:1: cluster: expected a single value, but found a list"),
        ("cluster:a", "s.yaml:1: expected `key: value` lines"),
        ("onlyRules: [Duplicate]", "s.yaml:1: onlyRules[0]: unknown rule 'Duplicate'; did you mean Duplicates?"),
        ("informer: {features: {name: A, when: []}}", "s.yaml:1: informer.features.when: expected a list of length"),
        ("timings: {lease: 0}", "s.yaml:1: timings.lease: must be longer than zero"),
        ("timings: {heartbeat: 1m}", "s.yaml:1: timings: staleAfter (30s) must be longer than heartbeat (1m)"),
    ],
)
def test_a_refusal_names_the_file_the_key_and_the_fix(content, message):
    assert refusal(content).startswith(message)


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ("rules: {Duplicates: on}", "rules.Duplicates: unknown value 'on'; known: off, report, evict"),
        ("rules: {Unplaceable: evict}", "rules.Unplaceable: Unplaceable never evicts"),
        ("rules: {Duplicates: {maxAge: 1h}}", "rules.Duplicates.maxAge: unknown key"),
        ("rules: {Age: {maxAge: 5}}", "rules.Age.maxAge: '5' has no unit"),
        ("protections: {Jobs: false}", "protections.Jobs: unknown protection 'Jobs'; did you mean Job?"),
        ("protections: {Job: maybe}", "protections.Job: 'maybe' is neither true nor false"),
        ("protections: [Job]", "protections: give each protection true or false"),
        ("limits: {perNode: -1}", "limits.perNode: expected a whole number >= 0"),
        ("breaker: {spikePercent: 120}", "breaker.spikePercent: expected a number <= 100"),
        ("match: {namespaces: shop}, breaker: {lostNodes: 5}", "breaker: holds a whole cluster"),
        ("limits: {perNode: 010}", "limits.perNode: '010' is not a whole number"),
        ("match: {namespaces: []}", "match.namespaces: is empty"),
        ("match: {labels: ' '}", "match.labels: is empty"),
        ("match: , surge: true", "match: is empty"),
        ("match: {namespaces: 'a,b'}", "match.namespaces: 'a,b' is not one name"),
        ("match: {ownerKinds: [deployment]}", "match.ownerKinds[0]: 'deployment' can match nothing"),
        ("match: {namespaces: [^team-.*]}", "match.namespaces[0]: '^team-.*' can match nothing"),
        ("match: {clusters: [prod.eu]}", "match.clusters[0]: 'prod.eu' can match nothing"),
        ("match: {labels: {app: web}}", "match.labels: write a selector as text"),
        ("windows: [cron: 0 9 * * *]", "windows[0]: needs duration"),
        ("windows: [{cron: 22:00, duration: 1h}]", "windows[0].cron: '22:00' is not a cron expression"),
        (
            "windows: [{cron: 0 25 * * *, duration: 1h}]",
            "windows[0].cron: '0 25 * * *' is not a cron expression (bad hour)",
        ),
        (
            "windows: [{timeZone: Europe/Berln}]",
            "windows[0].timeZone: unknown time zone 'Europe/Berln'; did you mean Europe/Berlin?",
        ),
        ("windows: [{timeZone: ../x}]", "windows[0].timeZone: unknown time zone"),
    ],
)
def test_a_refusal_in_a_scope(scope, message):
    assert refusal(f"policy:\n- {{}}\n- {{{scope}}}").startswith(f"s.yaml:3: policy[1].{message}")


def test_flag_then_variable_then_file():
    file = "cluster: file\nonlyRules: Age\npolicy: [{settle: 1s, rules: {Age: off}, protections: {Job: false}}]"
    environ = {
        "STREAMER_CLUSTER": "variable",
        "STREAMER_RULE": "Duplicates, Age",
        "STREAMER_SETTLE": "2s",
        "STREAMER_MODE": "Age=report Duplicates=off",
        "STREAMER_PROTECT": "Job",
    }
    flags = {"cluster": "flag", "rule": ["Unplaceable"], "settle": "3s", "mode": ["Age=evict"], "unprotect": ["Job"]}

    def effect(settings):
        policy = fold(settings.policy)
        modes = {name: rule["mode"] for name, rule in policy.rules.items()}
        return settings.cluster, settings.only_rules, policy.settle, modes, "Job" in policy.protections

    assert effect(load(file)) == ("file", ("Age",), 1, {"Age": "off"}, False)
    assert effect(load(file, environ)) == (
        "variable",
        ("Duplicates", "Age"),
        2,
        {"Age": "report", "Duplicates": "off"},
        True,
    )
    assert effect(load(file, environ, **flags)) == (
        "flag",
        ("Unplaceable",),
        3,
        {"Age": "evict", "Duplicates": "off"},
        False,
    )


def test_a_nested_variable_keeps_its_neighbours():
    timings = load("timings: {lease: 1s, backoff: 2s}", {"STREAMER_TIMINGS_LEASE": "3s"}).timings
    assert (timings.lease, timings.backoff) == (3, 2)


def test_foreign_and_empty_variables_are_ignored():
    injected = {"STREAMER_PORT": "tcp://a:80", "STREAMER_SERVICE_HOST": "a", "STREAMER_KAFKA_PORT": "tcp://a:9092"}
    assert load("", injected | {"STREAMER_SETTLE": "", "STREAMER_CLUSTER": ""}) == Settings()


def test_no_two_settings_share_a_variable():
    names = [name for name, _, _ in variables()] + [PREFIX + flag.upper() for flag in POLICY_FLAGS]
    assert len(names) == len(set(names))


def test_a_refusal_names_the_flag_or_variable():
    assert refusal(settle="5").startswith("--settle: '5' has no unit")
    assert refusal(mode=["Age"]).startswith("--mode: 'Age' is not RULE=MODE")
    assert refusal(rule=[""]) == "--rule: needs a value"
    assert refusal(protect=["Job"], unprotect=["Job"]).startswith("--unprotect: 'Job' is also given to --protect")
    assert refusal("", {"STREAMER_UNPROTECT": "job"}).startswith("STREAMER_UNPROTECT: unknown protection 'job'")
    assert refusal("", {"STREAMER_TIMINGS_LEASE": "x"}).startswith("STREAMER_TIMINGS_LEASE: 'x' is not a duration")


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(SettingsError, match=r"absent\.yaml: No such file"):
        Configuration(RULES, tmp_path / "absent.yaml").read()


def test_a_damaged_file_is_refused_or_usable():
    golden = Path(__file__).with_name("golden.yaml").read_bytes()
    golden = golden.replace(b"NodeTaints", b"Age").replace(b"TopologySpread", b"Age")
    pieces = [
        *b"[ ] { } : , - * & ! ? | > ' \" # ~ 0 / L <<: &a *a !!set \xff \0 \\U \\ud800".split(),
        b"\n",
        b" ",
        b"",
    ]
    rng, accepted = random.Random(1), 0
    for _ in range(1500):
        content = bytearray(golden)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 1, 10])] = rng.choice(pieces)
        try:
            settings = load(bytes(content))
        except SettingsError as error:
            assert str(error).startswith("s.yaml")
        else:
            next_change(fold(settings.policy).windows, 1.8e9)
            accepted += 1
    assert 50 < accepted < 1000
