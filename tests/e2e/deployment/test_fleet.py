"""One story on a hub and an agent that the chart installed, with a real Prometheus looking on."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.e2e.deployment import releases
from tests.e2e.deployment.programs import ALERTS, DASHBOARD, NAMESPACE, ROOT
from tests.e2e.deployment.prometheus import Prometheus
from tests.support.stack import manifests, wait_until
from tests.support.stack.processes import scratch_folder
from tests.support.stack.runner import Runner

CLUSTER = "Prod_1"  # No valid part of a Lease's name.
TLS = {"caFile": "ca.crt", "certFile": "tls.crt", "keyFile": "tls.key"}
SETTINGS = {
    "policy": [{"settle": "1s"}],
    "timings": {"heartbeat": "1s"},
    "kafka": {"tls": {setting: f"/etc/kafka/user/{file}" for setting, file in TLS.items()}},
}
EXPORT_ONLY = {"streamer_export_waiting_records"}
METRIC = re.compile(r"\bstreamer_\w+")


def create_kafka_user(cluster, kafka):
    kafka.allow("fleet", ["READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS"], topic="streamer.", prefixed=True)
    kafka.allow("fleet", ["READ"], group="streamer")
    identity = kafka.authority.issue("fleet")
    files = {"ca.crt": kafka.authority.file, "tls.crt": identity.certificate, "tls.key": identity.key}
    texts = {name: file.read_text() for name, file in files.items()}
    cluster.create(manifests.manifest("v1", "Secret", "user", NAMESPACE, stringData=texts))


@pytest.fixture(scope="module")
def fleet(control_plane, secure_kafka):
    """A rack is renamed under two replicas and two ownerless pods. One replica is moved; the others are protected."""
    cluster, kafka = control_plane, secure_kafka
    cluster.reset()
    kafka.reset()
    cluster.create_all(*(manifests.node(name, labels={"rack": name}) for name in "abc"))
    cluster.create(manifests.deployment("web", 2, affinity=manifests.apart("web", "rack")))
    first, second = cluster.wait_ready("web", 2).values()
    for node in (first, second):
        cluster.create(manifests.pod(f"lone-{node}", app="lone", node=node, affinity=manifests.apart("lone", "rack")))
    shared = {"brokers": kafka.mutual_tls_brokers, "kafkaSecrets": ["user"], "settings": SETTINGS}
    releases.install(cluster, "streamer", shared | {"shape": "agent", "cluster": CLUSTER, "execute": True})
    releases.install(cluster, "hub", shared | {"shape": "hub"})
    create_kafka_user(cluster, kafka)

    with Runner(scratch_folder("fleet")) as runner:
        roles = {role: releases.start(cluster, runner, role) for role in ("informer", "evictor", "processor")}
        with Prometheus([role.address for role in roles.values()]) as prometheus:
            for role in roles.values():
                role.wait_ready()

            def see(query):
                roles["processor"].process.wait_until(lambda: prometheus.now(query), 120, query)

            see("streamer_cluster_deciding == 1")
            cluster.label_node(second, {"rack": first})
            see('streamer_landings_total{helped="true"} == 1')
            see('streamer_evictor_results_total{outcome="Evicted"} == 1')
            yield SimpleNamespace(cluster=cluster, roles=roles, prometheus=prometheus)


def test_the_roles_repair_a_cluster_with_the_charts_own_arguments_settings_and_tokens(fleet):
    [evicted] = fleet.cluster.evictions()

    assert evicted.startswith("default/web-")
    for role in fleet.roles.values():
        assert role.passes("livenessProbe") and role.passes("readinessProbe")
        assert "missing permission" not in role.process.stderr


def test_every_replica_is_admitted_as_restricted_and_one_of_each_can_be_drained(fleet):
    def allowed():
        budgets = fleet.cluster.list("PodDisruptionBudget", NAMESPACE)
        return [(budget["status"]["expectedPods"], budget["status"]["disruptionsAllowed"]) for budget in budgets]

    wait_until(lambda: allowed() == [(2, 1)] * 3, what="three budgets of two ready pods")


def test_each_role_is_refused_the_others_rights(fleet):
    def holders(verb, resource, **attributes):
        accounts = {"informer": "streamer-informer", "evictor": "streamer-evictor", "hub": "hub-streamer-processor"}
        return [
            role for role, name in accounts.items() if releases.may(fleet.cluster, name, verb, resource, **attributes)
        ]

    names = sorted(lease["metadata"]["name"] for lease in fleet.cluster.list("Lease", NAMESPACE))
    leases = {"group": "coordination.k8s.io", "namespace": NAMESPACE}

    assert [holders("update", "leases", name=name, **leases) for name in names] == [["evictor"], ["informer"]]
    assert holders("update", "leases", name="another", **leases) == []
    assert holders("create", "pods", subresource="eviction") == ["evictor"]
    assert holders("watch", "pods") == ["informer"]
    assert holders("patch", "pods") == holders("delete", "pods") == holders("get", "secrets") == []


def test_the_metrics_tell_the_story(fleet):
    prometheus, ours = fleet.prometheus, f'cluster="{CLUSTER}"'
    stuck = f'{ours}, rule="PodAntiAffinity", blocked="Protected"'

    assert prometheus.now(f'streamer_open_violations{{{stuck}, namespace="default"}}') == [2]
    assert 0 < prometheus.now(f"streamer_oldest_violation_age_seconds{{{stuck}}}")[0] < 600
    assert prometheus.now("streamer_detection_seconds_count")[0] >= 1
    for counter in (
        f'streamer_commands_total{{{ours}, rule="PodAntiAffinity"}}',
        f'streamer_command_results_total{{{ours}, outcome="Evicted"}}',
        f'streamer_landings_total{{{ours}, helped="true"}}',
    ):
        assert set(prometheus.ever(counter)) == {0, 1}, counter  # Without the 0 it would be no increase.


def test_no_label_names_a_pod_or_a_node(fleet):
    series = fleet.prometheus.get("series", **{"match[]": '{__name__=~"streamer_.+"}'})
    bounded = {"cluster", "namespace", "rule", "blocked", "outcome", "reason", "helped", "kind", "cause", "topic"}

    assert {label for one in series for label in one} <= bounded | {"__name__", "job", "instance", "le", "version"}


def test_every_query_of_the_dashboard_has_data(fleet):
    dashboard = json.loads(DASHBOARD.read_text())
    [variable] = [one for one in dashboard["templating"]["list"] if one["name"] == "cluster"]
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]

    def is_empty(query):
        return not fleet.prometheus.ever(query.replace("$cluster", CLUSTER).replace("$__rate_interval", "1m"))

    assert fleet.prometheus.get(f"label/{label}/values", **{"match[]": selector}) == [CLUSTER]
    assert queries and list(filter(is_empty, queries)) == []


def test_the_alerts_read_metrics_that_exist_and_none_fires(fleet):
    rules = [rule for group in fleet.prometheus.get("rules")["groups"] for rule in group["rules"]]
    scraped = fleet.prometheus.get("label/__name__/values")

    assert set(METRIC.findall(ALERTS.read_text())) - set(scraped) == EXPORT_ONLY
    assert {rule["health"] for rule in rules} == {"ok"}
    assert [rule["name"] for rule in rules if rule["state"] == "firing"] == []


def test_the_manual_lists_every_metric(fleet):
    served = {name.removesuffix("_total") for name in fleet.prometheus.get("metadata") if METRIC.match(name)}
    rows = [line for line in (ROOT / "docs" / "operating.md").read_text().splitlines() if line.startswith("|")]
    listed = {name.removesuffix("_total") for row in rows for name in METRIC.findall(row.split("|")[1])}

    assert {name.removesuffix("_info") for name in listed} == served | EXPORT_ONLY
