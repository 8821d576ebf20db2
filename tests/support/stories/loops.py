"""Clusters in which a descheduler is reported to evict for ever. With every rule set to evict, each comes to rest.

The reports are on github.com/kubernetes-sigs/descheduler. Each story returns the number of evictions that it needs.
"""

from tests.support.stack import manifests
from tests.support.stack.manifests import HOST, ZONE
from tests.support.stories.wishes import prefers_apart, prefers_near, prefers_nodes, soft_spread

NO_SCHEDULE = {"key": "dedicated", "effect": "NoSchedule"}
SOFT_RULES = ["SoftTopologySpread", "PreferredNodeAffinity", "PreferredPodAffinity", "PreferredPodAntiAffinity"]
UNENFORCED_RULES = ["SingleNode", "SingleZone", "Duplicates", *SOFT_RULES]
EVERY_RULE_EVICTS = {"rules": dict.fromkeys(UNENFORCED_RULES, "evict")}


def only_worker(stage):
    """Six replicas, and the only other node is the control plane's."""
    stage.add_node("worker")
    stage.add_node("control-plane", taints=[NO_SCHEDULE])
    stage.deploy("web", 6)
    stage.stays_at_rest()
    assert stage.violations() == []
    return 0


def too_large(stage):
    """The replicas share a node because the only other is too small for one, even when it is empty."""
    stage.add_node("large", cpu=8)
    stage.add_node("small", cpu=2)
    stage.deploy("web", 2, cpu=3)
    stage.stays_at_rest()
    assert stage.violations() == []
    return 0


def other_is_full(stage):
    """The replicas share a node because no other has room for one."""
    stage.add_node("full", cpu=4)
    stage.deploy("batch", 1, cpu=2)
    stage.add_node("large", cpu=8)
    stage.deploy("web", 2, cpu=3)
    stage.wait_open("SingleNode", blocked="NoFeasibleNode")
    return 0


def drawn_back(stage):
    """Duplicates under a soft spread, which the scheduler's other scores outweigh."""
    stage.add_node("1")
    stage.add_node("2", taints=[{"key": "draining-soon", "effect": "PreferNoSchedule"}])
    stage.deploy("web", 2, topologySpreadConstraints=[soft_spread("web", HOST)])
    stage.wait_open("Duplicates", blocked="WouldReturn")
    return 0


def tainted_zone(stage):
    """The empty zone counts for the spread, but takes no pod."""
    for zone in "ab":
        stage.add_node(zone, zone=zone)
    stage.deploy("web", 4, topologySpreadConstraints=[manifests.spread("web")])
    stage.add_node("c", zone="c", taints=[NO_SCHEDULE])
    stage.wait_open("TopologySpread", blocked="NoFeasibleNode")
    return 0


def spreads_fight(stage):
    """An even spread by zone doubles pods up in the small zone, while nodes of the large one are empty."""
    for zone, nodes in (("large", 4), ("small", 1)):
        for number in range(nodes):
            stage.add_node(f"{zone}-{number}", zone=zone)
    stage.deploy("web", 4, topologySpreadConstraints=[manifests.spread("web"), soft_spread("web", HOST)])
    stage.wait_open("SoftTopologySpread", blocked="NoFeasibleNode")
    return 0


def soft_spreads_fight(stage):
    """The same with both constraints soft: no placement meets both."""
    stage.add_node("small", zone="small")
    stage.deploy("web", 6, topologySpreadConstraints=[soft_spread("web", ZONE), soft_spread("web", HOST)])
    with stage.staging():
        for number in range(4):
            stage.add_node(f"large-{number}", zone="large")
    stage.wait(stage.evictions, "a first move")
    stage.wait_at_rest()
    assert 3 <= len(stage.evictions()) <= 4
    return len(stage.evictions())


def spot_is_full(stage):
    """Pods prefer spot nodes. They stay where they are until one has room."""
    stage.add_node("spot-full", {"spot": "yes"}, cpu="150m")
    stage.deploy("batch", 1)
    for name in "12":
        stage.add_node(name)
    stage.deploy("web", 2, affinity=prefers_nodes("spot", "yes"))
    stage.wait_open("PreferredNodeAffinity", blocked="NoFeasibleNode", podCount=2)
    stage.stays_at_rest()
    assert stage.evictions() == []
    stage.add_node("spot-free", {"spot": "yes"}, cpu="150m")
    stage.wait_helped(1)
    stage.wait_open("PreferredNodeAffinity", blocked="NoFeasibleNode", podCount=1)
    return 1


def chase(stage):
    """One workload would be near another, which would be away from it."""
    for name in "1234":
        stage.add_node(name)
    stage.deploy("mouse", 2, affinity=prefers_apart("cat"))
    stage.deploy("cat", 2, affinity=prefers_near("mouse"))
    stage.wait_at_rest()
    assert stage.open_violations()
    assert len(stage.evictions()) <= 2
    return len(stage.evictions())


STORIES = [
    only_worker,
    too_large,
    other_is_full,
    drawn_back,
    tainted_zone,
    spreads_fight,
    soft_spreads_fight,
    spot_is_full,
    chase,
]
