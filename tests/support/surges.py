"""Deployments to surge, each in a namespace of its own, so that one evictor can take many side by side."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.evictor_commands import COMMANDS, RESULTS, command, send
from tests.support.stack import manifests, wait_until
from tests.support.stack.kubelet import NEVER_READY

RELEASED = "streamer.io/released"
COST = "controller.kubernetes.io/pod-deletion-cost"
LOWEST_COST = "-2147483648"
WAIT = 40  # Far below a command's lifetime, so that no expiry can stand in for a reaction.
ROOMY = {"STREAMER_EVICTOR_CEILINGS_PER_NODE": 100, "STREAMER_TIMINGS_LEASE": "60s"}  # No evictor is killed here.


def prepare(cluster, broker):
    cluster.create_all(manifests.node("a"), manifests.node("b"))
    cluster.kubelet.stop_delay = 0
    broker.create_topic(COMMANDS)


def side_by_side(cluster, broker, scenarios):
    """Each scenario is given a function that makes its Deployment."""

    def play(scenario):
        namespace = scenario.__name__.replace("_", "-")[:63].rstrip("-")
        try:
            scenario(lambda *args, **options: Web(cluster, broker, namespace, *args, **options))
        except Exception as error:
            error.add_note(f"in {scenario.__name__}")
            return error

    with ThreadPoolExecutor(len(scenarios)) as pool:
        errors = list(filter(None, pool.map(play, scenarios)))
    if errors:
        raise ExceptionGroup("scenarios failed", errors)


class Web:
    """Its first pods are Ready on node `a`. Later ones go to `b`, and are Ready only when the test says so."""

    def __init__(self, cluster, broker, namespace, replicas=1, *, budget=None, annotations=None, **spec):
        self.cluster, self.broker, self.namespace = cluster, broker, namespace
        cluster.create(manifests.namespace(namespace))
        if budget:
            cluster.create(manifests.disruption_budget("web", namespace=namespace, **budget))
        term = {"matchExpressions": [{"key": namespace, "operator": "Exists"}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
        notes = {NEVER_READY: ""} | (annotations or {})
        deployment = manifests.deployment("web", replicas, namespace=namespace, annotations=notes, affinity=affinity)
        deployment["spec"] |= spec
        deployment["spec"]["template"]["spec"]["containers"][0]["resources"] = {}
        cluster.label_node("a", {namespace: ""})
        cluster.create(deployment)
        self.first = self.wait(lambda: len(pods := self.pods()) == replicas and sorted(pods), "the first pods")
        for name in self.first:
            self.set_ready(name, long_ago=True)
        cluster.label_node("a", {namespace: None})
        cluster.label_node("b", {namespace: ""})
        self.wait(lambda: self.deployment()["status"].get("availableReplicas") == replicas, "Available pods")
        self.name = self.first[0]
        self.pod = self.pods()[self.name]
        self.order = self.replacement = None

    def wait(self, condition, what):
        return wait_until(lambda: condition() or time.sleep(0.2), WAIT, what)  # Many scenarios poll at once.

    def deployment(self):
        return self.cluster.get("Deployment", "web", self.namespace)

    def pods(self):
        pods = self.cluster.list("Pod", self.namespace)
        return {pod["metadata"]["name"]: pod for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    def metadata(self, name=None):
        return self.pods()[name or self.name]["metadata"]

    def owners(self):
        """Each one's kind, and whether it is the controller."""
        return {owner["kind"]: owner.get("controller", False) for owner in self.metadata().get("ownerReferences", ())}

    def evictions(self):
        prefix = f"{self.namespace}/"
        return [pod.removeprefix(prefix) for pod in self.cluster.evictions() if pod.startswith(prefix)]

    def set_ready(self, name, *, long_ago=False):
        self.wait(lambda: self.pods()[name]["status"]["phase"] == "Running", f"{name} to run")
        if not long_ago:
            return self.cluster.kubelet.set_ready(name, True, self.namespace)
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
        return self.cluster.patch(
            "Pod", name, {"status": {"conditions": [ready]}}, self.namespace, subresource="status"
        )

    def change(self, **spec):
        self.cluster.patch("Deployment", "web", {"spec": spec}, self.namespace)

    def roll_out(self, version):
        self.change(template={"metadata": {"labels": {"version": version}}})
        return self.wait(lambda: self.of_version(version), f"a pod of {version}")[0]

    def of_version(self, version):
        return [name for name, pod in self.pods().items() if pod["metadata"]["labels"].get("version") == version]

    def ask(self, **fields):
        self.order = send(self.broker, command(self.pod, **fields))
        return self.result()

    def surge(self, **fields):
        self.order = send(self.broker, command(self.pod, method="surge", **fields))
        [self.replacement] = self.wait(lambda: self.pods().keys() - set(self.first), "a replacement")
        return self

    def wait_for_lowest_cost(self):
        self.wait(lambda: self.metadata(self.replacement)["annotations"].get(COST) == LOWEST_COST, "the lowest cost")

    def result(self):
        """The outcome and the reason. The message is kept."""
        result = self.broker.wait_for(RESULTS, lambda record: record.key == self.order["id"], timeout=WAIT).json
        self.message = result["message"]
        return result["outcome"], result["reason"]

    def wait_for_pods(self, *names):
        self.wait(lambda: set(self.pods()) == set(names), f"exactly the pods {names}")

    def wait_until_as_before(self):
        def parts(metadata):
            return json.dumps([metadata.get(key) for key in ("labels", "annotations", "ownerReferences")])

        self.wait(lambda: parts(self.metadata()) == parts(self.pod["metadata"]), "the pod to be as it was")
