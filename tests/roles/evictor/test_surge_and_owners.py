"""What a workload's owners may do during a surge, on the real controllers."""

from tests.support import shipped_rbac as shipped
from tests.support.evictor_commands import command, send
from tests.support.stack import hold_for
from tests.support.surges import COST, RELEASED, ROOMY, prepare, side_by_side

OUTDATED = ("Refused", "Outdated")
EVICTED = ("Evicted", None)


def scale_to_zero(make):
    web = make(budget={"minAvailable": 1}).surge()
    web.change(replicas=0)
    web.wait_for_pods()
    assert web.result() == OUTDATED
    assert "scaled down from 1 to 0" in web.message


def scale_down(make):
    web = make(3).surge()
    web.change(replicas=2)
    assert web.result() == OUTDATED
    web.wait(lambda: len(pods := web.pods()) == 2 and set(pods) < set(web.first), "two of the first pods")


def scale_up(make):
    web = make().surge()
    web.change(replicas=2)
    [added] = web.wait(lambda: web.pods().keys() - {web.name, web.replacement}, "another pod")
    web.set_ready(web.replacement)
    hold_for(lambda: not web.evictions(), 2, "the pod to wait for both")
    web.set_ready(added)
    assert web.result() == EVICTED
    web.wait_for_pods(web.replacement, added)


def deletion(make):
    web = make(budget={"minAvailable": 1}).surge()
    web.cluster.delete("Deployment", "web", web.namespace)
    web.wait_for_pods()
    assert web.result() == OUTDATED
    assert "Deployment was deleted" in web.message


def deletion_that_keeps_the_pods(make):
    web = make().surge()
    web.cluster.request("DELETE", web.cluster.path("Deployment", "web", web.namespace), {"propagationPolicy": "Orphan"})
    assert web.result() == OUTDATED
    web.wait_for_pods(web.name)
    web.wait_until_as_before()


def a_rollout(make):
    web = make().surge()
    new = web.roll_out("v2")
    assert web.result() == OUTDATED
    web.wait_for_pods(web.name, new)
    web.wait_until_as_before()
    assert web.ask(method="surge") == OUTDATED
    web.set_ready(new)
    web.wait_for_pods(new)
    assert web.evictions() == []


def a_change_to_recreate(make):
    web = make().surge()
    web.change(strategy={"type": "Recreate", "rollingUpdate": None})
    assert web.result() == OUTDATED
    web.wait_for_pods(web.name)
    assert web.ask(method="surge") == ("Refused", "NotSurgeable")
    assert "Recreate" in web.message


def no_room_for_an_extra_pod(make):
    web = make(strategy={"rollingUpdate": {"maxSurge": "0%", "maxUnavailable": 1}})
    assert web.ask(method="surge") == ("Refused", "NotSurgeable")
    assert web.pods() == {web.name: web.pod}


def an_opt_out_drops_the_ready_replacement_and_no_old_pod(make):
    """Left alone, the ReplicaSet would drop one of the three pods that share a node."""
    web = make(3, minReadySeconds=500).surge()
    web.set_ready(web.replacement)
    hold_for(lambda: not web.evictions(), 2, "the pod to wait for minReadySeconds")
    opt_out = {"metadata": {"annotations": {"streamer.io/do-not-evict": "true"}}}
    web.cluster.patch("Deployment", "web", opt_out, web.namespace)
    assert web.result() == ("Refused", "OptOut")
    web.wait_for_pods(*web.first)
    web.wait_until_as_before()


def min_ready_seconds(make):
    web = make(minReadySeconds=500, annotations={COST: "7"}).surge()
    web.set_ready(web.replacement)
    web.wait_for_lowest_cost()
    hold_for(lambda: not web.evictions(), 2, "the pod to wait for minReadySeconds")
    web.set_ready(web.replacement, long_ago=True)
    assert web.result() == EVICTED
    web.wait(lambda: web.metadata(web.replacement)["annotations"] == web.pod["metadata"]["annotations"], "its own cost")


def a_budget_that_goes_by_scale(make):
    web = make(budget={"maxUnavailable": 0}).surge()
    assert web.owners() == {"ReplicaSet": False, "ClusterRoleBinding": True}
    assert web.metadata()["labels"].items() > web.pod["metadata"]["labels"].items()
    web.set_ready(web.replacement)
    assert web.result() == EVICTED
    web.wait_for_pods(web.replacement)


def a_replacement_that_fails_while_a_budget_refuses(make):
    web = make(budget={"minAvailable": 2}).surge()
    web.set_ready(web.replacement)
    web.wait(lambda: web.owners() == {"ClusterRoleBinding": False}, "the finishing form")
    web.cluster.kubelet.set_ready(web.replacement, False, web.namespace)
    web.wait(lambda: web.owners() == {"ReplicaSet": False, "ClusterRoleBinding": True}, "the waiting form")
    web.cluster.patch("Namespace", web.namespace, {"metadata": {"annotations": {"streamer.io/do-not-evict": "true"}}})
    assert web.result() == ("Refused", "OptOut")
    web.wait_for_pods(web.name)
    web.wait_until_as_before()


def deletion_of_the_pod(make):
    web = make().surge()
    web.wait_for_lowest_cost()
    other = send(web.broker, command(web.pod))
    surge, web.order = web.order, other
    assert web.result() == ("Refused", "Repeated")
    web.order = surge
    web.cluster.delete("Pod", web.name, web.namespace)
    assert web.result() == ("Gone", None)
    web.wait(lambda: COST not in web.metadata(web.replacement)["annotations"], "no cost")


def removal_of_the_label(make):
    web = make().surge()
    web.cluster.patch("Pod", web.name, {"metadata": {"labels": {RELEASED: None}}}, web.namespace)
    assert web.result() == ("Failed", "GivenBack")
    web.wait_for_pods(web.name)
    web.wait_until_as_before()


SCENARIOS = [
    scale_to_zero,
    scale_down,
    scale_up,
    deletion,
    deletion_that_keeps_the_pods,
    a_rollout,
    a_change_to_recreate,
    no_room_for_an_extra_pod,
    an_opt_out_drops_the_ready_replacement_and_no_old_pod,
    min_ready_seconds,
    a_budget_that_goes_by_scale,
    a_replacement_that_fails_while_a_budget_refuses,
    deletion_of_the_pod,
    removal_of_the_label,
]


def test_a_surge_yields_to_whatever_the_owners_do(broker, cluster, streamer):
    shipped.grant(cluster, "evictor", "surge")
    prepare(cluster, broker)
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute", "--surge", env=ROOMY)

    side_by_side(cluster, broker, SCENARIOS)

    assert "missing permission" not in evictor.stderr
