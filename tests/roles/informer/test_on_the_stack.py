from streamer.model.heartbeat import HEARTBEAT_KEY
from streamer.model.ledger import Ledger
from streamer.model.objects import KINDS
from tests.support import shipped_rbac as shipped
from tests.support.stack import manifests, wait_until

TOPIC = "streamer.events.Prod_1"
SECRET = "hunter2-f00d"


def vouched_for(broker, since=0):
    """Wait for a healthy heartbeat at or after an offset, check it against the records before it, and return them."""

    def is_healthy(record):
        is_heartbeat = record.offset >= since and record.key == HEARTBEAT_KEY.decode()
        return is_heartbeat and all(state["healthy"] for state in record.json["kinds"].values())

    heartbeat = broker.wait_for(TOPIC, is_healthy)
    records = [r for r in broker.read(TOPIC) if r.offset < heartbeat.offset and r.key != HEARTBEAT_KEY.decode()]
    ledger = Ledger()
    for record in records:
        ledger.record(record.key.encode(), record.value)
    assert {kind: state["tally"] for kind, state in heartbeat.json["kinds"].items()} == {
        kind: {"count": ledger.tally(kind).count, "sum": ledger.tally(kind).sum} for kind in KINDS
    }
    return records


def test_only_what_bears_on_placement_leaves_the_cluster(broker, cluster, streamer):
    shipped.grant(cluster, "informer")
    pod = manifests.pod("vault", node="a", annotations={"note": SECRET})
    pod["spec"]["containers"][0] |= {"env": [{"name": "PASSWORD", "value": SECRET}], "args": [SECRET]}
    cluster.create_all(manifests.node("a"), pod)
    cluster.wait_ready("vault", 1)
    informer = shipped.start("informer", cluster, broker, streamer, env={"STREAMER_LOG_LEVEL": "debug"})
    before = vouched_for(broker)

    beat = [{"type": "Ready", "status": "True", "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]
    cluster.patch("Node", "a", {"status": {"conditions": beat}}, subresource="status")
    cluster.patch("Pod", "vault", {"status": {"podIP": "10.1.2.3", "message": SECRET}}, subresource="status")
    cluster.patch("Pod", "vault", {"metadata": {"annotations": {"other": SECRET}}})
    # Each watch is in order, so once these two have come, all before them were seen.
    cluster.label_node("a", {"seen": "yes"})
    cluster.patch("Pod", "vault", {"metadata": {"labels": {"seen": "yes"}}})
    keys = ["Node//a", "Pod/default/vault"]
    last = max(broker.wait_for(TOPIC, lambda r, k=key: r.key == k and b"seen" in r.value).offset for key in keys)

    assert sorted(record.key for record in vouched_for(broker, last)[len(before) :]) == keys
    assert informer.terminate() == 0
    assert SECRET not in repr(broker.read(TOPIC)) + informer.stderr + informer.stdout
    assert '"level": "warning"' not in informer.stderr
    assert [lease["spec"].get("holderIdentity") for lease in cluster.list("Lease", shipped.NAMESPACE)] == [None]
    assert not shipped.may(cluster, "informer", "create", "pods", "eviction")
    assert not any(shipped.may(cluster, "informer", verb, "pods") for verb in ("delete", "patch", "update"))


def test_the_topic_is_made_equal_to_the_cluster_again(broker, cluster, streamer):
    shipped.grant(cluster, "informer")
    cluster.create_all(manifests.node("a"), manifests.node("b"))
    informer = shipped.start("informer", cluster, broker, streamer)
    before = vouched_for(broker)
    informer.terminate()

    cluster.delete("Node", "b")
    end = broker.read(TOPIC)[-1].offset + 1
    shipped.start("informer", cluster, broker, streamer)
    assert [(record.key, record.value) for record in vouched_for(broker, end)[len(before) :]] == [("Node//b", None)]

    def objects():
        return {key: record.value for key, record in broker.latest(TOPIC).items() if key != HEARTBEAT_KEY.decode()}

    whole = objects()
    for key, value in [
        ("Node//a", b"\xff junk"),
        ("Pod/x/ghost", b"{}"),
        ("Widget//w", b"{}"),
        ("Namespace//default", None),
    ]:
        broker.produce(TOPIC, key, value)
    wait_until(lambda: objects() == whole, 30, "the foreign records to be repaired")

    broker.delete_topics(TOPIC)
    wait_until(lambda: objects() == whole, 45, "the topic to be made and filled again")


def test_a_missing_permission_is_named_and_outlasted(broker, cluster, streamer):
    shipped.grant(cluster, "informer")
    rules = cluster.get("ClusterRole", "streamer-informer")["rules"]
    cluster.patch("ClusterRole", "streamer-informer", {"rules": [r for r in rules if r["apiGroups"] != ["policy"]]})
    informer = shipped.start("informer", cluster, broker, streamer)

    complaint = b"missing permission to list poddisruptionbudgets.policy"
    informer.wait_for_log(complaint.decode())
    broker.wait_for(TOPIC, lambda record: complaint in record.value)
    cluster.patch("ClusterRole", "streamer-informer", {"rules": rules})

    assert vouched_for(broker)
    assert informer.stderr.count(complaint.decode()) == 1
    assert "Traceback" not in informer.stderr
