import json

import pytest
import yaml

from tests.support import ROOT

CONFIG = ROOT / "config"
SAMPLE = CONFIG / "streamer.yaml"


def report(streamer, *arguments, env=None):
    done = streamer.run("config", "check", "--output", "json", *arguments, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_what_is_in_effect_for_a_cluster(streamer):
    found = report(streamer, SAMPLE, "--cluster", "prod-eu")
    policy = found["policy"]
    assert (policy["settle"], policy["limits"]["perCluster"], policy["limits"]["perNode"]) == ("5m", 20, 5)
    assert (policy["rules"]["Duplicates"]["mode"], policy["rules"]["NodeTaints"]["mode"]) == ("evict", "report")
    assert [name for name, on in policy["protections"].items() if not on] == ["ScratchVolume"]
    assert found["exceptions"] == [
        {
            "match": {"namespaces": ["payments"], "labels": "tier in (db,queue)"},
            "changes": {"rules": {"Duplicates": {"mode": "report"}, "SingleNode": {"mode": "report"}}},
        }
    ]


def test_without_a_cluster_the_clusters_scopes_are_exceptions(streamer):
    found = report(streamer, env={"STREAMER_CONFIG": SAMPLE})
    assert found["policy"]["settle"] == "1m"
    assert (found["exceptions"][0]["match"], found["exceptions"][0]["changes"]["settle"]) == (
        {"clusters": ["prod-*"]},
        "5m",
    )


def test_flags_and_variables_override_every_scope(streamer):
    flags = ["--config", SAMPLE, "--cluster", "dev", "--rule", "Duplicates", "--mode", "Duplicates=evict", "--surge"]
    found = report(streamer, *flags, env={"STREAMER_SETTLE": "2s", "STREAMER_PORT": "tcp://a:80"})
    assert (found["policy"]["settle"], found["policy"]["surge"]) == ("2s", True)
    assert [name for name, rule in found["policy"]["rules"].items() if rule["mode"] != "off"] == ["Duplicates"]
    assert found["exceptions"][0]["changes"] == {}


def test_the_default_output_says_the_same_as_json(streamer):
    shown = yaml.safe_load(streamer.run("config", "check", CONFIG / "recommended.yaml").stdout)
    expected = report(streamer, CONFIG / "recommended.yaml")
    assert (shown["policy"], shown["exceptions"]) == (expected["policy"], expected["exceptions"])


def test_no_secret_is_shown(streamer, tmp_path):
    (tmp_path / "password").write_text("hunter2")
    sasl = {"mechanism": "PLAIN", "username": "me", "passwordFile": str(tmp_path / "password")}
    (tmp_path / "s.yaml").write_text(json.dumps({"kafka": {"sasl": sasl}}))
    shown = json.dumps(report(streamer, tmp_path / "s.yaml"))
    assert sasl["passwordFile"] in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["config", "check", "absent.yaml"], "cannot read the settings file absent.yaml"),
        (["config", "check", "--mode", "Unplaceable=evict"], "--mode: Unplaceable never evicts"),
        (["config", "check", "--output", "xml"], "--output: unknown format 'xml'; known: table, json"),
        (["config", "check", "--cluster", "a.b"], "--cluster: 'a.b' is not a cluster name"),
        (["config", "check", "--setle", "1s"], "Did you mean"),
        (["informer", "--cluster", "a"], "--brokers is needed"),
    ],
)
def test_an_error_is_one_line_and_exit_2(streamer, arguments, cause):
    done = streamer.run(*arguments)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in line
