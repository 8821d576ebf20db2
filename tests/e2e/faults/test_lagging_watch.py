"""An API server's cache can lag, so a watch that ends on time proves nothing of what it has not shown."""

import contextlib

from tests.rigs.faults.proxy import Proxy
from tests.support.stack import manifests, wait_until

POOL = {"pool": "web"}
QUICK = {"STREAMER_TIMINGS_HEARTBEAT": "1s", "STREAMER_SETTLE": "1s"}


def test_a_lagging_node_watch_evicts_no_correctly_placed_pod(cluster, streamer):
    cluster.create_all(*(manifests.node(name, labels=POOL) for name in "ab"), manifests.node("joins"))
    cluster.create(manifests.deployment("web", 2, nodeSelector=POOL, affinity=manifests.apart("web")))
    cluster.wait_ready("web", 2)
    cluster.create(manifests.node("leaves", labels=POOL))
    with contextlib.closing(Proxy(cluster)) as proxy:
        access = ["--kubeconfig", proxy.kubeconfig, "--cluster", "lagging"]
        run = streamer.start("run", "--execute", "--output", "json", *access, env=QUICK)
        wait_until(lambda: proxy.is_watching("nodes"), what="a watch of nodes")

        with proxy.lag("nodes"):
            # To streamer the third pod is outside the pool, and `leaves` could take it. Neither is true.
            cluster.label_node("leaves", {"pool": None})
            cluster.label_node("joins", POOL)
            cluster.patch("Deployment", "web", {"spec": {"replicas": 3}})
            placement = cluster.wait_ready("web", 3)
            run.wait_until(lambda: '"outcome"' in run.stdout, 120, "the result of a command")
            assert cluster.evictions() == []
            assert '"Outdated"' in run.stdout

        run.wait_until(lambda: '"resolved"' in run.stdout, 120, "the violation is resolved")
    assert cluster.evictions() == []
    assert cluster.wait_ready("web", 3) == placement
