"""Asks the real kube-scheduler for every node on which it would put a pod.

An extender is given the nodes that passed all built-in filters. Ours refuses each with a reason that names it. So
nothing is ever bound, and the line that the scheduler logs on failing holds the whole verdict of one cycle.

Writes to the API server are nearly all of the cost. So the scheduler may only read, objects are deleted straight from
etcd, and the log says when a change has reached the scheduler, which spares asking everything twice.
"""

import base64
import contextlib
import copy
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import urllib3

from tests.support.random_clusters import owner_reference
from tests.support.stack.control_plane import ControlPlane
from tests.support.stack.manifests import manifest
from tests.support.stack.processes import LOOPBACK, free_port

# Each kind's folder in etcd, in an order in which they can be created.
KINDS = {
    "Namespace": "namespaces",
    "PriorityClass": "priorityclasses",
    "RuntimeClass": "runtimeclasses",
    "StorageClass": "storageclasses",
    "Node": "minions",
    "CSINode": "csinodes",
    "PersistentVolume": "persistentvolumes",
    "VolumeAttachment": "volumeattachments",
    "Pod": "pods",
    "PersistentVolumeClaim": "persistentvolumeclaims",
}
FINISHED = ("Succeeded", "Failed")
NO_FIT, FAULT = "Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying"
MOST_ASKS = 10
CLAIM_NOT_SEEN_YET = "waiting for ephemeral volume controller"


class Verdict(NamedTuple):
    feasible: list[str]
    reasons: set[str]  # why the other nodes were refused, in the scheduler's words


class _Extender(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        passed = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["NodeNames"]
        body = json.dumps({"NodeNames": [], "FailedNodes": {node: f"passed<{node}>" for node in passed}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # The scheduler is killed at the end.
            super().handle()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def real_scheduler():
    with ThreadingHTTPServer((LOOPBACK, free_port()), _Extender) as extender:
        threading.Thread(target=extender.serve_forever, daemon=True).start()
        url = f"http://{LOOPBACK}:{extender.server_port}"
        config = {
            "percentageOfNodesToScore": 100,
            "parallelism": 1,
            "extenders": [{"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}],
            # Only preemption is off: with no postFilter plugin at all, a failed attempt clears a nomination.
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "DefaultPreemption"}]}}}],
        }
        try:
            with ControlPlane(bare=True, api_server_flags=["--enable-priority-and-fairness=false"]) as cluster:
                process = cluster.start_scheduler(config, "--logging-format=json", "-v=3", kubeconfig=_reader(cluster))
                with contextlib.closing(process.follow_stderr()) as log:
                    yield Scheduler(cluster, log)
        finally:
            extender.shutdown()


def _reader(cluster):
    """A kubeconfig that may read everything and write nothing."""
    rbac, rule = "rbac.authorization.k8s.io/v1", {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}
    role, account = {"kind": "ClusterRole", "name": "reader"}, {"kind": "ServiceAccount", "name": "reader"}
    cluster.create_all(
        manifest(rbac, "ClusterRole", "reader", rules=[rule]),
        manifest(rbac, "ClusterRoleBinding", "reader", roleRef=role, subjects=[account | {"namespace": "default"}]),
    )
    return cluster.service_account_kubeconfig("reader")


class Scheduler:
    def __init__(self, cluster, log):
        self._cluster = cluster
        self._log = log
        self._etcd = urllib3.connection_from_url(cluster.etcd_url, timeout=60)
        self._copy_numbers = itertools.count()
        self._nominees = set()

    def judge(self, items, pod_names) -> tuple[dict, dict[str, Verdict]]:
        """Load a cluster. Return it as the API server prints it, and the verdict on a copy of each named pod."""
        pods = {_name(item): item for item in items if item["kind"] == "Pod"}
        self._load(items)
        self._settle(next(iter(pods.values())))
        self._nominate([pod for pod in pods.values() if "nominatedNodeName" in pod["status"]])
        verdicts = {name: self._verdict_once_gone(pods[name]) for name in pod_names}
        dump = self._cluster.dump(*KINDS)
        assert _states(dump["items"]) == _states(items), "the pods changed while the scheduler was being asked"
        self._nominees = set()
        for item in items:
            self._erase(item)
        return dump, verdicts

    def _load(self, items):
        uids = {}
        for item in sorted(copy.deepcopy(items), key=lambda item: list(KINDS).index(item["kind"])):
            for owner in item["metadata"].get("ownerReferences", ()):
                owner["uid"] = uids.get(owner["uid"], owner["uid"])
            uids[item["metadata"].get("uid")] = self._cluster.create(item)["metadata"]["uid"]
            if item["kind"] == "Pod":
                self._finish_loading(item)
            elif "status" in item and item["kind"] != "Node":
                self._set_status(item, item["status"])

    def _finish_loading(self, pod):
        metadata, status = pod["metadata"], pod["status"]
        self._wait_for_event("Add", pod)
        if status["phase"] != "Pending":
            self._set_status(pod, status)
        if status["phase"] in FINISHED:
            self._wait_for_event("Delete", pod)
        if grace := metadata.get("deletionGracePeriodSeconds"):
            self._cluster.delete("Pod", metadata["name"], metadata["namespace"], grace=grace)

    def _settle(self, pod):
        """The log is silent about most kinds, so ask until two answers agree."""
        answers = (self._ask(pod) for _ in range(MOST_ASKS))
        assert any(first == second for first, second in itertools.pairwise(answers)), "no steady verdict"

    def _nominate(self, pods):
        """Done last: the scheduler forgets a nomination when it faults on that pod, as on a claim half seen."""
        self._nominees = {_name(pod) for pod in pods}
        for pod in pods:  # A plain update is lost if it comes during an attempt at the pod.
            self._hide(pod)
            self._restore(pod)

    def _verdict_once_gone(self, pod) -> Verdict:
        self._hide(pod)
        verdict = self._ask(pod)
        self._restore(pod)
        return verdict

    def _hide(self, pod):
        """The scheduler does not watch finished pods: to it this is a deletion, yet it can be undone exactly."""
        self._set_status(pod, {"phase": "Succeeded"})
        self._wait_for_event("Delete", pod)

    def _restore(self, pod):
        self._set_status(pod, pod["status"])
        self._wait_for_event("Add", pod)

    def _ask(self, pod) -> Verdict:
        name, namespace = f"copy-{next(self._copy_numbers)}", pod["metadata"]["namespace"]
        spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
        if any("ephemeral" in volume for volume in spec.get("volumes", ())):
            spec["schedulingGates"] = [{"name": "claims"}]  # An attempt before they exist costs a back-off.
        made = self._cluster.create(manifest("v1", "Pod", name, namespace, pod["metadata"]["labels"], spec=spec))
        claims = self._cluster.create_all(*_ephemeral_claims(made))
        if claims:
            self._cluster.patch("Pod", name, {"spec": {"schedulingGates": None}}, namespace)
        for _ in range(MOST_ASKS):  # It tries again by itself if it has not seen those claims yet.
            entry = self._wait_for_log(made, NO_FIT, FAULT)
            if entry["msg"] == NO_FIT and CLAIM_NOT_SEEN_YET not in entry["err"]:
                break
        else:
            raise AssertionError(f"the scheduler fails on a copy of {_name(pod)}: {entry['err']}")
        for item in (made, *claims):
            self._erase(item)
        return _verdict(entry["err"])

    def _wait_for_event(self, change, pod):
        self._wait_for_log(pod, f"{change} event for {'scheduled' if 'nodeName' in pod['spec'] else 'unscheduled'} pod")

    def _wait_for_log(self, pod, *messages):
        for entry in (json.loads(line) for line in self._log if '"pod":{' in line):
            subject = _name({"metadata": entry["pod"]})
            assert not (entry["msg"] == FAULT and subject in self._nominees), f"a nomination was lost: {entry}"
            if entry["msg"] in messages and subject == _name(pod):
                return entry
        raise AssertionError("the scheduler's log has ended")

    def _set_status(self, item, status):
        name, namespace = item["metadata"]["name"], item["metadata"].get("namespace")
        self._cluster.patch(item["kind"], name, {"status": status}, namespace, subresource="status")

    def _erase(self, item):
        parts = ("/registry", KINDS[item["kind"]], item["metadata"].get("namespace"), item["metadata"]["name"])
        key = "/".join(filter(None, parts))
        answer = self._etcd.request("POST", "/v3/kv/deleterange", json={"key": base64.b64encode(key.encode()).decode()})
        assert answer.json().get("deleted") == "1", f"etcd has no {key}"


def _name(pod):
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _states(items):
    return {
        _name(pod): (pod["spec"].get("nodeName"), pod["status"]["phase"], pod["status"].get("nominatedNodeName"))
        for pod in items
        if pod["kind"] == "Pod"
    }


def _ephemeral_claims(pod):
    """What the ephemeral volume controller would make for this pod."""
    metadata = pod["metadata"]
    for volume in pod["spec"].get("volumes", ()):
        if "ephemeral" in volume:
            name, spec = f"{metadata['name']}-{volume['name']}", volume["ephemeral"]["volumeClaimTemplate"]["spec"]
            claim = manifest("v1", "PersistentVolumeClaim", name, metadata["namespace"], spec=spec)
            claim["metadata"]["ownerReferences"] = [owner_reference("v1", "Pod", metadata["name"], metadata["uid"])]
            yield claim


def _verdict(message) -> Verdict:
    """Read "0/3 nodes are available: 1 passed<n0>, 2 Insufficient cpu. ..."."""
    listed = re.match(r"0/\d+ nodes are available: (.*?)\.(?: |$)", message)[1]
    reasons = {re.sub(r"^\d+ | \{.*\}", "", reason) for reason in re.split(r", (?=\d)", listed)}
    return Verdict(sorted(re.findall(r"passed<(.*?)>", message)), {each for each in reasons if "passed<" not in each})
