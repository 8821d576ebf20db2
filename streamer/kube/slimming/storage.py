"""Slims claims, volumes, and the objects that limit where they can be attached."""

from msgspec import field

from streamer.kube.slimming.decoding import Shape
from streamer.kube.slimming.metadata import NO_ANNOTATIONS, ApiObject, namespace_of
from streamer.kube.slimming.pod_shapes import DiskSource
from streamer.kube.slimming.selectors import ApiExpression, NodeSelector, slim_expressions, slim_node_selector
from streamer.model.objects import CSINode, PersistentVolume, PersistentVolumeClaim, StorageClass, VolumeAttachment
from streamer.model.pod import NodeTerm

_ZONE_LABELS = (
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
)
# The in-tree plugins whose disks count against a CSI driver's limit: field of the volume, provisioner, driver.
_MIGRATED = (
    ("aws_elastic_block_store", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("gce_persistent_disk", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("azure_disk", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("cinder", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    ("portworx_volume", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
)
_DRIVER_OF_PROVISIONER = {provisioner: driver for _, provisioner, driver in _MIGRATED}
_MULTI_NODE_MODES = frozenset({"ReadWriteMany", "ReadOnlyMany"})


class ClaimSpec(Shape):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: tuple[str, ...] = ()


class ClaimStatus(Shape):
    phase: str = ""


class ApiClaim(ApiObject):
    """Decodes and slims a PersistentVolumeClaim."""

    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: ClaimStatus = field(default_factory=ClaimStatus)

    def slim(self) -> PersistentVolumeClaim:
        spec, annotations = self.spec, self.metadata.annotations or NO_ANNOTATIONS
        bound = bool(spec.volume_name) and annotations.bind_completed is not None
        return PersistentVolumeClaim(
            name=self.metadata.name,
            namespace=namespace_of(self.metadata),
            volume=spec.volume_name or None,
            bound=bound,
            storage_class=spec.storage_class_name if annotations.storage_class is None else annotations.storage_class,
            single_pod="ReadWriteOncePod" in spec.access_modes,
            multi_node=not _MULTI_NODE_MODES.isdisjoint(spec.access_modes),
            unusable=self.status.phase == "Lost" or self.metadata.deletion_timestamp is not None,
            selected_node=None if bound else annotations.selected_node,
        )


class VolumeAffinity(Shape):
    required: NodeSelector | None = None


class CsiSource(Shape):
    driver: str = ""
    volume_handle: str = ""


class VolumeSpec(Shape):
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)
    access_modes: tuple[str, ...] = ()
    csi: CsiSource | None = None
    aws_elastic_block_store: DiskSource | None = None
    gce_persistent_disk: DiskSource | None = None
    azure_disk: DiskSource | None = None
    cinder: DiskSource | None = None
    portworx_volume: DiskSource | None = None


class ApiVolume(ApiObject):
    """Decodes and slims a PersistentVolume."""

    spec: VolumeSpec = field(default_factory=VolumeSpec)

    def slim(self) -> PersistentVolume:
        labels = self.metadata.labels
        driver, handle = self._identity()
        return PersistentVolume(
            name=self.metadata.name,
            node_affinity=slim_node_selector(self.spec.node_affinity.required),
            zones={key: labels[key] for key in _ZONE_LABELS if key in labels},
            driver=driver,
            handle=handle,
            multi_node=not _MULTI_NODE_MODES.isdisjoint(self.spec.access_modes),
            deleting=self.metadata.deletion_timestamp is not None,
        )

    def _identity(self) -> tuple[str | None, str]:
        if self.spec.csi is not None:
            return self.spec.csi.driver, self.spec.csi.volume_handle
        for source, _, driver in _MIGRATED:
            disk: DiskSource | None = getattr(self.spec, source)
            if disk is not None:
                return driver, disk.volume_id.rpartition("/")[2] or disk.pd_name or disk.disk_uri
        return None, ""


class TopologyTerm(Shape):
    match_label_expressions: tuple[ApiExpression, ...] = ()


class ApiStorageClass(ApiObject):
    """Decodes and slims a StorageClass."""

    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    def slim(self) -> StorageClass:
        annotations = self.metadata.annotations or NO_ANNOTATIONS
        terms = tuple(NodeTerm(slim_expressions(term.match_label_expressions)) for term in self.allowed_topologies)
        return StorageClass(
            name=self.metadata.name,
            provisioner=_DRIVER_OF_PROVISIONER.get(self.provisioner, self.provisioner),
            waits_for_consumer=self.volume_binding_mode == "WaitForFirstConsumer",
            topologies=terms or None,
            default="true" in (annotations.default_class, annotations.beta_default_class),
        )


class DriverAllocatable(Shape):
    count: int | None = None


class Driver(Shape):
    name: str
    allocatable: DriverAllocatable = field(default_factory=DriverAllocatable)


class CsiNodeSpec(Shape):
    drivers: tuple[Driver, ...] | None = None


class ApiCsiNode(ApiObject):
    """Decodes and slims a CSINode."""

    spec: CsiNodeSpec = field(default_factory=CsiNodeSpec)

    def slim(self) -> CSINode:
        counts = {driver.name: driver.allocatable.count for driver in self.spec.drivers or ()}
        limits = {name: count for name, count in sorted(counts.items()) if count is not None}
        return CSINode(name=self.metadata.name, limits=limits, drivers=tuple(sorted(counts)))


class AttachmentSource(Shape):
    persistent_volume_name: str | None = None


class AttachmentSpec(Shape):
    node_name: str = ""
    attacher: str = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)


class ApiAttachment(ApiObject):
    """Decodes and slims a VolumeAttachment."""

    spec: AttachmentSpec = field(default_factory=AttachmentSpec)

    def slim(self) -> VolumeAttachment:
        spec = self.spec
        return VolumeAttachment(
            name=self.metadata.name,
            node=spec.node_name,
            driver=spec.attacher,
            volume=spec.source.persistent_volume_name,
        )
