"""The attach/detach controller, for ReadWriteOnce volumes that are already bound."""

from tests.rigs.faults.simulated.cluster.controller import Controller
from tests.rigs.faults.simulated.cluster.store import key_of, node_of


class AttachDetachController(Controller):
    """Attaches a volume to one node at a time, and detaches it only when no pod there has it."""

    kind = "PersistentVolume"

    def __init__(self, store):
        super().__init__(store)
        store.listeners["Pod"].append(self._pod_changed)

    def sync(self, volume):
        name, claim = key_of(volume)[1], volume["spec"]["claimRef"]
        pods = self.store.list("Pod", claim["namespace"])
        nodes = [node_of(pod) for pod in pods if node_of(pod) and claim["name"] in _claims(pod)]
        attachment = self.store.get("VolumeAttachment", name)
        if attachment and attachment["spec"]["nodeName"] not in nodes:
            self.store.remove(attachment)
            self.enqueue(None, name)
        elif nodes and not attachment:
            driver = volume["spec"]["csi"]["driver"]
            spec = {"attacher": driver, "nodeName": nodes[0], "source": {"persistentVolumeName": name}}
            made = {"kind": "VolumeAttachment", "metadata": {"name": name}, "spec": spec, "status": {"attached": True}}
            self.store.create(made)

    def _pod_changed(self, event):
        for volume in volumes_of(self.store, event.item):
            self.enqueue(*key_of(volume))


def volumes_of(store, pod):
    claims = [store.get("PersistentVolumeClaim", name, key_of(pod)[0]) for name in _claims(pod)]
    return [store.get("PersistentVolume", claim["spec"]["volumeName"]) for claim in claims]


def has_its_volumes(store, pod):
    attachments = [store.get("VolumeAttachment", key_of(volume)[1]) for volume in volumes_of(store, pod)]
    return all(attachment and attachment["spec"]["nodeName"] == node_of(pod) for attachment in attachments)


def _claims(pod):
    return [volume["persistentVolumeClaim"]["claimName"] for volume in pod["spec"].get("volumes", ())]
