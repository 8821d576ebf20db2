"""Small seeded clusters, as plain manifests, that exercise every filter of kube-scheduler.

Each cluster uses only a few of the features: with all at once, nearly every node would be refused for some reason,
and that would hide a mistake in any other. Pods are put on nodes at random, so many break their own rules.
"""

import copy
import random
from dataclasses import dataclass, field

from tests.support.stack.manifests import HOST, ZONE, manifest

FEATURES = (
    *("node-selector", "node-affinity", "taints", "cordon", "pod-affinity", "anti-affinity", "spread", "preferences"),
    *("namespace-selector", "label-keys", "host-ports", "host-network"),
    *("requests", "init-containers", "pod-level-requests", "extended-resources", "overhead", "resized", "pod-slots"),
    *("volume-affinity", "volume-zone", "read-write-once-pod", "csi-limits", "ephemeral-volume", "inline-disks"),
    *("terminating", "finished", "pending", "nominated"),
)
NEEDS_ONE_OF = {
    "namespace-selector": ("pod-affinity", "anti-affinity"),
    "label-keys": ("pod-affinity", "anti-affinity", "spread"),
    "terminating": ("pod-affinity", "anti-affinity", "spread", "host-ports", "requests", "read-write-once-pod"),
    "nominated": ("pod-affinity", "anti-affinity", "spread", "host-ports", "requests", "csi-limits"),
    "taints": ("taints", "spread"),
    "ephemeral-volume": ("csi-limits", "volume-affinity"),
    **dict.fromkeys(("init-containers", "pod-level-requests", "overhead", "resized"), ("requests",)),
}

REGION = "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REVISION = "pod-template-hash"
NAMESPACES, APPS, ZONES = ("shop", "bank", "lab"), ("web", "api", "db"), ("a", "b", "c")
NODE_LABELS = {ZONE: ZONES, "rack": ("r1", "r2", "r3", ""), "disk": ("ssd", "hdd"), "gen": ("2", "05", "9", "1_0", "x")}
POD_LABELS = {"app": APPS, "tier": ("front", "back")}
NAMESPACE_LABELS = {"env": ("prod", "test")}
TOPOLOGY_KEYS = (HOST, HOST, ZONE, ZONE, "rack")
TAINT_KEYS = ("dedicated", "spot", "node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready")
EFFECTS = ("NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")
PRIORITIES = {"low": -10, "normal": 0, "high": 1000}
OVERHEAD = {"cpu": "500m", "memory": "512Mi"}
CPUS = ("0", "100m", "250m", "0.5", "500m", "750m", "1", "333333u")
MEMORIES = ("0", "128Mi", "512Mi", "0.5Gi", "1Gi", "1G", "5e8")
EXTENDED = {
    "example.com/gpu": ("1", "2", "4"),
    "hugepages-2Mi": ("2Mi", "4Mi", "8Mi"),
    "ephemeral-storage": ("1Gi", "3G"),
}
DRIVERS = ("block.example.com", "file.example.com")
CLAIM_SIZE = {"storage": "1Gi"}


@dataclass
class RandomCluster:
    items: list[dict] = field(default_factory=list)
    features: dict[str, set[str]] = field(default_factory=dict)  # for each live pod, those that bear on it


def random_cluster(seed, features=FEATURES) -> RandomCluster:
    return _Generator(seed, features).build()


class _Generator(random.Random):
    def __init__(self, seed, features):
        super().__init__(seed)
        self.on = set(self.sample(features, min(len(features), self.randint(2, 7))))
        self.on |= {self.choice(NEEDS_ONE_OF[name]) for name in sorted(self.on & NEEDS_ONE_OF.keys())} & set(features)
        self.cluster = RandomCluster()
        self.nodes = [f"n{number}" for number in range(self.randint(3, 9))]
        self.used = set()  # the features drawn for the workload being made
        self.shared = self.on & {"taints", "cordon", "pod-slots"}  # those that bear on every pod
        self.ports_taken = set()
        self.claims = []

    def build(self):
        for name in NAMESPACES:
            self.add(manifest("v1", "Namespace", name, labels=self.labels(NAMESPACE_LABELS)))
        for name, value in PRIORITIES.items():
            self.add(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value))
        self.add(manifest("node.k8s.io/v1", "RuntimeClass", "vm", handler="vm", overhead={"podFixed": OVERHEAD}))
        for driver in DRIVERS:
            self.storage_class(driver)
        for name in self.nodes:
            self.node(name)
        for number in range(self.randint(6, 11)):
            self.workload(number)
        for used in self.cluster.features.values():
            used |= self.shared
        return self.cluster

    def add(self, item):
        self.cluster.items.append(item)
        return item

    def chance(self, probability):
        return self.random() < probability

    def draws(self, feature, probability):
        if drawn := feature in self.on and self.chance(probability):
            self.used.add(feature)
        return drawn

    def some(self, choices, most=2):
        return self.sample(choices, self.randint(1, min(most, len(choices))))

    def several(self, make):
        return [make() for _ in range(self.choice((1, 1, 2)))]

    def maybe(self, probability, **fields):
        return fields if self.chance(probability) else {}

    # Labels and selectors

    def labels(self, vocabulary):
        return {key: self.choice(values) for key, values in vocabulary.items() if self.chance(0.85)}

    def expression(self, vocabulary):
        key, operator = self.choice(list(vocabulary)), self.choice(("In", "In", "NotIn", "Exists", "DoesNotExist"))
        return {"key": key, "operator": operator} | ({"values": self.some(vocabulary[key])} if "In" in operator else {})

    def pod_selector(self, app):
        """The `labelSelector` field, which may be absent or empty, and label keys to go with it."""
        by_app = [{"matchLabels": {"app": name}} for name in (app, self.choice(APPS))]
        by_expressions = {"matchExpressions": self.several(lambda: self.expression(POD_LABELS))}
        [selector] = self.choices([*by_app, by_expressions, {}, None], weights=(9, 5, 4, 1, 1))
        if selector is None:
            return {}
        keys = {"matchLabelKeys": self.some((REVISION, "absent"))} if self.draws("label-keys", 0.7) else {}
        return {"labelSelector": selector, **keys}

    def node_term(self):
        numeric = {"key": "gen", "operator": self.choice(("Gt", "Lt")), "values": [self.choice(("3", "05", "9", "x"))]}
        named = {"key": "metadata.name", "operator": self.choice(("In", "NotIn")), "values": [self.choice(self.nodes)]}
        plain = self.several(lambda: self.expression(NODE_LABELS))
        terms = [{"matchExpressions": plain}, {"matchExpressions": [numeric]}, {"matchFields": [named]}, {}]
        return self.choices([*terms, terms[0] | terms[2]], weights=(10, 3, 2, 1, 1))[0]

    # Nodes

    def node(self, name):
        labels = self.labels(NODE_LABELS) | {HOST: self.choice(self.nodes) if self.chance(0.05) else name}
        if "volume-zone" in self.on:
            labels |= {key: self.choice(("east", "west")) for key in (REGION, BETA_REGION) if self.chance(0.4)}
            labels |= {BETA_ZONE: self.choice(ZONES)} if self.chance(0.25) else {}
        room = {"cpu": self.choice(("2", "3500m", "4", "6")), "memory": self.choice(("3Gi", "4G", "6Gi", "8Gi"))}
        room["pods"] = str(self.randint(2, 6)) if "pod-slots" in self.on else "110"
        if "extended-resources" in self.on:
            room |= {name: self.choice(amounts[1:]) for name, amounts in EXTENDED.items() if self.chance(0.8)}
        spec = {"unschedulable": True} if self.draws("cordon", 0.3) else {}
        if self.draws("taints", 0.45):
            spec["taints"] = [
                {"key": key, "effect": self.choice(EFFECTS), **self.maybe(0.6, value=self.choice("xy"))}
                for key in self.some(TAINT_KEYS)
            ]
        ready = {"type": "Ready", "status": str(self.chance(0.95))}
        status = {"capacity": room, "allocatable": room, "conditions": [ready]}
        self.add(manifest("v1", "Node", name, labels=labels, spec=spec, status=status))
        if self.draws("csi-limits", 0.85):
            drivers = [
                {"name": driver, "nodeID": name, **self.maybe(0.85, allocatable={"count": self.randint(0, 4)})}
                for driver in DRIVERS
                if self.chance(0.9)
            ]
            self.add(manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers}))
            if self.chance(0.3):  # Still attached, though no pod uses it.
                self.attach(self.volume(f"left-on-{name}", self.choice(DRIVERS), "ReadWriteOnce"), name)

    # Workloads

    def workload(self, number):
        self.used = set()
        app, namespace = self.choice(APPS), self.choices(NAMESPACES, weights=(6, 2, 1))[0]
        labels = self.labels(POD_LABELS) | {"app": app}
        priority = self.choice(list(PRIORITIES))
        spec = {"priorityClassName": priority, "priority": PRIORITIES[priority], **self.containers(), **self.rules(app)}
        common = self.used
        for replica in range(self.randint(1, 4)):
            self.used = set(common)
            revision = self.choice(("6d4f", "6d4f", "7b9c"))
            pod = manifest("v1", "Pod", f"{app}-{number}-{replica}", namespace, labels | {REVISION: revision})
            owner = f"{app}-{number}-{revision}"
            pod["metadata"]["uid"] = f"pod-{number}-{replica}"
            pod["metadata"]["ownerReferences"] = [owner_reference("apps/v1", "ReplicaSet", owner, f"uid-{owner}")]
            pod["spec"] = copy.deepcopy(spec)
            self.place(self.add(pod))
            self.mount_volumes(pod)
            if pod["status"]["phase"] in ("Pending", "Running") and "deletionTimestamp" not in pod["metadata"]:
                self.cluster.features[f"{namespace}/{pod['metadata']['name']}"] = self.used
            self.shared |= self.used & {"terminating", "finished", "nominated", "resized"}

    def place(self, pod):
        containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
        ports = {(port["containerPort"], port["protocol"]) for each in containers for port in each.get("ports", ())}
        # The scheduler's books go wrong when one of two pods with the same host port leaves a node.
        free = [node for node in self.nodes if not any((node, port) in self.ports_taken for port in ports)]
        if self.draws("nominated", 0.25):
            pod["status"] = {"phase": "Pending", "nominatedNodeName": self.choice(self.nodes)}
        elif not free or self.draws("pending", 0.2):
            pod["status"] = {"phase": "Pending"}
        else:
            node = pod["spec"]["nodeName"] = self.choice(free)
            self.ports_taken |= {(node, port) for port in ports}
            pod["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(self.chance(0.9))}]}
            if self.draws("resized", 0.4):
                self.resize(pod)
            if self.draws("finished", 0.2):
                pod["status"] = {"phase": self.choice(("Succeeded", "Failed"))}
            elif self.draws("terminating", 0.25):
                pod["metadata"] |= {"deletionTimestamp": "2030-01-01T00:00:00Z", "deletionGracePeriodSeconds": 3600}

    def resize(self, pod):
        def status(container):
            actual = self.maybe(0.85, resources={"requests": self.requests()})
            return {"name": container["name"], **actual, **self.maybe(0.7, allocatedResources=self.requests())}

        pod["status"]["containerStatuses"] = [status(each) for each in pod["spec"]["containers"]]
        pod["status"]["initContainerStatuses"] = [status(each) for each in pod["spec"].get("initContainers", ())]
        if reason := self.choice(("Infeasible", "Deferred", None)):
            pod["status"]["conditions"].append({"type": "PodResizePending", "status": "True", "reason": reason})

    def requests(self):
        return self.labels({"cpu": CPUS, "memory": MEMORIES})

    def containers(self):
        host_network = self.draws("host-network", 0.35)
        free_ports = self.sample((80, 443, 53), 3)

        def container(name, **fields):
            resources = {"requests": self.requests() if self.draws("requests", 0.85) else {}}
            if self.draws("extended-resources", 0.4):
                extended = self.choice(list(EXTENDED))
                resources["limits"] = {extended: EXTENDED[extended][0]}
                resources["requests"] = {"cpu": "10m"} | resources["requests"] | resources["limits"]
            if free_ports and (host_network or self.draws("host-ports", 0.4)):
                port = {"containerPort": free_ports.pop(), "protocol": self.choice(("TCP", "TCP", "UDP"))}
                if self.chance(0.5 if host_network else 0.9):
                    port["hostPort"] = port["containerPort"]
                fields["ports"] = [
                    port | self.maybe(0.4, hostIP=self.choice(("0.0.0.0", "10.0.0.1", "10.0.0.2", "::")))
                ]
            return {"name": name, "image": "app", "resources": resources, **fields}

        spec = {"containers": [container(f"main-{number}") for number in range(self.choice((1, 1, 2)))]}
        if self.draws("init-containers", 0.6) or (self.on & {"host-ports", "resized"} and self.chance(0.25)):
            sidecars = [self.maybe(0.5, restartPolicy="Always") for _ in range(self.randint(1, 3))]
            spec["initContainers"] = [container(f"init-{n}", **fields) for n, fields in enumerate(sidecars)]
        count = len(spec["containers"]) + len(spec.get("initContainers", ()))
        if count <= 2 and "extended-resources" not in self.used and self.draws("pod-level-requests", 0.4):
            enough = {"cpu": str(count), "memory": f"{count}Gi"}  # It may not be less than the containers' sum.
            spec["resources"] = {"requests": {name: enough[name] for name in self.some(list(enough))}}
        if self.draws("overhead", 0.5):
            spec |= {"runtimeClassName": "vm", "overhead": OVERHEAD}
        return spec | ({"hostNetwork": True} if host_network else {})

    def rules(self, app):
        spec, affinity = {}, {}
        if self.draws("node-selector", 0.5):
            key = self.choice(list(NODE_LABELS))
            spec["nodeSelector"] = {key: self.choice(NODE_LABELS[key])}
        if self.draws("node-affinity", 0.6):
            affinity["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": self.several(self.node_term)}}
        for feature, kind in (("pod-affinity", "podAffinity"), ("anti-affinity", "podAntiAffinity")):
            if self.draws(feature, 0.4):
                affinity[kind] = {REQUIRED: self.several(lambda: self.pod_term(app))}
            if self.draws("preferences", 0.4):
                affinity.setdefault(kind, {})[PREFERRED] = [{"weight": 50, "podAffinityTerm": self.pod_term(app)}]
        if self.draws("spread", 0.7):
            spec["topologySpreadConstraints"] = [self.spread(app, key) for key in self.some((HOST, ZONE, "rack"))]
        if self.on & {"taints", "cordon"} and self.chance(0.6):
            spec["tolerations"] = self.several(self.toleration)
        if "anti-affinity" in self.used:
            self.shared.add("anti-affinity")
        return spec | ({"affinity": affinity} if affinity else {})

    def pod_term(self, app):
        term = {"topologyKey": self.choice(TOPOLOGY_KEYS), **self.pod_selector(app)}
        if "matchLabelKeys" in term and self.chance(0.4):
            term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
        if self.draws("namespace-selector", 0.6):
            by_expression = {"matchExpressions": [self.expression(NAMESPACE_LABELS)]}
            term["namespaceSelector"] = self.choice(({}, {"matchLabels": {"env": "prod"}}, by_expression))
        return term | self.maybe(0.2, namespaces=self.some(NAMESPACES))

    def spread(self, app, key):
        hard = self.chance(0.85)
        return {
            "topologyKey": key,
            "maxSkew": self.choice((1, 1, 1, 2)),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            **self.pod_selector(app),
            **self.maybe(0.25 if hard else 0, minDomains=self.randint(1, 5)),
            **self.maybe(0.4, nodeAffinityPolicy=self.choice(("Honor", "Ignore"))),
            **self.maybe(0.5, nodeTaintsPolicy=self.choice(("Honor", "Honor", "Ignore"))),
        }

    def toleration(self):
        key = self.choice(TAINT_KEYS)
        forms = [{"operator": "Exists"}, {"key": key, "operator": "Exists"}, {"key": key}, {"key": key, "value": "x"}]
        toleration = self.choices(forms, weights=(1, 4, 2, 3))[0] | self.maybe(0.5, effect=self.choice(EFFECTS))
        return toleration | self.maybe(0.5 if toleration.get("effect") == "NoExecute" else 0, tolerationSeconds=60)

    # Storage

    def storage_class(self, driver):
        fields = {"provisioner": driver, "volumeBindingMode": "WaitForFirstConsumer"}
        if self.draws("volume-affinity", 0.4):
            fields["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": self.some(ZONES)}]}]
        self.add(manifest("storage.k8s.io/v1", "StorageClass", driver, **fields))

    def mount_volumes(self, pod):
        name, volumes = pod["metadata"]["name"], []
        drawn = [each for each in ("volume-affinity", "volume-zone", "csi-limits") if self.draws(each, 0.5)]
        if self.draws("read-write-once-pod", 0.4):
            volumes.append({"name": "own", "persistentVolumeClaim": {"claimName": self.claim(pod, "ReadWriteOncePod")}})
        for number in range(self.choice((1, 1, 2)) if drawn else 0):
            claim = self.claim(pod, self.choice(("ReadWriteOnce", "ReadWriteMany")))
            volumes.append({"name": f"data-{number}", "persistentVolumeClaim": {"claimName": claim}})
        if self.draws("ephemeral-volume", 0.4):
            spec = _claim_spec(self.choice(DRIVERS), "ReadWriteOnce")
            volumes.append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
            claim = self.new_claim(pod, f"{name}-scratch", dict(spec), bound="nodeName" in pod["spec"])
            claim["metadata"]["ownerReferences"] = [owner_reference("v1", "Pod", name, pod["metadata"]["uid"])]
        if self.draws("inline-disks", 0.4):
            disk, read_only = self.choice(("one", "two")), {"readOnly": self.chance(0.5)}
            sources = {
                "awsElasticBlockStore": {"volumeID": f"vol-{disk}"},
                "gcePersistentDisk": {"pdName": disk},
                "iscsi": {"targetPortal": "portal", "iqn": f"iqn.2020-01.com.example:{disk}", "lun": 0},
                "rbd": {"monitors": self.some(("m1", "m2", "m3")), "image": disk},
            }
            kind = self.choice(list(sources))
            volumes.append({"name": "disk", kind: sources[kind] | read_only})
        if volumes:
            pod["spec"]["volumes"] = volumes

    def claim(self, pod, mode):
        """The name of a claim for this pod: at times one that another pod has already."""
        namespace = pod["metadata"]["namespace"]
        existing = [name for name, *sort in self.claims if sort == [namespace, mode]]
        if existing and self.chance(0.3):
            return self.choice(existing)
        name = f"claim-{len(self.claims)}"
        self.claims.append((name, namespace, mode))
        self.new_claim(pod, name, _claim_spec(self.choice(DRIVERS), mode), bound=True)
        return name

    def new_claim(self, pod, name, spec, bound):
        namespace = pod["metadata"]["namespace"]
        claim = manifest("v1", "PersistentVolumeClaim", name, namespace, spec=spec)
        if bound:
            volume = self.volume(f"pv-{name}", spec["storageClassName"], spec["accessModes"][0])
            volume["spec"]["claimRef"] = {"namespace": namespace, "name": name}
            spec["volumeName"] = volume["metadata"]["name"]
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            claim["status"] = {"phase": "Bound"}
            if "nodeName" in pod["spec"] and "csi-limits" in self.on and self.chance(0.5):
                self.attach(volume, pod["spec"]["nodeName"])
        return self.add(claim)

    def volume(self, name, driver, mode):
        spec = {"capacity": CLAIM_SIZE, "accessModes": [mode], "storageClassName": driver}
        spec |= {"csi": {"driver": driver, "volumeHandle": name}, "claimRef": {"namespace": "lab", "name": "gone"}}
        labels = {}
        if "volume-affinity" in self.on and self.chance(0.7):
            pinned = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [self.choice(self.nodes)]}]}
            terms = [pinned] if self.chance(0.25) else self.several(self.node_term)
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        if "volume-zone" in self.on:
            for key in self.some((ZONE, BETA_ZONE, REGION, BETA_REGION)):
                values = self.some(ZONES if key in (ZONE, BETA_ZONE) else ("east", "west"))
                labels[key] = ("____" if self.chance(0.1) else "__").join(values)
        return self.add(manifest("v1", "PersistentVolume", name, labels=labels, spec=spec, status={"phase": "Bound"}))

    def attach(self, volume, node):
        name = volume["metadata"]["name"]
        spec = {"attacher": volume["spec"]["csi"]["driver"], "nodeName": node, "source": {"persistentVolumeName": name}}
        self.add(manifest("storage.k8s.io/v1", "VolumeAttachment", name, spec=spec, status={"attached": True}))


def owner_reference(api_version, kind, name, uid):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": True}


def _claim_spec(driver, mode):
    return {"accessModes": [mode], "storageClassName": driver, "resources": {"requests": CLAIM_SIZE}}
