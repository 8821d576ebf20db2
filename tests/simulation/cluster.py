"""A fake cluster: an API server, the controllers of ReplicaSets and budgets, a scheduler and kubelets."""

import asyncio
import contextvars
import itertools
from collections import Counter, defaultdict
from datetime import UTC, datetime

import msgspec

from streamer.kube.api import ApiError
from tests.faults import workloads
from tests.faults.judge import Change
from tests.simulation import selectors
from tests.simulation.loop import now
from tests.stack import manifests

HASH = "5d8f7c"
BUDGET_REFUSAL = b'{"message": "no disruption is allowed", "details": {"causes": [{"reason": "DisruptionBudget"}]}}'


def later(seconds, callback, *arguments):
    """Outside any simulated process."""
    asyncio.get_running_loop().call_later(seconds, callback, *arguments, context=contextvars.Context())


class FakeCluster:
    """Objects are never changed in place. The methods for workloads.py have the names of the real client's."""

    def __init__(self, chance):
        self.objects = defaultdict(dict)  # by kind, then by namespace and name
        self.history = defaultdict(list)  # by kind: (version, watch line)
        self.watchers = defaultdict(set)  # by kind: events
        self.version = self.oldest_version = 0
        self.changes, self.evicted = [], {}
        self.stop_delay = chance.choice([1, 5, 30])
        self._chance, self._serial, self._starting = chance, itertools.count(), True
        self.put(manifests.namespace("kube-system"))
        for item in workloads.everything():
            self.put(item | ({"status": _status(ready=True)} if item["kind"] == "Pod" else {}))
        for workload in workloads.WORKLOADS.values():
            self._reconcile(workload)
        self._starting = False

    def put(self, item):
        old = self.objects[item["kind"]].get(_key(item))
        birth = old["metadata"] if old else {"uid": f"uid-{next(self._serial)}", "creationTimestamp": _time()}
        item = self.objects[item["kind"]][_key(item)] = self._announce("MODIFIED", item, birth)
        return item

    def list(self, kind):
        return list(self.objects[kind].values())

    def placement(self, app, namespace):
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in self._staying(app)}

    def label_node(self, name, labels):
        node = self.objects["Node"][None, name]
        self.put(node | {"metadata": node["metadata"] | {"labels": node["metadata"]["labels"] | labels}})

    def patch(self, kind, name, patch, namespace):
        item = self.objects[kind][namespace, name]
        self.put(item | {"spec": item["spec"] | patch["spec"]})
        self._soon(0.5, self._reconcile, workloads.WORKLOADS[name])

    def delete(self, kind, name, namespace, conditions=()):
        pod = self.objects[kind][namespace, name]
        if "deletionTimestamp" not in pod["metadata"]:
            status = pod["status"] | {"conditions": [*pod["status"]["conditions"], *conditions]}
            self.put(pod | {"metadata": pod["metadata"] | {"deletionTimestamp": _time()}, "status": status})
            self._soon(self.stop_delay, self._remove, _key(pod))
            self._soon(0.5, self._reconcile, _workload_of(pod))

    def answer(self, call) -> bytes:
        stored = self.objects[call.kind]
        found = stored.get((call.namespace, call.name))
        if call.verb == "list":
            selector = selectors.parse(call.query.get("labelSelector", ""))
            items = [item for (namespace, _), item in stored.items() if call.namespace in (None, namespace)]
            items = [item for item in items if selectors.selects(selector, item["metadata"].get("labels", {}))]
            found = {"metadata": {"resourceVersion": str(self.version)}, "items": items}
        elif call.kind == "Event":
            found = {}
        elif call.name and not found:
            raise ApiError(call, 404)
        elif call.subresource == "eviction":
            self._evict(call, found)
        elif call.verb in ("create", "update"):
            metadata = call.body["metadata"] | {"namespace": call.namespace}
            old = stored.get((call.namespace, metadata["name"]))
            if metadata.get("resourceVersion") != (old and old["metadata"]["resourceVersion"]):
                raise ApiError(call, 409)
            found = self.put(call.body | {"metadata": metadata})
        return msgspec.json.encode(found)

    def unrest(self) -> bool:
        """Whether a pod has yet to be made, to start or to go."""
        deployments = self.list("Deployment")
        wanted = 1 + sum(deployment["spec"]["replicas"] for deployment in deployments)
        return len(self.objects["Pod"]) != wanted or not all(map(manifests.is_ready, self.list("Pod")))

    def _evict(self, call, pod):
        uid, workload = pod["metadata"]["uid"], _workload_of(pod)
        if call.body["deleteOptions"]["preconditions"]["uid"] != uid:
            raise ApiError(call, 409)
        if manifests.is_ready(pod) and workload.max_unavailable is not None and not self._disruptions(workload):
            raise ApiError(call, 429, BUDGET_REFUSAL)
        if "deletionTimestamp" not in pod["metadata"] and not call.query.get("dryRun"):
            self.evicted[uid] = now()
            condition = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
            self.delete("Pod", call.name, call.namespace, [condition])

    def _announce(self, change, item, birth):
        self.version += 1
        identity = {key: birth[key] for key in ("uid", "creationTimestamp")} | {"resourceVersion": str(self.version)}
        item, kind = item | {"metadata": item["metadata"] | identity}, item["kind"]
        self.history[kind].append((self.version, msgspec.json.encode({"type": change, "object": item})))
        if kind in ("Pod", "Node"):
            self.changes.append(Change(self.version, now(), item, change == "DELETED"))
        for watcher in self.watchers[kind]:
            watcher.set()
        return item

    def _soon(self, most_seconds, callback, *arguments):
        if self._starting:
            callback(*arguments)
        else:
            later(self._chance.uniform(0.01, most_seconds), callback, *arguments)

    def _staying(self, app):
        own = [pod for pod in self.objects["Pod"].values() if pod["metadata"]["labels"]["app"] == app]
        return [pod for pod in own if "deletionTimestamp" not in pod["metadata"]]

    def _disruptions(self, workload):
        ready = sum(map(manifests.is_ready, self._staying(workload.name)))
        return max(0, ready - workload.replicas + workload.max_unavailable)

    def _reconcile(self, workload):
        """The ReplicaSet itself is left out: a missing owner holds nothing."""
        wanted, pods = (
            self.objects["Deployment"][workload.namespace, workload.name]["spec"],
            self._staying(workload.name),
        )
        for pod in pods[wanted["replicas"] :]:
            self.delete("Pod", pod["metadata"]["name"], workload.namespace)
        owner = {"kind": "ReplicaSet", "name": f"{workload.name}-{HASH}", "uid": workload.name, "controller": True}
        for _ in range(wanted["replicas"] - len(pods)):
            template = wanted["template"]
            metadata = template["metadata"] | {
                "name": f"{owner['name']}-{next(self._serial)}",
                "namespace": workload.namespace,
                "labels": template["metadata"]["labels"] | {"pod-template-hash": HASH},
                "ownerReferences": [owner | {"apiVersion": "apps/v1"}],
            }
            pod = self.put({"kind": "Pod", "metadata": metadata, "spec": template["spec"], "status": _status()})
            self._soon(1, self._schedule, _key(pod))
        self._count_budget(workload)

    def _count_budget(self, workload):
        if budget := self.objects["PodDisruptionBudget"].get((workload.namespace, workload.name)):
            self.put(budget | {"status": {"disruptionsAllowed": self._disruptions(workload)}})

    def _schedule(self, key):
        if (pod := self.objects["Pod"].get(key)) and "deletionTimestamp" not in pod["metadata"]:
            workload = _workload_of(pod)
            others = list(workloads.running(self, workload).values())
            domains, crowd = workloads.domains_of(workload, self.list("Node")), Counter(others)
            feasible = [node for node in workloads.NODES if workload.admits(node, others, domains)]
            node = min(feasible, key=lambda node: (crowd[node], self._chance.random()))
            self.put(pod | {"spec": pod["spec"] | {"nodeName": node}})
            self._soon(8, self._start, key)

    def _start(self, key):
        if (pod := self.objects["Pod"].get(key)) and "deletionTimestamp" not in pod["metadata"]:
            self.put(pod | {"status": _status(ready=True)})
            self._count_budget(_workload_of(pod))

    def _remove(self, key):
        pod = self.objects["Pod"].pop(key)
        self._announce("DELETED", pod, pod["metadata"])


def _key(item):
    return item["metadata"].get("namespace"), item["metadata"]["name"]


def _workload_of(pod):
    return workloads.WORKLOADS[pod["metadata"]["labels"]["app"]]


def _status(ready=False):
    return {"phase": "Running" if ready else "Pending", "conditions": [{"type": "Ready", "status": str(ready)}]}


def _time():
    return datetime.fromtimestamp(int(now()), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
