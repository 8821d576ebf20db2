"""`helm uninstall` during surges, with the evictor on the chart's own service account."""

from tests.e2e.deployment import releases
from tests.e2e.deployment.programs import helm
from tests.support.surges import COST, Web, prepare


def test_kubernetes_undoes_or_finishes_each_surge_by_itself(broker, cluster, streamer):
    prepare(cluster, broker)
    values = {"shape": "agent", "cluster": "Prod_1", "brokers": broker.brokers, "execute": True, "surge": True}
    releases.install(cluster, "descheduler", values)
    evictor = releases.start(cluster, streamer, "evictor")
    waiting = Web(cluster, broker, "waiting", 3, minReadySeconds=500).surge()
    finishing = Web(cluster, broker, "finishing", budget={"minAvailable": 2}).surge()
    waiting.set_ready(waiting.replacement)
    finishing.set_ready(finishing.replacement)
    waiting.wait_for_lowest_cost()
    finishing.wait(lambda: "pod-template-hash" not in finishing.metadata()["labels"], "the finishing form")
    finishing.wait(lambda: COST not in finishing.metadata(finishing.replacement)["annotations"], "no cost")
    assert "missing permission" not in evictor.process.stderr

    helm("uninstall", "descheduler", cluster=cluster)

    waiting.wait_for_pods(*waiting.first)
    finishing.wait_for_pods(finishing.replacement)
    assert waiting.owners() == {"ReplicaSet": True}
    assert cluster.evictions() == []
