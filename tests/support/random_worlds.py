"""Seeded random slim objects, drawn from so few names and labels that rules meet and clash all the time."""

from msgspec.structs import replace

from streamer.model.labels import HOSTNAME, ZONE, Requirement
from streamer.model.objects import Namespace, Taint
from streamer.model.pod import HostPort, NodeTerm, Owner, Pod, PodSpec, PodTerm, Spread, Toleration
from tests.support.building import node, select

APPS = ("a", "b", "c", "d")
NAMESPACES = ("shop", "bank")
POD_NAME = "statefulset.kubernetes.io/pod-name"


class Dice:
    def __init__(self, random, nodes=5, exotic=True):
        self.random = random
        self.exotic = exotic
        self.node_names = [f"n{index}" for index in range(nodes)]
        self._templates = {}

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def namespace(self, name):
        return Namespace(name=name, labels={"env": self.pick("prod", "test")} if self.chance(0.8) else {})

    def node(self, name):
        taints = (Taint("gpu", "NoSchedule"), Taint("gpu", "NoExecute"), Taint("node.kubernetes.io/x", "NoSchedule"))
        return node(
            name,
            zone=self.pick("z1", "z2", "z3") if self.chance(0.92) else None,
            cpu=self.pick(2, 4, 8, 8),
            labels={"pool": self.pick("red", "red", "blue")},
            taints=(self.pick(*taints),) if self.chance(0.15) else (),
            cordoned=self.chance(0.08),
            features=("F",) if self.chance(0.6) else (),
        )

    def selector(self, app):
        if not self.exotic or self.chance(0.7):
            return select(app=app)
        return self.pick(
            (),
            None,
            (Requirement("app", "In", ("a", "b")),),
            (Requirement("app", "NotIn", (app,)),),
            (Requirement("tier", "Exists"),),
            (Requirement("app", "In", (app,)), Requirement("tier", "DoesNotExist")),
            (Requirement(POD_NAME, "In", ("d-0",)),),
        )

    def term(self, app, weight=0):
        scope = {}
        if self.exotic and self.chance(0.25):
            scope = self.pick(
                {"namespaces": NAMESPACES},
                {"namespaces": ("bank",)},
                {"namespace_selector": ()},
                {"namespace_selector": select(env="prod")},
                {"namespace_selector": (Requirement("env", "NotIn", ("prod",)),)},
            )
        selector = self.selector(app if self.chance(0.5) else self.pick(*APPS))
        return PodTerm(self.pick(HOSTNAME, HOSTNAME, ZONE), selector, weight=weight, **scope)

    def spread(self, app, key):
        return Spread(
            key,
            self.pick(1, 1, 2),
            self.selector(app),
            hard=self.chance(0.8),
            min_domains=self.pick(None, None, None, 2, 3),
            honor_affinity=self.chance(0.8),
            honor_taints=self.chance(0.3),
        )

    def some(self, share, make):
        return tuple(make() for _ in range(self.pick(1, 1, 1, 2))) if self.chance(share) else ()

    def spec(self, app):
        not_n0 = NodeTerm(fields=(Requirement("metadata.name", "NotIn", ("n0",)),))
        return PodSpec(
            node_selector=select(pool="red") if self.chance(0.15) else (),
            node_affinity=(self.pick(not_n0, NodeTerm(select(pool="blue"))),) if self.chance(0.1) else None,
            preferred_nodes=self.some(
                0.2, lambda: NodeTerm(select(pool=self.pick("red", "blue")), weight=self.pick(10, 50))
            ),
            tolerations=(Toleration("gpu", "Exists"),) if self.chance(0.3) else (),
            affinity=self.some(0.25, lambda: self.term(app)),
            anti_affinity=self.some(0.3, lambda: self.term(app)),
            preferred_pods=self.some(0.25, lambda: self.term(app, self.pick(-100, -10, 50))),
            spreads=tuple(self.spread(app, key) for key in (ZONE, HOSTNAME) if self.chance(0.3)),
            features=("F",) if self.chance(0.1) else (),
            requests=(("cpu", self.pick(500, 1000)),),
            ports=(HostPort(80),) if self.exotic and self.chance(0.05) else (),
            images=(app,),
        )

    def pod(self, namespace, app, index, revision="r1"):
        """Running and Ready."""
        if (namespace, app, revision) not in self._templates:
            tier = {"tier": "x"} if self.chance(0.4) else {}
            self._templates[namespace, app, revision] = self.spec(app), {"app": app} | tier
        spec, labels = self._templates[namespace, app, revision]
        name = f"{app}-{index}"
        if app == "d":
            owner, labels = Owner("StatefulSet", app), labels | {POD_NAME: name, "controller-revision-hash": revision}
        else:
            owner, labels = Owner("ReplicaSet", f"{app}-{revision}"), labels | {"pod-template-hash": revision}
        return Pod(namespace, name, f"{namespace}-{name}", spec, labels, owner, node=self.pick(*self.node_names))

    def any_pod(self):
        pod = self.pod(
            self.pick("shop", *NAMESPACES), self.pick(*APPS), self.pick(0, 1, 2, 3), self.pick("r1", "r1", "r2")
        )
        if self.chance(0.35):
            waiting = {"node": None, "phase": "Pending", "ready": False, "unschedulable": True}
            odd = ({"terminating": True}, {"terminating": True}, waiting, {"phase": "Failed"}, {"ready": False})
            return replace(pod, **self.pick(*odd, {"owner": None}))
        return pod

    def cluster(self, apps=APPS, most_replicas=4):
        objects = [*map(self.namespace, NAMESPACES), *map(self.node, self.node_names)]
        for app in apps:
            namespace = "bank" if self.exotic and self.chance(0.2) else "shop"
            objects += [self.pod(namespace, app, index) for index in range(self.random.randint(1, most_replicas))]
        return objects
