"""A real API server that holds a large cluster, and a quick client of it."""

import contextlib
import os
import time

import msgspec
import urllib3

from tests.rigs.benchmark import records
from tests.support.stack import tools, wait_until
from tests.support.stack.api import ApiError
from tests.support.stack.control_plane import ControlPlane
from tests.support.stack.processes import Process

_FOLDERS = {"Namespace": "namespaces", "Node": "minions", "Pod": "pods"}
_MOST_IN_A_TRANSACTION = 128
_ADDED_BY_ADMISSION = {
    "priority": 0,
    "preemptionPolicy": "PreemptLowerPriority",
    "tolerations": [
        {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for state in ("not-ready", "unreachable")
    ],
}


class LoadedControlPlane(ControlPlane):
    """The objects go straight into etcd, as JSON, which takes seconds where the API would take twenty minutes."""

    def __init__(self, cluster):
        super().__init__(bare=True)
        self.cluster = cluster

    def __enter__(self):
        self._start_etcd()
        etcd = urllib3.connection_from_url(self.etcd_url, retries=urllib3.Retry(connect=20, backoff_factor=0.05))
        for chunk in records.chunks(self.cluster.manifests(), _MOST_IN_A_TRANSACTION):
            answer = etcd.request("POST", "/v3/kv/txn", body=msgspec.json.encode({"success": list(map(_put, chunk))}))
            assert answer.status == 200, answer.data
        with contextlib.suppress(TimeoutError):  # Reading that many pods can take longer than the tests allow.
            self.start_api_server()
        wait_until(self._serves_pods_from_its_cache, 900, "the API server's cache of pods")
        return self

    def _serves_pods_from_its_cache(self) -> bool:
        """It refuses a watch until then."""
        try:
            return bool(self._open("GET", self.path("Pod", None, "default"), {"watch": 1, "timeoutSeconds": 1}))
        except ApiError:
            return False

    def _start(self, name, *flags) -> Process:
        """With Go's defaults: the tests' thrifty ones would slow the lists that are timed."""
        self.processes[name] = Process(name, [tools.program(name), *flags], self.folder, {"PATH": os.defpath})
        return self.processes[name]


def _put(manifest) -> dict:
    metadata = manifest["metadata"]
    if manifest["kind"] == "Pod":
        manifest["spec"] |= _ADDED_BY_ADMISSION
        manifest["status"]["qosClass"] = "Burstable"
    path = filter(None, ("/registry", _FOLDERS[manifest["kind"]], metadata.get("namespace"), metadata["name"]))
    return {"requestPut": {"key": "/".join(path).encode(), "value": msgspec.json.encode(manifest)}}


class LiveSite:
    """Changes to that cluster, for a Prober. `name` is the cluster's name in the violations that answer them."""

    def __init__(self, name, cluster, session):
        self.name, self.cluster, self._session = name, cluster, session

    async def create(self, pod) -> float:
        """Returns when the API server's acceptance arrived."""
        async with self._session.post(_pods(pod), json=pod) as response:
            accepted = time.time()
            await response.read()
        return accepted

    async def delete(self, pod):
        await self._send("DELETE", f"{_pods(pod)}/{pod['metadata']['name']}?gracePeriodSeconds=0")

    async def set_status(self, manifest, status):
        folder = _pods(manifest) if manifest["kind"] == "Pod" else "/api/v1/nodes"
        path, headers = (
            f"{folder}/{manifest['metadata']['name']}/status",
            {"Content-Type": "application/merge-patch+json"},
        )
        await self._send("PATCH", path, json={"status": status}, headers=headers)

    async def _send(self, method, path, **options):
        async with self._session.request(method, path, **options) as response:
            await response.read()


def _pods(pod) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods"
