"""What `check` and `explain` say of holds, on a real cluster and a real broker."""

import json
import socket
import time

import pytest

from streamer.kafka import cloudevents
from streamer.model.records import Pause, Status, moment
from tests.support import invoking
from tests.support.stack import free_port, manifests, wait_until

CLUSTERS = "streamer.clusters"


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Commands that run here leave the other tests' logging alone, and wait for a broker on a loaded machine."""
    monkeypatch.setattr("streamer.runtime.logs.set_up_logs", lambda level: None)
    monkeypatch.setattr("streamer.cli.fleet_holds.CONNECT_TIMEOUT", 60)


@pytest.fixture
def crowded(cluster):
    """Two replicas share a rack, and one eviction would part them. Gives the name of one."""
    cluster.create_all(*(manifests.node(name, labels={"rack": name}) for name in "abc"))
    cluster.create(manifests.deployment("web", 2, affinity=manifests.apart("web", "rack")))
    pods = cluster.wait_ready("web", 2)
    first, second = pods.values()
    cluster.label_node(second, {"rack": first})
    wait_until(lambda: check(cluster.kubeconfig)["evictions"])
    return f"default/{next(iter(pods))}"


def check(kubeconfig, *flags):
    return invoking.answer("check", "--kubeconfig", kubeconfig, *flags, exit_code=1)


def holds(kubeconfig, *flags):
    got = check(kubeconfig, *flags)
    assert len(got["evictions"]) == 1
    return [(hold["blocked"], hold["certain"], hold["detail"]) for hold in got["holds"]]


def switch_on(cluster, namespace):
    cluster.patch("Namespace", namespace, {"metadata": {"annotations": {"streamer.io/pause": "true"}}})


def write(broker, message):
    broker.produce(CLUSTERS, message.key, message.value)


def status(age=0, **fields):
    counts = ("nodes", "pods", "open_violations", "recent_evictions", "moves_under_way", "outstanding_commands")
    usual = {"cluster": "prod", "owner": "p", "stale": None, "heartbeat": None, "blocked": {}}
    return cloudevents.encode(Status(time=moment(time.time() - age), **dict.fromkeys(counts, 0), **usual | fields))


def test_the_kill_switch_is_certain_only_in_the_roles_namespace(cluster, crowded, tmp_path):
    assert holds(cluster.kubeconfig) == []
    cluster.create(manifests.namespace("ops"))
    switch_on(cluster, "ops")
    (tmp_path / "settings.yaml").write_text("namespace: ops")

    ((blocked, certain, detail),) = holds(cluster.kubeconfig)
    assert (blocked, certain) == ("Paused", False) and "kill switch only if" in detail
    (hold,) = holds(cluster.kubeconfig, "--config", tmp_path / "settings.yaml")
    assert hold[:2] == ("Paused", True) and "kill switch is on in namespace ops" in hold[2]
    assert holds(cluster.write_kubeconfig(cluster.token, namespace="ops")) == [hold]


def test_namespaces_that_cannot_be_listed_leave_the_kill_switch_unknown(cluster, crowded, streamer):
    cluster.kubectl("create", "clusterrole", "pods-and-nodes", "--verb=list", "--resource=pods,nodes")
    binding = ("clusterrolebinding", "pods-and-nodes")
    cluster.kubectl("create", *binding, "--clusterrole=pods-and-nodes", "--serviceaccount=default:narrow")
    arguments = ("check", "--kubeconfig", cluster.service_account_kubeconfig("narrow"), "--output=json")
    try:
        (hold,) = json.loads(wait_until(lambda: streamer.run(*arguments).stdout))["holds"]
    finally:
        cluster.kubectl("delete", "clusterrole,clusterrolebinding", "pods-and-nodes")
    assert hold["blocked"] == "Unknown" and "kill switch could not be checked" in hold["detail"]


def test_pauses_and_the_kill_switch_with_the_roles_running(broker, cluster, crowded, streamer):
    fleet = ("--brokers", broker.brokers, "--cluster", "prod")
    cluster.create(manifests.namespace("ops"))
    streamer.start("run", "--kubeconfig", cluster.write_kubeconfig(cluster.token, namespace="ops"), *fleet)
    wait_until(lambda: holds(cluster.kubeconfig, *fleet) == [])

    assert streamer.run("pause", *fleet).returncode == 0
    paused = "an operator paused prod; `streamer resume --cluster prod` lifts this"
    assert holds(cluster.kubeconfig, *fleet) == [("Paused", True, paused)]
    done = streamer.run("explain", "--pod", crowded, "--kubeconfig", cluster.kubeconfig, *fleet)
    assert done.returncode == 0 and paused in done.stdout and paused in done.stderr
    assert streamer.run("resume", *fleet).returncode == 0
    assert holds(cluster.kubeconfig, *fleet) == []

    # This command's context is not the roles' namespace, so it takes the processor to be certain.
    switch_on(cluster, "ops")
    (hold,) = wait_until(lambda: [hold for hold in holds(cluster.kubeconfig, *fleet) if hold[1]])
    assert hold[0] == "Paused" and "kill switch is on" in hold[2]


def test_what_a_status_or_a_pause_holds(broker, cluster, crowded):
    fleet = ("--brokers", broker.brokers, "--cluster", "prod")
    broker.create_topic(CLUSTERS)
    for fields, blocked, text in [
        ({"degraded": "4 nodes were lost"}, "ClusterDegraded", "the breaker is open: 4 nodes were lost"),
        ({"stale": "no heartbeat"}, "Stale", "no heartbeat"),
        ({"age": 600, "degraded": "long ago"}, "Stale", "Unowned"),
        ({"held_namespaces": {"default": "a quota", "bank": "a quota"}}, "Backoff", "namespace default is held"),
        ({"paused": "none of the `windows` for evicting is open"}, "Paused", "`windows`"),
    ]:
        write(broker, status(**fields))
        (hold,) = holds(cluster.kubeconfig, *fleet)
        assert hold[:2] == (blocked, True) and text in hold[2]

    now = time.time()
    write(broker, status())
    write(broker, cloudevents.encode_pause("prod", Pause(id="over", since=moment(now - 9), until=moment(now - 1))))
    write(broker, cloudevents.encode_pause("test", Pause(id="another cluster's", since=moment(now))))
    assert holds(cluster.kubeconfig, *fleet) == []

    write(broker, cloudevents.encode_pause(cloudevents.ALL_CLUSTERS, Pause(id="all", since=moment(now))))
    (paused,) = holds(cluster.kubeconfig, *fleet)
    assert paused == ("Paused", True, "an operator paused the fleet; `streamer resume --all` lifts this")
    first, (blocked, certain, detail) = holds(cluster.kubeconfig, "--brokers", broker.brokers)
    assert (first, blocked, certain) == (paused, "Unknown", False)
    assert "--cluster is needed (known clusters: prod)" in detail


def test_brokers_that_tell_nothing_give_a_warning_and_the_same_plan(broker, cluster, crowded, streamer):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for brokers, cause in [
            (broker.brokers, "the brokers know no cluster called prod"),
            (f"127.0.0.1:{free_port()}", "127.0.0.1"),
            (f"127.0.0.1:{silent.getsockname()[1]}", "did not answer in 5s"),
        ]:
            access = ("--kubeconfig", cluster.kubeconfig, "--brokers", brokers, "--cluster=prod")
            done = streamer.run("check", *access, "--output=json")
            got = json.loads(done.stdout)
            assert (done.returncode, len(got["evictions"])) == (1, 1)
            assert [hold["blocked"] for hold in got["holds"]] == ["Unknown"]
            (warning,) = done.stderr.splitlines()
            assert "could not be checked" in warning and cause in warning
    assert broker.topics() == []


def test_a_pod_on_a_missing_node_is_no_all_clear(cluster):
    cluster.create_all(manifests.node("a"), manifests.pod("stray", node="n7"))
    done = invoking.streamer("check", "--kubeconfig", cluster.kubeconfig, "--rule=NodeAffinity")
    assert "warning: 1 pod on 1 missing node (n7)" in done.stderr
    assert done.stdout.startswith("No violations among the pods that could be checked.")
