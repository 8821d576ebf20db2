"""What `check` and `explain` say of holds, from files."""

from datetime import UTC, datetime

import pytest

from tests.cli.views.html.test_page import Page
from tests.support.api_objects import apart, api_object, crowded_cluster, pod
from tests.support.dump_forms import pretty
from tests.support.invoking import answer, streamer
from tests.support.stack import free_port

CROWDED = pretty(crowded_cluster())
ALWAYS = "[{cron: '* * * * *', duration: 1h}]"
CLOSED = f"[{{cron: '0 {(datetime.now(UTC).hour + 12) % 24} * * *', duration: 1h}}]"


def switched(namespace, value="true"):
    return [*crowded_cluster(), api_object("Namespace", namespace, {"annotations": {"streamer.io/pause": value}})]


def settings(tmp_path, text):
    (tmp_path / "settings.yaml").write_text(text)
    return f"--config={tmp_path / 'settings.yaml'}"


@pytest.mark.parametrize(
    ("namespace", "value", "setting", "certain"),
    [
        ("kube-system", "true", "{}", [True]),
        ("kube-system", "false", "{}", []),
        ("ops", "true", "namespace: ops", [True]),
        ("ops", "true", "{}", [False]),
        ("ops", "true", "namespace: streamer", [False]),
    ],
)
def test_a_dump_shows_the_kill_switch_and_keeps_its_plan(tmp_path, namespace, value, setting, certain):
    got = answer("check", "-", settings(tmp_path, setting), exit_code=1, stdin=pretty(switched(namespace, value)))
    assert [hold["certain"] for hold in got["holds"]] == certain
    for hold in got["holds"]:
        assert hold["blocked"] == "Paused" and "kill switch" in hold["detail"] and namespace in hold["detail"]
    assert [each["target"] for each in got["evictions"]] == ["n3"]


def test_every_format_and_stderr_tell_a_hold():
    items, told = switched("kube-system"), "are held (Paused): the kill switch is on in namespace kube-system"
    for command in (["check"], ["explain", "--pod=shop/web-0"]):
        done = streamer(*command, "-", stdin=pretty(items))
        assert f"Evictions {told}" in done.stdout and f"warning: evictions {told}" in done.stderr
    assert told in streamer("check", "-", "--rule=NodeAffinity", stdin=pretty(items)).stdout
    assert told in Page(items).text
    assert answer("explain", "-", "--pod=shop/web-0", exit_code=0, stdin=pretty(items))["holds"][0]["certain"]


def test_a_closed_window_names_the_workloads_of_its_scope(tmp_path):
    ledger = [pod(f"ledger-{n}", namespace="bank", affinity=apart("ledger")) for n in (0, 1)]
    text = pretty([*crowded_cluster(), *ledger])
    config = settings(
        tmp_path, f"policy: [{{windows: {ALWAYS}}}, {{match: {{namespaces: [bank]}}, windows: {CLOSED}}}]"
    )

    (hold,) = answer("check", "-", config, exit_code=1, stdin=text)["holds"]

    assert hold["blocked"] == "Paused"
    assert "is open for bank/ReplicaSet/ledger; the next opens at " in hold["detail"]
    assert answer("check", "-", config, "-n", "shop", exit_code=1, stdin=text)["holds"] == []
    assert answer("explain", "-", config, "--pod=bank/ledger-0", exit_code=0, stdin=text)["holds"] == [hold]
    assert answer("explain", "-", config, "--pod=shop/web-0", exit_code=0, stdin=text)["holds"] == []


def test_with_files_no_broker_is_asked():
    assert answer("check", "-", f"--brokers=127.0.0.1:{free_port()}", exit_code=1, stdin=CROWDED)["holds"] == []


def test_a_daily_cap_that_cuts_a_workloads_steps_short_is_told(tmp_path):
    config = settings(tmp_path, "policy: [{limits: {perWorkloadDaily: 0}}]")
    (hold,) = answer("check", "-", config, exit_code=1, stdin=pretty(crowded_cluster()))["holds"]
    assert hold["blocked"] == "Pacing"
    assert hold["detail"].endswith("for shop/ReplicaSet/web (0 of 1)")
