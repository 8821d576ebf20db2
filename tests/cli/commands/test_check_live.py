import json

from streamer.kube.dumps import COMPLETE_DUMP_COMMAND
from tests.support.stack import manifests, wait_until


def test_the_live_cluster_and_kubectls_dumps_give_one_plan(cluster, streamer):
    def plan(*arguments, dump=None):
        done = streamer.run("check", *arguments, "--output=json", input=dump)
        assert done.returncode in (0, 1), done.stderr
        return [(each["pod"], each["target"]) for each in json.loads(done.stdout)["evictions"]]

    cluster.create_all(*(manifests.node(name, labels={"rack": name}) for name in "abc"))
    cluster.create(manifests.deployment("web", 2, affinity=manifests.apart("web", "rack")))
    first, second = cluster.wait_ready("web", 2).values()
    cluster.label_node(second, {"rack": first})

    live = wait_until(lambda: plan("--kubeconfig", cluster.kubeconfig))

    assert [target for _, target in live] == list(set("abc") - {first, second})
    get = COMPLETE_DUMP_COMMAND.split()[1:-1]
    assert plan("-", dump=cluster.kubectl(*get, "json")) == live
    assert plan("-", dump=cluster.kubectl(*get, "yaml")) == live
