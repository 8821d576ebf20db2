"""Stories of stacked replicas, single ones and full clusters. Each returns the number of evictions that it needs."""

from tests.support.stack import manifests
from tests.support.stack.kubelet import NEVER_READY
from tests.support.stories import drift, popular
from tests.support.stories.stage import fewest_ready


class LoneFollower:
    """One replica under `minAvailable: 1`, which only a surge can move. Its pods are Ready when the story says so."""

    def __init__(self, stage):
        self.stage = stage
        self.home, self.away = drift.place_follower(stage, 1, annotations={NEVER_READY: ""})
        stage.cluster.create(manifests.disruption_budget("web", namespace=stage.namespace, minAvailable=1))
        self.old = self._make_ready(self.home)
        stage.wait_ready("web", 1)
        self._first_state = len(stage.states) - 1
        self._generation = self._deployment()["metadata"]["generation"]

    def lose_anchor(self):
        drift.move_anchor(self.stage, self.home, self.away)

    def wait_released(self):
        self.stage.wait_spread("web", {self.home: 1, self.away: 1})

    def start_replacement(self):
        self._make_ready(self.away)

    def check_that_it_followed(self):
        stage = self.stage
        stage.wait_resolved("PodAffinity")
        stage.wait_helped(1)
        assert list(stage.wait_ready("web", 1).values()) == [self.away]
        assert stage.evictions() == [self.old]
        assert {command["method"] for command in stage.commands()} == {"surge"}
        assert fewest_ready(stage.states[self._first_state :], "web") == 1
        assert self._deployment()["metadata"]["generation"] == self._generation

    def _make_ready(self, node) -> str:
        def running():
            pods = self.stage.pods("web").items()
            return [n for n, pod in pods if (pod["spec"].get("nodeName"), pod["status"]["phase"]) == (node, "Running")]

        [name] = self.stage.wait(running, f"a pod running on {node}")
        self.stage.cluster.kubelet.set_ready(name, True, self.stage.namespace)
        return name

    def _deployment(self):
        return self.stage.cluster.get("Deployment", "web", self.stage.namespace)


def lone_follower(stage):
    follower = LoneFollower(stage)
    follower.lose_anchor()
    follower.wait_released()
    stage.stays_at_rest()
    assert stage.evictions() == []
    follower.start_replacement()
    follower.check_that_it_followed()
    return 1


def without_fit(stage):
    """Two workloads each need a new node. The story plays the autoscaler, which sees only Pending pods."""

    def pending(state):
        return [pod["metadata"]["labels"]["app"] for pod in state.values() if "nodeName" not in pod["spec"]]

    misplaced = []
    for app in ("web", "api"):
        nodes = [stage.add_node(f"{app}-{rack}", {"rack": rack, "for": app}) for rack in "ab"]
        stage.deploy(app, 2, only_on={"for": app}, affinity=manifests.apart(app, "rack"))
        misplaced.append(nodes[1])
    first_state = len(stage.states)

    for node in misplaced:
        stage.cluster.label_node(node, {"rack": "a"})

    for moves in (1, 2):
        [app] = stage.wait(
            lambda moves=moves: len(stage.evictions()) >= moves and pending(stage.pods()), "a Pending pod"
        )
        if moves == 1:
            assert "already waits" in stage.wait_open("PodAntiAffinity", blocked="NoFeasibleNode")["blockedDetail"]
            stage.stays_at_rest()
        stage.add_node(f"{app}-c", {"rack": "c", "for": app})
        stage.wait_ready(app, 2)
    stage.wait_resolved("PodAntiAffinity")
    stage.wait_helped(2)
    assert max(len(pending(state)) for state in stage.states[first_state:]) == 1
    return 2


def add_ons(stage):
    """Those with no hard rule are installed on one node. The rest need a node for each replica, and get one zone."""
    stages = {False: stage, True: stage.beside("kube-system")}
    stage.add_node("first", {"group": "stacked"}, zone="old", cpu=8)
    for number in range(3):
        stage.add_node(f"apart-{number}", {"group": "apart"}, zone="old")
    for add_on in popular.ADD_ONS:
        popular.install(stages[add_on.system], add_on)
    before = {add_on: stages[add_on.system].wait_ready(add_on.name, add_on.replicas) for add_on in popular.ADD_ONS}

    with stage.staging(), stages[True].staging():
        for zone in ("north", "south"):
            stage.add_node(zone, {"group": "stacked"}, zone=zone, cpu=8)
            stage.add_node(f"apart-{zone}", {"group": "apart"}, zone=zone)

    # Of the last four only Karpenter, with its hard zone spread, breaks a rule.
    moving = [add_on for add_on in popular.ADD_ONS if add_on.stateless and add_on.name != "loki-read"]
    for system, part in stages.items():
        part.wait_helped(sum(add_on.system == system for add_on in moving))
    stage.stays_at_rest()
    for add_on, pods in before.items():
        part = stages[add_on.system]
        after = part.wait_ready(add_on.name, add_on.replicas)
        if add_on in moving:
            assert (len(pods.keys() & set(part.evictions())), len(set(after.values()))) == (1, 2), add_on.name
        else:
            assert after == pods, add_on.name
    held = [each["blocked"] for each in stage.open_violations() if each["rule"] == "SingleNode"]
    assert held == ["Protected"] * 3
    return sum(not add_on.system for add_on in moving)
