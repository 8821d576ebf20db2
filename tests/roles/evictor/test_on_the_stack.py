import math

from streamer.kafka.log import MAX_MESSAGE_BYTES
from tests.support import shipped_rbac as shipped
from tests.support.evictor_commands import COMMANDS, RESULTS, answer, ask, command, send
from tests.support.stack import manifests, wait_until

SECRET = "hunter2-f00d"


def running(cluster, app, count, **options):
    cluster.create(manifests.deployment(app, count, **options))
    return [cluster.get("Pod", name) for name in cluster.wait_ready(app, count)]


def set_kill_switch(cluster, namespace, value):
    cluster.patch("Namespace", namespace, {"metadata": {"annotations": {"streamer.io/pause": value}}})


def test_each_gate_stops_a_command_and_a_good_one_is_carried_out_once(broker, cluster, streamer):
    shipped.grant(cluster, "evictor")
    cluster.create(manifests.node("a"))
    leaky = {"name": "main", "image": "web", "env": [{"name": "PASSWORD", "value": SECRET}], "args": [SECRET]}
    (pod,) = running(cluster, "web", 1, containers=[leaky], annotations={"note": SECRET})
    (shy,) = running(cluster, "shy", 1, annotations={"streamer.io/do-not-evict": "true"})
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute")

    orders = [
        (command(pod, cluster="other"), ("Refused", "WrongCluster")),
        (command(pod, clusterUid="a twin's"), ("Refused", "WrongCluster")),
        (command(pod, lifetime=-1), ("Expired", None)),
        (command(pod, lifetime=10**8), ("Refused", "Invalid")),
        (command(pod) | {"pod": "default/../../nodes/a"}, ("Refused", "Invalid")),
        (command(pod, uid=""), ("Refused", "Invalid")),
        (command(pod, uid="another"), ("Gone", None)),
        (command(pod) | {"pod": "default/nobody"}, ("Gone", None)),
        (command(pod, node="b"), ("Refused", "WrongNode")),
        (command(shy), ("Refused", "OptOut")),
        (command(pod, method="surge"), ("Refused", "SurgeOff")),
    ]
    for order, _ in orders:
        send(broker, order)
    broker.produce(COMMANDS, "junk", b"\xff{")
    oversized = send(broker, command(pod, message="x" * MAX_MESSAGE_BYTES))
    assert [answer(broker, order) for order, _ in orders] == [expected for _, expected in orders]
    for namespace in ("kube-system", shipped.NAMESPACE):
        set_kill_switch(cluster, namespace, "true")
        try:
            assert ask(broker, pod) == ("Refused", "KillSwitch")
        finally:
            set_kill_switch(cluster, namespace, None)
    assert cluster.eviction_requests() == []

    good = send(broker, send(broker, command(pod)))
    assert answer(broker, good) == ("Evicted", None)
    assert evictor.terminate() == 0
    shipped.start("evictor", cluster, broker, streamer, "--execute")
    send(broker, good)
    assert ask(broker, pod) == ("Gone", None)

    (request,) = wait_until(cluster.eviction_requests)
    assert (request.uid, request.user) == (good["uid"], "system:serviceaccount:streamer:streamer-evictor")
    assert [record.key for record in broker.read(RESULTS)] == list(broker.latest(RESULTS))
    assert "an unreadable record is skipped" in evictor.stderr
    assert oversized["id"] not in broker.latest(RESULTS)
    assert SECRET not in repr(broker.read(RESULTS)) + evictor.stderr + evictor.stdout
    for subject in (pod, cluster.get("Deployment", "web")):
        (event,) = cluster.list(
            "Event", fieldSelector=f"reason=Descheduled,involvedObject.uid={subject['metadata']['uid']}"
        )
        assert "PodAffinity: it is far from its anchor" in event["message"]
    assert not any(shipped.may(cluster, "evictor", verb, "pods") for verb in ("delete", "patch", "update"))


def test_a_dry_run_gets_the_servers_own_answers_and_changes_nothing(broker, cluster, streamer):
    shipped.grant(cluster, "evictor")
    second_budget = manifests.disruption_budget("twice", maxUnavailable=1)
    second_budget["metadata"]["name"] = "again"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "!request.name.startsWith('guarded')"}],
    }
    admission = "admissionregistration.k8s.io/v1"
    binding = {"policyName": "guard", "validationActions": ["Deny"]}
    cluster.create_all(
        manifests.manifest(admission, "ValidatingAdmissionPolicy", "guard", spec=policy),
        manifests.manifest(admission, "ValidatingAdmissionPolicyBinding", "guard", spec=binding),
        manifests.node("a"),
        manifests.disruption_budget("tight", minAvailable=1),
        manifests.disruption_budget("twice", maxUnavailable=1),
        second_budget,
    )
    pods = {app: running(cluster, app, 1)[0] for app in ("free", "tight", "twice", "guarded")}
    shipped.start("evictor", cluster, broker, streamer, "--surge")

    assert ask(broker, pods["free"]) == ("DryRun", None)
    assert ask(broker, pods["tight"]) == ("Refused", "DisruptionBudget")
    assert ask(broker, pods["twice"]) == ("Refused", "SeveralBudgets")
    wait_until(lambda: ask(broker, pods["guarded"]) == ("Refused", "Admission"), what="the policy to take effect")
    assert ask(broker, pods["tight"], method="surge") == ("Failed", "Forbidden")
    shipped.grant(cluster, "surge")
    wait_until(lambda: shipped.may(cluster, "evictor", "patch", "pods"))
    assert ask(broker, pods["tight"], method="surge") == ("DryRun", None)

    assert all(request.dry_run for request in cluster.eviction_requests())
    assert {app: cluster.get("Pod", pod["metadata"]["name"]) for app, pod in pods.items()} == pods


def test_the_ceilings_outlast_a_kill(broker, cluster, streamer):
    shipped.grant(cluster, "evictor")
    cluster.create(manifests.node("a"))
    *first, last = running(cluster, "web", 4)
    ceiling = {"STREAMER_EVICTOR_CEILINGS_PER_NODE": 2}
    orders = [send(broker, command(pod)) for pod in first]
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute", env=ceiling)
    assert sorted(answer(broker, order) for order in orders) == [*[("Evicted", None)] * 2, ("Refused", "Ceiling")]

    evictor.kill()
    shipped.start("evictor", cluster, broker, streamer, "--execute", env=ceiling)

    assert ask(broker, last) == ("Refused", "Ceiling")
    assert len(cluster.evictions()) == 2


def lone_replica(cluster):
    """A pod on node `a` that its budget holds, whose replacement can go only to `b`."""
    shipped.grant(cluster, "evictor", "surge")
    cluster.create_all(manifests.node("a"), manifests.disruption_budget("web", minAvailable=1))
    (pod,) = running(cluster, "web", 1)
    cluster.create(manifests.node("b"))
    cluster.patch("Node", "a", {"spec": {"unschedulable": True}})
    return pod


def wait_for_replacement(cluster):
    wait_until(lambda: "b" in cluster.placement("web").values(), what="a replacement")


def is_whole_again(cluster, pod):
    """The pod is as it was, and alone."""
    now = [each["metadata"] for each in cluster.list("Pod")]
    kept = ("uid", "labels", "annotations", "ownerReferences")
    return len(now) == 1 and all(now[0].get(field) == pod["metadata"].get(field) for field in kept)


def test_a_surge_survives_a_kill_and_a_renewal_and_evicts_only_after_the_replacement_is_ready(
    broker, cluster, streamer
):
    pod = lone_replica(cluster)
    cluster.kubelet.start_delay = math.inf
    one_only = {"STREAMER_EVICTOR_CEILINGS_PER_CLUSTER": 1}
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute", "--surge", env=one_only)
    first = send(broker, command(pod, method="surge"))
    wait_for_replacement(cluster)

    evictor.kill()
    shipped.start("evictor", cluster, broker, streamer, "--execute", "--surge", env=one_only)
    assert ask(broker, pod, lifetime=-1) == ("Expired", None)  # The successor is at work.
    renewal = send(broker, command(pod, method="surge", renews=first["id"]))
    assert answer(broker, first) == ("Expired", None)
    assert cluster.eviction_requests() == []
    cluster.kubelet.start_delay = 0

    assert answer(broker, renewal) == ("Evicted", None)
    assert list(cluster.wait_ready("web", 1).values()) == ["b"]
    assert cluster.evictions() == [first["pod"]]
    assert cluster.get("Deployment", "web")["metadata"]["generation"] == 1


def test_a_surge_that_cannot_end_well_gives_the_pod_back(broker, cluster, streamer):
    pod = lone_replica(cluster)
    cluster.kubelet.start_delay, cluster.kubelet.stop_delay = math.inf, 0
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute", "--surge")

    assert ask(broker, pod, method="surge", noBetter=["b"]) == ("Failed", "NoBetter")
    wait_until(lambda: is_whole_again(cluster, pod))

    assert ask(broker, pod, method="surge", lifetime=3) == ("Expired", None)
    wait_until(lambda: is_whole_again(cluster, pod))

    order = send(broker, command(pod, method="surge"))
    wait_for_replacement(cluster)
    set_kill_switch(cluster, shipped.NAMESPACE, "true")
    assert answer(broker, order) == ("Refused", "KillSwitch")
    wait_until(lambda: is_whole_again(cluster, pod))
    set_kill_switch(cluster, shipped.NAMESPACE, None)

    send(broker, command(pod, method="surge"))
    wait_for_replacement(cluster)
    assert evictor.terminate() == 0
    wait_until(lambda: is_whole_again(cluster, pod))
    assert cluster.eviction_requests() == []


def test_the_resync_leaks_no_pod_with_kafka_down_and_surge_off(broker, cluster, streamer):
    kept = lone_replica(cluster)
    (orphan,) = running(cluster, "gone", 1)
    cluster.kubelet.start_delay, cluster.kubelet.stop_delay = math.inf, 0
    evictor = shipped.start("evictor", cluster, broker, streamer, "--execute", "--surge")
    assert ask(broker, kept, lifetime=-1) == ("Expired", None)
    for pod in (kept, orphan):
        send(broker, command(pod, method="surge", lifetime=8))
    wait_until(lambda: len(cluster.list("Pod")) == 4, what="both replacements")
    evictor.kill()
    cluster.delete("Deployment", "gone")

    broker.process.suspend()
    try:
        shipped.start("evictor", cluster, broker, streamer, "--execute")
        wait_until(lambda: is_whole_again(cluster, kept))
    finally:
        broker.process.resume()
    assert cluster.evictions() == []
