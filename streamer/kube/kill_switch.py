"""Reads the cluster's UID and its kill switch, both of which are on namespaces."""

from typing import NamedTuple

from streamer.kube.api import Api, Call, fetch, find
from streamer.kube.slimming.metadata import NO_ANNOTATIONS, ApiObject, switched_on

SYSTEM_NAMESPACE = "kube-system"


class KillSwitch(NamedTuple):
    """The switch as it was read, with the UID of the cluster that answered."""

    cluster_uid: str
    paused_by: str | None  # The namespace that carries the kill switch.


def switch_namespaces(api: Api) -> set[str]:
    return {SYSTEM_NAMESPACE, api.namespace}


async def read_kill_switch(api: Api) -> KillSwitch:
    system = await fetch(api, Call("get", "Namespace", name=SYSTEM_NAMESPACE), ApiObject)
    own = await find(api, Call("get", "Namespace", name=api.namespace), ApiObject)
    for namespace in (system, own):
        if namespace and switched_on((namespace.metadata.annotations or NO_ANNOTATIONS).pause):
            return KillSwitch(system.metadata.uid, namespace.metadata.name)
    return KillSwitch(system.metadata.uid, None)


async def read_cluster_uid(api: Api) -> str:
    return (await fetch(api, Call("get", "Namespace", name=SYSTEM_NAMESPACE), ApiObject)).metadata.uid
