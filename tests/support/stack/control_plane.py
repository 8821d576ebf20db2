"""A real etcd, kube-apiserver, kube-scheduler and kube-controller-manager, with played kubelets."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

from tests.support.stack import audit, manifests, tools
from tests.support.stack.api import Api, ApiError, Unreachable
from tests.support.stack.certificates import Authority
from tests.support.stack.kubelet import Kubelet
from tests.support.stack.node_kubelets import NodeKubelets
from tests.support.stack.processes import LOOPBACK, Process, free_port, scratch_folder
from tests.support.stack.waiting import wait_until

START_TIMEOUT = 180
CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,disruption,garbagecollector,resourcequota"
# These need kubelets that renew their nodes' Leases, or every node is marked unreachable.
NODE_CONTROLLERS = "nodelifecycle,taint-eviction-controller,podgc,persistentvolume-binder"
NODE_GRACE_PERIOD = 18  # Seconds of silence after which a node is unreachable.
NODE_TOLERATION = 4  # Seconds after that for which its pods stay, unless they have tolerations of their own.
NODE_CONTROLLER_FLAGS = (
    f"--node-monitor-grace-period={NODE_GRACE_PERIOD}s",
    "--node-monitor-period=1s",
    # A zone that has lost most of its nodes is treated like any other, so that one test's nodes don't slow another's.
    "--node-eviction-rate=100",
    "--secondary-node-eviction-rate=100",
    "--large-cluster-size-threshold=0",
    "--pvclaimbinder-sync-period=2s",
)
TOLERATION_FLAGS = [f"--default-{why}-toleration-seconds={NODE_TOLERATION}" for why in ("not-ready", "unreachable")]
# Each of these waits for a controller that is not run.
ADMISSION_OFF = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"
# What `reset` removes, in order: whatever could refuse a deletion first, then owners before what they make.
RESET_KINDS = (
    *("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"),
    *("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy", "ResourceQuota", "LimitRange"),
    *("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "ReplicationController", "ControllerRevision"),
    *("PodDisruptionBudget", "Pod", "Node", "PriorityClass", "RuntimeClass"),
    *("PersistentVolumeClaim", "PersistentVolume", "VolumeAttachment", "StorageClass", "CSINode", "CSIDriver"),
    *("RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole", "ServiceAccount"),
    *("Service", "ConfigMap", "Secret", "Lease", "Event", "Namespace"),
)


class ControlPlane(Api):
    """A cluster on loopback, and an administrator's client of it. `kubeconfig` is the administrator's file.

    `scheduler_config` is merged into the top level of the KubeSchedulerConfiguration. A `bare` cluster has no
    scheduler, controllers or kubelets, so objects stay as they were written. `node_lifecycle` adds the controllers
    that deal with lost nodes and bind volumes, and the kubelets of node_kubelets.py.
    """

    def __init__(self, *, scheduler_config=None, api_server_flags=(), bare=False, node_lifecycle=False):
        self.folder = scratch_folder("control-plane")
        self.authority = Authority()
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_hex(16)
        super().__init__(self.url, self.authority.file, self.token)
        self.kubeconfig = self.write_kubeconfig(self.token)
        self.kubelet = NodeKubelets(self) if node_lifecycle else Kubelet(self)
        self.processes = {}  # by program name
        self._audit = audit.AuditLog(self.folder / "audit.log")
        self._identity = self.authority.issue("kube-apiserver")
        self.etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self._scheduler_config = scheduler_config or {}
        self._api_server_flags = [*api_server_flags, *(TOLERATION_FLAGS if node_lifecycle else ())]
        self._node_lifecycle = node_lifecycle
        self._bare = bare

    def __enter__(self):
        self._start_etcd()
        self.start_api_server()
        if not self._bare:
            self.start_scheduler(self._scheduler_config)
            self._start_controllers()
            self.kubelet.start()
        wait_until(lambda: self.get("Namespace", "default"), what="the default namespace")
        self._built_in = {_identity(item) for kind in RESET_KINDS for item in self.list(kind)}
        return self

    def __exit__(self, *_):
        self.kubelet.stop()
        for process in reversed(self.processes.values()):
            process.kill()
        shutil.rmtree(self.folder)

    def start_api_server(self):
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.token},admin,1,system:masters\n")
        server = self._start(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self._identity.certificate}",
            f"--tls-private-key-file={self._identity.key}",
            f"--client-ca-file={self.authority.file}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self._identity.certificate}",
            f"--service-account-signing-key-file={self._identity.key}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            f"--disable-admission-plugins={ADMISSION_OFF}",
            f"--audit-policy-file={self._write('audit-policy.json', audit.POLICY)}",
            f"--audit-log-path={self._audit.file}",
            *self._api_server_flags,
        )
        server.wait_until(self._is_ready, START_TIMEOUT, "the API server is ready")

    def kill_api_server(self):
        self.processes["kube-apiserver"].kill()

    def restart_api_server(self):
        """kill -9, then start on the same port and data. A watch from before the last write then gets a 410."""
        self.kill_api_server()
        self.start_api_server()

    def start_scheduler(self, config, *flags, kubeconfig=None) -> Process:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig or self.kubeconfig), "qps": 2000, "burst": 2000},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 2,
            **config,
        }
        file = self._write("scheduler.json", config)
        return self._start("kube-scheduler", f"--config={file}", "--secure-port=0", *flags)

    def reset(self):
        """Leave the cluster running and empty, with no evictions on record."""
        for process in self.processes.values():
            process.resume()
        if not self.processes["kube-apiserver"].running:
            self.start_api_server()
        self.kubelet.reset()
        # The first pass is not timed: on a busy machine it can take longer than the wait for what controllers remake.
        if self._sweep_all():
            wait_until(lambda: not self._sweep_all(), what="an empty cluster")
        labels = self.get("Namespace", "default")["metadata"]["labels"]
        self.patch("Namespace", "default", {"metadata": {"labels": dict.fromkeys(labels)}})
        self._audit.forget()

    def evictions(self) -> list[str]:
        """The pods, as namespace/name, whose eviction the API server has accepted and carried out, in order."""
        return [request.pod for request in self.eviction_requests() if request.carried_out]

    def eviction_requests(self) -> list[audit.EvictionRequest]:
        """Every call of the Eviction API, dry runs and refusals included."""
        return self._audit.eviction_requests()

    def placement(self, app, namespace="default") -> dict[str, str | None]:
        """The node of each pod that is labelled app=APP and is not terminating; None while it is unbound."""
        pods = self.list("Pod", namespace, labelSelector=f"app={app}")
        staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in staying}

    def wait_ready(self, app, count, namespace="default", timeout=60) -> dict[str, str]:
        """Wait until exactly `count` pods are labelled app=APP and all are Ready, and return the node of each."""

        def settled():
            pods = self.list("Pod", namespace, labelSelector=f"app={app}")
            if len(pods) == count and all(map(manifests.is_ready, pods)):
                return [{pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}]
            return None

        return wait_until(settled, timeout, f"{count} ready pods of {app}")[0]

    def label_node(self, name, labels):
        """Set labels on a node; None removes one."""
        self.patch("Node", name, {"metadata": {"labels": labels}})

    def kubectl(self, *arguments, input=None) -> str:
        command = [tools.program("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/kubectl"]
        done = subprocess.run([*command, *arguments], input=input, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def service_account_token(self, name, namespace="default") -> str:
        """A token with only the rights bound to this service account, which is created if it is missing."""
        if not self.get("ServiceAccount", name, namespace):
            self.create(manifests.manifest("v1", "ServiceAccount", name, namespace))
        path = self.path("ServiceAccount", name, namespace) + "/token"
        return self.request("POST", path, {"spec": {}})["status"]["token"]

    def service_account_kubeconfig(self, name, namespace="default") -> Path:
        return self.write_kubeconfig(self.service_account_token(name, namespace), namespace=namespace)

    def write_kubeconfig(self, token=None, *, user=None, namespace=None, server=None) -> Path:
        """A kubeconfig for a token, or for any `user` entry. `server` is for a proxy in front of the API server."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.authority.file)}
        context = {"cluster": "test", "user": "test"} | ({"namespace": namespace} if namespace else {})
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user or {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        return self._write(f"kubeconfig-{secrets.token_hex(4)}", config)

    def _start_etcd(self):
        peer = f"http://{LOOPBACK}:{free_port()}"
        self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={4 << 30}",
            "--unsafe-no-fsync",
            "--log-level=error",
        )

    def _start_controllers(self):
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={CONTROLLERS}" + (f",{NODE_CONTROLLERS}" if self._node_lifecycle else ""),
            *(NODE_CONTROLLER_FLAGS if self._node_lifecycle else ()),
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        )

    def _start(self, name, *flags) -> Process:
        environment = {
            "PATH": os.defpath,
            "GOGC": "400",
            "GOMAXPROCS": "1",
        }  # Half the processor time of Go's defaults.
        self.processes[name] = Process(name, [tools.program(name), *flags], self.folder, environment)
        return self.processes[name]

    def _write(self, name, content) -> Path:
        (self.folder / name).write_text(json.dumps(content))
        return self.folder / name

    def _is_ready(self) -> bool:
        with contextlib.suppress(ApiError, Unreachable):
            return self._open("GET", "/readyz", {}).data == b"ok"
        return False

    def _sweep_all(self) -> list[str]:
        return [kind for kind in RESET_KINDS if self._sweep(kind)]

    def _sweep(self, kind) -> bool:
        """Delete what tests have made of this kind, and say whether there was any."""
        found = [item for item in self.list(kind) if _identity(item) not in self._built_in and not _is_system(item)]
        for item in found:
            name, namespace = item["metadata"]["name"], item["metadata"].get("namespace")
            try:
                if item["metadata"].get("finalizers"):
                    self.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
                self.delete(kind, name, namespace, grace=0)
                if kind == "Namespace":  # Finish what the namespace controller would take seconds over.
                    self.request("PUT", self.path(kind, name) + "/finalize", manifests.namespace(name))
            except ApiError as error:
                if error.status not in (404, 409):  # A controller got there first.
                    raise
        return bool(found)


def _identity(item):
    return item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]


def _is_system(item) -> bool:
    """Whether the API server keeps this object for itself; it makes some only after it is ready."""
    _, namespace, name = _identity(item)
    return namespace == "kube-system" and name.startswith(("apiserver-", "kube-apiserver-", "extension-apiserver-"))
