"""`streamer run` on its in-memory log, and roles whose servers are away."""

import json

import pytest

from tests.support.stack import free_port, hold_for
from tests.support.stories import drift
from tests.support.stories.stage import PATIENCE, SETTLE, Stage
from tests.support.stories.witnesses import PodWatch


def lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def printed(run, kind):
    return [record for record in lines(run.stdout) if record["type"] == kind]


def test_run_only_rehearses_until_it_is_given_execute(cluster, streamer):
    flags = ["--kubeconfig", cluster.kubeconfig, "--settle", f"{SETTLE}s", "--output", "json"]
    dry = streamer.start("run", *flags)
    with PodWatch(cluster) as watch:
        stage = Stage("shop", cluster, watch)
        home, away = drift.place_follower(stage, 2)
        left_behind = stage.wait_ready("web", 2)
        drift.move_anchor(stage, home, away)

        [result] = dry.wait_until(lambda: printed(dry, "result"), PATIENCE, "a result")
        assert result["outcome"] == "DryRun"
        assert dry.terminate() == 0
        assert [(request.dry_run, request.status) for request in cluster.eviction_requests()] == [(True, 201)]
        assert stage.wait_ready("web", 2) == left_behind

        real = streamer.start("run", "--execute", *flags)

        real.wait_until(lambda: len(printed(real, "landing")) == 2, PATIENCE, "two landings")
        assert real.terminate() == 0
        assert sorted(stage.evictions()) == sorted(left_behind)
        assert set(stage.wait_ready("web", 2).values()) == {away}
        states = [record["state"] for record in printed(real, "violation") if record["rule"] == "PodAffinity"]
        assert (states[0], states[-1]) == ("open", "resolved")


@pytest.mark.parametrize("away", ["broker", "API server"])
def test_an_unreachable_server_gets_one_clear_line_and_retries(away, broker, cluster, streamer):
    closed = f"127.0.0.1:{free_port()}"
    if away == "broker":
        roles, brokers, kubeconfig = ["informer", "evictor", "processor"], closed, cluster.kubeconfig
    else:
        roles, brokers = ["informer", "evictor"], broker.brokers
        kubeconfig = cluster.write_kubeconfig(cluster.token, server=f"https://{closed}")
    access = ["--cluster", "prod", "--brokers", brokers, "--kubeconfig", kubeconfig]
    processes = [streamer.start(role, *access) for role in roles]

    for process in processes:
        process.wait_for_log(closed, PATIENCE)
    hold_for(lambda: all(process.running for process in processes), 3, "that every role runs")

    for process in processes:
        [complaint] = [line for line in lines(process.stderr) if line["level"] != "info"]
        assert f"{closed}: Connection refused" in complaint.get("cause", complaint["event"])
        assert "retrying" in complaint["event"]
        assert process.terminate() == 0
