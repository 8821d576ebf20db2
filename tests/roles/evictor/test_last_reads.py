"""The consistent reads before an eviction, on a real API server."""

import msgspec

from streamer.kube.slimming.slimmer import Slimmer
from streamer.model.facts import ABSENT, MOST_NODES_CONFIRMED, node_hash, pods_hash
from tests.roles.evictor.test_surge_recovery import release_by_label
from tests.support import shipped_rbac as shipped
from tests.support.evictor_commands import ask
from tests.support.stack import manifests, wait_until
from tests.support.surges import Web, prepare

DRY_RUN = ("DryRun", None)
OUTDATED = ("Refused", "Outdated")
INVALID = ("Refused", "Invalid")
FIRST_RELEASES_RULES = [
    {"apiGroups": [""], "resources": ["pods/eviction", "events"], "verbs": ["create"]},
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]},
    {"apiGroups": ["apps"], "resources": ["replicasets"], "verbs": ["get"]},
    {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system", "streamer"], "verbs": ["get"]},
]


def slim(item):
    return Slimmer().slim(item["kind"], msgspec.json.encode(item))


def facts_of(web):
    """From the slim forms, as a processor would have them."""
    pods = pods_hash((pod.uid, pod.node, pod.ready) for pod in map(slim, web.pods().values()))
    nodes = {name: node_hash(slim(web.cluster.get("Node", name))) for name in "ab"} | {"c": ABSENT}
    return {"nodes": nodes, "pods": [{"namespace": web.namespace, "selector": "app in (web)", "hash": pods}]}


def copied_opt_out(cluster):
    [replica_set] = cluster.list("ReplicaSet", "shop")
    return "streamer.io/do-not-evict" in replica_set["metadata"]["annotations"]


def opt_out(cluster, kind, name, namespace, value="true"):
    cluster.patch(kind, name, {"metadata": {"annotations": {"streamer.io/do-not-evict": value}}}, namespace)


def test_a_command_is_refused_if_its_facts_have_changed(broker, cluster, streamer):
    shipped.grant(cluster, "evictor", "surge")
    prepare(cluster, broker)
    shipped.start("evictor", cluster, broker, streamer, "--surge")
    web = Web(cluster, broker, "shop", 2)
    changes = [
        (lambda: cluster.label_node("a", {"pool": "mended"}), "node a has changed"),
        (lambda: cluster.kubelet.set_ready(web.first[1], False, "shop"), "the pods of namespace shop that match"),
        (lambda: cluster.create(manifests.node("c")), "node c exists"),
    ]
    for change, named in changes:
        facts = facts_of(web)
        assert web.ask(facts=facts) == DRY_RUN
        change()
        for method in ("evict", "surge"):
            assert web.ask(facts=facts, method=method) == OUTDATED
            assert named in web.message

    for nodes, pods in [
        ({"../pods": ABSENT}, []),
        ({f"n{number}": ABSENT for number in range(MOST_NODES_CONFIRMED + 1)}, []),
        ({}, [{"namespace": "", "selector": "", "hash": ""}]),
        ({}, [{"namespace": "shop", "selector": "app in (&limit=1", "hash": ""}]),
    ]:
        assert web.ask(facts={"nodes": nodes, "pods": pods}) == INVALID


def test_the_pods_owners_and_namespace_have_their_say(broker, cluster, streamer):
    shipped.grant(cluster, "evictor")
    prepare(cluster, broker)
    shipped.start("evictor", cluster, broker, streamer)
    web = Web(cluster, broker, "shop", 2, minReadySeconds=500)

    assert web.ask() == DRY_RUN
    web.set_ready(web.first[1])
    assert web.ask() == OUTDATED
    assert "only 1 of the 2 pods of Deployment/web" in web.message
    web.set_ready(web.first[1], long_ago=True)

    for kind, name in [("Namespace", "shop"), ("Deployment", "web")]:
        assert web.ask() == DRY_RUN
        opt_out(cluster, kind, name, "shop")
        assert web.ask() == ("Refused", "OptOut")
        assert name in web.message
        wait_until(lambda kind=kind: kind == "Namespace" or copied_opt_out(cluster))
        opt_out(cluster, kind, name, "shop", None)
    assert web.ask() == DRY_RUN
    assert copied_opt_out(cluster)

    job = {"template": manifests.template("job", restartPolicy="Never")}
    daemon = {"template": manifests.template("daemon"), "selector": manifests.selector("daemon")}
    bare = {"template": manifests.template("bare"), "selector": manifests.selector("bare")}
    for workload in cluster.create_all(
        manifests.stateful_set("db", 1),
        manifests.manifest("apps/v1", "ReplicaSet", "bare", spec=bare),
        manifests.manifest("batch/v1", "Job", "job", spec=job),
        manifests.manifest("apps/v1", "DaemonSet", "daemon", spec=daemon),
    ):
        name = workload["metadata"]["name"]
        pod = wait_until(lambda name=name: cluster.list("Pod", labelSelector=f"app={name}"))[0]
        opt_out(cluster, workload["kind"], name, "default")
        assert ask(broker, pod, node=None) == ("Refused", "OptOut")


def test_with_the_first_releases_rbac_evictions_go_on_and_its_released_pods_are_given_back(broker, cluster, streamer):
    shipped.grant(cluster, "evictor", "surge")
    cluster.patch("ClusterRole", "streamer-evictor", {"rules": FIRST_RELEASES_RULES})
    prepare(cluster, broker)
    web, released = Web(cluster, broker, "shop", 2), Web(cluster, broker, "released")
    release_by_label(released)
    wait_until(lambda: not shipped.may(cluster, "evictor", "get", "nodes"))
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute", "--surge")

    released.wait_for_pods(released.name)
    released.wait_until_as_before()
    assert web.ask(method="surge") == ("Failed", "Forbidden")
    assert "missing permission to get deployments.apps" in web.message
    facts = facts_of(web)
    assert web.ask(facts=facts | {"pods": [facts["pods"][0] | {"hash": "other"}]}) == OUTDATED
    assert web.ask(facts=facts) == ("Evicted", None)
    for resource in ("nodes", "namespaces"):
        assert evictor.stderr.count(f"missing permission to get {resource}") == 1
