"""Chooses the object that owns a released pod in its ReplicaSet's place."""

import structlog

from streamer.kube.api import RESOURCES, Api, ApiError, Call, fetch, find
from streamer.kube.kill_switch import SYSTEM_NAMESPACE
from streamer.kube.pods import LiveObject, OwnerRef

logger = structlog.get_logger()


class TemporaryOwner:
    """Finds the binding that allows surges. Deleting it, as an uninstall does, makes Kubernetes undo each surge."""

    def __init__(self, api: Api, binding: str) -> None:
        self._api = api
        self._binding = binding
        self._warned = False

    async def read(self) -> OwnerRef:
        """Reads it afresh for each surge, since a binding that was made again has another UID."""
        api = self._api
        try:
            binding = await fetch(api, Call("get", "ClusterRoleBinding", name=self._binding), LiveObject)
            return _reference("ClusterRoleBinding", binding)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            cause = str(error)
        namespace = await find(api, Call("get", "Namespace", name=api.namespace), LiveObject)
        namespace = namespace or await fetch(api, Call("get", "Namespace", name=SYSTEM_NAMESPACE), LiveObject)
        if not self._warned:
            self._warned = True
            logger.warning(
                "evictor.surgeBinding can't be read, so a namespace will own released pods. If the evictor is killed "
                "during a surge and never runs again, the released pod runs on until you delete it",
                binding=self._binding,
                namespace=namespace.metadata.name,
                cause=cause,
            )
        return _reference("Namespace", namespace)


def _reference(kind: str, owner: LiveObject) -> OwnerRef:
    return OwnerRef(kind, owner.metadata.name, owner.metadata.uid, RESOURCES[kind].api_version)
