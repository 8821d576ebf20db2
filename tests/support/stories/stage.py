"""A story's own namespace and pool of nodes, in a cluster that other stories use at the same time."""

import contextlib
import time
from collections import Counter
from datetime import datetime

from tests.support.stack import hold_for, manifests, wait_until

PATIENCE = 180
SETTLE = 2
QUIET = SETTLE + 4  # An eviction that is going to come has come by then.
VIOLATIONS, STATUSES = "streamer.violations", "streamer.clusters"
UNDER_WAY = (None, "Settling", "Pacing", "Stale")
HELD_WHILE_STAGING = {"match": {"namespaceLabels": "staging"}, "limits": {"perNamespace": 0}}


def topics_of(*clusters):
    return [
        VIOLATIONS,
        STATUSES,
        *(f"streamer.{kind}.{name}" for name in clusters for kind in ("evictions", "results")),
    ]


class Stage:
    """Nodes are named NAMESPACE-NAME. `journal` may be None for a story that reads nothing from Kafka."""

    def __init__(self, namespace, cluster, watch, journal=None, cluster_name=None):
        self.namespace, self.cluster, self.cluster_name = namespace, cluster, cluster_name
        self.pool = {"pool": namespace}
        self._watch, self._journal = watch, journal
        if not cluster.get("Namespace", namespace):
            cluster.create(manifests.namespace(namespace))

    def beside(self, namespace) -> "Stage":
        """Another namespace on the same nodes."""
        other = Stage(namespace, self.cluster, self._watch, self._journal, self.cluster_name)
        other.pool = self.pool
        return other

    @contextlib.contextmanager
    def staging(self):
        """Nothing is evicted meanwhile, however slowly a change of many steps is made."""
        self.patch("Namespace", self.namespace, {"metadata": {"labels": {"staging": ""}}})
        yield
        self.patch("Namespace", self.namespace, {"metadata": {"labels": {"staging": None}}})

    def add_node(self, name, labels=None, **options) -> str:
        name = f"{self.namespace}-{name}"
        self.cluster.create(manifests.node(name, labels=self.pool | (labels or {}), **options))
        return name

    def cordon(self, node, cordoned=True):
        self.cluster.patch("Node", node, {"spec": {"unschedulable": cordoned}})

    def manifest(self, app, replicas, build=manifests.deployment, only_on=None, **options) -> dict:
        return build(app, replicas, namespace=self.namespace, nodeSelector=self.pool | (only_on or {}), **options)

    def deploy(self, app, replicas, **options) -> dict[str, str]:
        self.cluster.create(self.manifest(app, replicas, **options))
        return self.wait_ready(app, replicas)

    def patch(self, kind, name, patch):
        self.cluster.patch(kind, name, patch, self.namespace)

    @property
    def states(self) -> list[dict[str, dict]]:
        return self._watch.states(self.namespace)

    def pods(self, app=None) -> dict[str, dict]:
        return pods_of(self.states[-1], app)

    def spread(self, app) -> dict[str | None, int]:
        return dict(Counter(pod["spec"].get("nodeName") for pod in self.pods(app).values()))

    def wait(self, condition, what):
        try:
            return wait_until(condition, PATIENCE, f"{what} in {self.namespace}")
        except TimeoutError as error:
            error.add_note(self.account())
            raise

    def account(self) -> str:
        lines = [f"{name} is on {pod['spec'].get('nodeName')}" for name, pod in self.pods().items()]
        if self._journal:
            lines += [f"ordered: {c['rule']} {c['pod']} from {c['node']} to {c['target']}" for c in self.commands()]
            lines += [f"result: {result['outcome']} {result['message']}" for result in self.answers("outcome")]
            lines += [f"landed: {each['pod']} on {each['node']}, {each['helped']}" for each in self.answers("helped")]
            lines += [f"open: {v['rule']} {v['workload']}: {v['blockedDetail']}" for v in self.open_violations()]
        return "\n".join(lines)

    def wait_ready(self, app, count) -> dict[str, str]:
        """The node of each pod, once there are just `count` and all are Ready."""

        def ready():
            pods = self.pods(app)
            return len(pods) == count and all(map(manifests.is_ready, pods.values())) and pods

        return {name: pod["spec"]["nodeName"] for name, pod in self.wait(ready, f"{count} ready {app}").items()}

    def wait_spread(self, app, counts):
        self.wait(lambda: self.spread(app) == counts, f"{app} to sit as {counts}")

    def evictions(self) -> list[str]:
        """The pods' names, by the API server's own account."""
        return [pod.partition("/")[2] for pod in self.cluster.evictions() if pod.startswith(f"{self.namespace}/")]

    def stays_at_rest(self):
        before = self.evictions()
        hold_for(lambda: self.evictions() == before, QUIET, f"that {self.namespace} evicts nothing after {before}")

    def wait_at_rest(self):
        """Until every pod is Ready, no move is due, and the processor has a heartbeat from after the last change."""
        seen, since = None, 0

        def at_rest():
            nonlocal seen, since
            busy = any(violation["blocked"] in UNDER_WAY for violation in self.open_violations())
            busy |= not all(map(manifests.is_ready, self.pods().values()))
            if busy or seen != len(self.states):
                seen, since = len(self.states), time.time()
            return self.heard_at() > since + SETTLE

        self.wait(at_rest, "rest")

    def heard_at(self) -> float:
        """The time of the last good heartbeat that the processor reports; 0 while it calls the cluster Stale."""
        statuses = (each for each in reversed(self._journal.records[STATUSES]) if each["cluster"] == self.cluster_name)
        status = next(statuses, None)
        return 0 if status is None or status["stale"] else datetime.fromisoformat(status["heartbeat"]).timestamp()

    def violations(self, rule=None) -> list[dict]:
        return [
            record
            for record in (self._journal.records[VIOLATIONS] if self._journal else ())
            if (record["cluster"], record["namespace"]) == (self.cluster_name, self.namespace)
            and rule in (None, record["rule"])
        ]

    def open_violations(self) -> list[dict]:
        latest = {record["id"]: record for record in self.violations()}
        return [record for record in latest.values() if record["state"] == "open"]

    def wait_open(self, rule, **fields) -> dict:
        """The rule's violation, once it is open and has these fields."""
        wanted = (fields | {"rule": rule}).items()
        return self.wait(lambda: [v for v in self.open_violations() if wanted <= v.items()], f"open {wanted}")[0]

    def wait_resolved(self, rule):
        def resolved():
            return self.violations(rule) and all(each["rule"] != rule for each in self.open_violations())

        self.wait(resolved, f"{rule} to resolve")
        assert self.violations(rule)[0]["state"] == "open"

    def commands(self) -> list[dict]:
        commands = self._journal.records[f"streamer.evictions.{self.cluster_name}"]
        return [command for command in commands if command["pod"].startswith(f"{self.namespace}/")]

    def answers(self, field) -> list[dict]:
        """The results, which have an `outcome`, or the landings, which have `helped`."""
        ids = {command["id"] for command in self.commands()}
        answers = self._journal.records[f"streamer.results.{self.cluster_name}"]
        return [answer for answer in answers if answer["eviction"] in ids and field in answer]

    def wait_helped(self, moves):
        """Wait for that many landings, all of which must have helped, with no eviction besides."""
        self.wait(lambda: len(self.answers("helped")) >= moves, f"{moves} landings")
        assert [landing["helped"] for landing in self.answers("helped")] == [True] * moves
        assert len(self.evictions()) == moves


def pods_of(state, app=None) -> dict[str, dict]:
    return {name: pod for name, pod in state.items() if app in (None, pod["metadata"]["labels"]["app"])}


def fewest_ready(states, app) -> int:
    return min(sum(map(manifests.is_ready, pods_of(state, app).values())) for state in states)
