"""Starts a role with nothing but the RBAC that is shipped for it."""

import yaml

from tests.support import ROOT
from tests.support.stack import manifests, wait_until

RBAC = ROOT / "config" / "rbac"
NAMESPACE = "streamer"
# Short enough that a killed leader is replaced quickly, long enough for a loaded machine.
QUICK = {"STREAMER_TIMINGS_LEASE": "6s", "STREAMER_TIMINGS_HEARTBEAT": "1s"}


def grant(cluster, *names):
    if not cluster.get("Namespace", NAMESPACE):
        cluster.create(manifests.namespace(NAMESPACE))
    for name in names:
        cluster.create_all(*yaml.safe_load_all((RBAC / f"{name}.yaml").read_text()))


def may(cluster, role, verb, resource, subresource="") -> bool:
    attributes = {"namespace": "default", "verb": verb, "resource": resource, "subresource": subresource}
    spec = {"user": f"system:serviceaccount:{NAMESPACE}:streamer-{role}", "resourceAttributes": attributes}
    answer = cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return answer["status"]["allowed"]


def start(role, cluster, broker, streamer, *flags, env=None):
    wait_until(lambda: may(cluster, role, "list", "pods"), what="the role's rights")
    kubeconfig = cluster.service_account_kubeconfig(f"streamer-{role}", NAMESPACE)
    access = ["--cluster", "Prod_1", "--brokers", broker.brokers, "--kubeconfig", kubeconfig]
    return streamer.start(role, *access, *flags, env=QUICK | (env or {}))
