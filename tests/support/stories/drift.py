"""Stories of a hard rule that stops holding. Each returns the number of evictions that it needs."""

from tests.support.stack import manifests
from tests.support.stack.manifests import HOST, ZONE
from tests.support.stories.stage import fewest_ready


def place_follower(stage, replicas, **options) -> tuple[str, str]:
    """`web` must run beside `cache`. Returns their node and an empty one."""
    home = stage.add_node("1")
    stage.deploy("cache", 1)
    stage.cluster.create(stage.manifest("web", replicas, affinity=manifests.near("cache"), **options))
    stage.wait_spread("web", {home: replicas})
    return home, stage.add_node("2")


def move_anchor(stage, home, away):
    """As maintenance would, that is over before the node is fully drained."""
    stage.cordon(home)
    [anchor] = stage.pods("cache")
    stage.cluster.delete("Pod", anchor, stage.namespace)
    stage.wait(lambda: away in stage.spread("cache"), "the anchor to move")
    stage.cordon(home, False)


def follower(stage):
    home, away = place_follower(stage, 2)
    left_behind = stage.wait_ready("web", 2)
    start = len(stage.states)

    move_anchor(stage, home, away)

    stage.wait_resolved("PodAffinity")
    stage.wait_helped(2)
    assert stage.violations("PodAffinity")[0]["workload"] == "Deployment/web"
    assert sorted(stage.evictions()) == sorted(left_behind)
    assert set(stage.wait_ready("web", 2).values()) == {away}
    assert fewest_ready(stage.states[start:], "web") == 1
    return 2


def racks(stage):
    nodes = [stage.add_node(rack, {"rack": rack}) for rack in "abc"]
    stage.deploy("web", 3, affinity=manifests.apart("web", "rack"))

    for node in nodes:
        stage.cluster.label_node(node, {"rack": "a"})

    needs = stage.wait_open("PodAntiAffinity", blocked="NoFeasibleNode", podCount=3)["needs"]
    assert (needs["labels"], needs["avoid"]) == ({"pool": [stage.namespace]}, {"rack": ["a"]})
    assert needs["requests"]["cpu"] == "100m"
    stage.stays_at_rest()
    assert stage.evictions() == []

    stage.add_node("d", {"rack": "d"})
    stage.wait_helped(1)
    needs = stage.wait_open("PodAntiAffinity", blocked="NoFeasibleNode", podCount=2)["needs"]
    assert needs["avoid"] == {"rack": ["a", "d"]}

    stage.add_node("e", {"rack": "e"})
    stage.wait_resolved("PodAntiAffinity")
    stage.wait_helped(2)
    return 2


def lone_node(stage):
    stage.add_node("allowed", {"disk": "ssd"})
    stage.add_node("other")
    stage.deploy("web", 3, only_on={"disk": "ssd"}, topologySpreadConstraints=[manifests.spread("web", HOST)])

    message = stage.wait_open("IneffectiveSpread", blocked="ReportOnly", podCount=3)["message"]
    assert "keeps nothing apart" in message
    assert "minDomains: 2" in message
    stage.stays_at_rest()

    cured = {"spec": {"topologySpreadConstraints": [manifests.spread("web", HOST, minDomains=2)]}}
    stage.patch("Deployment", "web", {"spec": {"template": cured}})
    stage.wait_open("Unplaceable")
    stage.add_node("provisioned", {"disk": "ssd"})  # What an autoscaler does for the Pending pod.
    stage.wait_resolved("IneffectiveSpread")
    stage.wait_resolved("Unplaceable")
    assert len(set(stage.wait_ready("web", 3).values())) == 2
    return 0


def zone_returns(stage):
    a, b = (stage.add_node(zone, zone=zone) for zone in "ab")
    by_revision = manifests.spread("web", matchLabelKeys=["pod-template-hash"])
    stage.deploy("web", 6, cpu="500m", topologySpreadConstraints=[by_revision])

    c = stage.add_node("c", zone="c", cpu=1)

    stage.wait_resolved("TopologySpread")
    stage.wait_helped(2)
    assert stage.violations("TopologySpread")[0]["counts"] == {"a": 3, "b": 3, "c": 0}
    stage.wait_spread("web", {a: 2, b: 2, c: 2})

    # The old pods that fill zone c go last, so the new revision's third pod finds no room in the zone that it needs.
    for name, node in stage.wait_ready("web", 6).items():
        if node == c:
            stage.patch("Pod", name, {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "9"}}})
    one_at_a_time = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    new_revision = {"metadata": {"annotations": {"version": "2"}}}
    stage.patch("Deployment", "web", {"spec": {"strategy": one_at_a_time, "template": new_revision}})

    stuck = stage.wait_open("Unplaceable", podCount=1)
    assert stuck["needs"]["labels"][ZONE] == ["c"]
    assert stuck["needs"]["requests"]["cpu"] == "500m"
    stage.wait(lambda: sum(stage.spread("web").values()) == 6, "the old pods to stop")
    both_revisions = stage.spread("web")
    assert min(both_revisions[a], both_revisions[b]) < both_revisions[c]

    stage.add_node("c2", zone="c")
    stage.wait_resolved("Unplaceable")
    stage.wait(
        lambda: all(pod["metadata"].get("annotations") == {"version": "2"} for pod in stage.pods().values()), "v2"
    )
    stage.wait_resolved("TopologySpread")
    return 2


def doubled_up(stage):
    nodes = [stage.add_node(name) for name in "12"]
    before = stage.deploy("web", 3)
    crowded = max(nodes, key=stage.spread("web").get)

    nodes.append(stage.add_node("3"))

    stage.wait_resolved("Duplicates")
    stage.wait_helped(1)
    assert [before[name] for name in stage.evictions()] == [crowded]
    stage.wait_spread("web", dict.fromkeys(nodes, 1))
    return 1
