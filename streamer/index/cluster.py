"""One cluster's state.

Invariant: after any sequence of changes, in any order across objects, every count equals a recount from scratch, and
`dirty` holds every group whose verdict may have changed. Whatever a count depends on (a node's labels, a namespace's)
changes only between counting the pods concerned out and counting them in again.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from streamer.index.capacities import Capacities
from streamer.index.constraints import Constraints, counted
from streamer.index.counters import bump
from streamer.index.dependencies import Dependencies, On
from streamer.index.entries import Group, Host, Member, Space, Workload, is_active, occupies_node
from streamer.index.grouping import Roster, selected_keys
from streamer.index.nodes import Nodes
from streamer.index.sharing import shared_node, shared_pod
from streamer.index.utilization import Gauge, Scale
from streamer.model.objects import KINDS, Namespace, Node, Slim, SlimObject, VolumeAttachment
from streamer.model.pod import Pod


class Cluster:
    """Indexes one cluster's objects as they change. It keeps copies, and never changes an object that it is given."""

    def __init__(self) -> None:
        self.nodes = Nodes(Host)
        self.capacities = Capacities()
        self.unhealthy: set[Host] = set()  # Not Ready, or with a problem among its conditions.
        self.unscoped = Space("")
        self.spaces: dict[str, Space] = {}
        self.constraints = Constraints(self.nodes, self.spaces)
        self.grouping = Roster(self.constraints)
        self.nominated: dict[str, set[Member]] = {}  # Unbound pods, by the node that they wait for.
        self.attachments: dict[str, dict[str, VolumeAttachment]] = {}  # By node, then name.
        self.terminating: set[Member] = set()  # On a known node.
        self.pod_count = 0
        self.version = 0  # Rises with each observed change, and never in a simulation.
        self.dirty: set[Group] = set()
        self.dependencies = Dependencies()
        self.gauges: dict[Scale, Gauge] = {}
        # Each is told when a group ends, or when the labels of its namespace change.
        self.group_listeners: list[Callable[[Group], object]] = []

    def put(self, item: SlimObject) -> None:
        self.version += 1
        if isinstance(item, Pod):
            self._put_pod(item)
        else:
            self._set(type(item), item.namespace, item.name, item)

    def remove(self, kind: str, namespace: str, name: str) -> None:
        self.version += 1
        sort = KINDS[kind]
        if issubclass(sort, Slim):
            self._set(sort, namespace, name, None)
        elif (member := self.pod(namespace, name)) is not None:
            del member.group.space.pods[name]
            self.pod_count -= 1
            self._retire(member)
            self._forget_if_idle(member.group.space)

    def pod(self, namespace: str, name: str) -> Member | None:
        space = self.spaces.get(namespace)
        return space.pods.get(name) if space else None

    def workload(self, namespace: str, name: str) -> Workload | None:
        space = self.spaces.get(namespace)
        return space.workloads.get(name) if space else None

    def groups(self) -> list[Group]:
        return [group for space in self.spaces.values() for group in space.groups]

    def gauge(self, scale: Scale) -> Gauge:
        """From now on kept up to date, and a node's pods are judged again when its reading changes."""
        return self.gauges.get(scale) or self.gauges.setdefault(scale, Gauge(scale, self.nodes))

    def distinguish(self, keys: Iterable[str]) -> None:
        """Makes sure that pods which differ in one of these labels are in different groups."""
        for _, former_group in self._regroup(keys):
            self.release(former_group)

    def new_member(self, pod: Pod) -> tuple[Member, list[tuple[Member, Group]]]:
        """Gives the pod an entry in its group, which is not yet attached.

        The pod's selectors may tell other pods apart for the first time. Those are regrouped, and returned with
        their former groups, which the caller must `release` or `move` them back to.
        """
        space = self._space(pod.namespace)
        group, regrouped = self.grouping.find(space, pod), []
        if group is None:
            regrouped = self._regroup(selected_keys(pod.spec))
            group = self.grouping.find(space, pod) or self.grouping.create(space, pod)
        group.enrolled += 1
        return Member(self._shared(pod, group), group), regrouped

    def move(self, member: Member, group: Group) -> Group:
        """Moves an attached pod to another group, and returns its former one."""
        self.attach(member, -1)
        former, member.group = member.group, group
        self.attach(member, 1)
        return former

    def release(self, group: Group) -> None:
        """Takes note that a pod has left the group for good. The last one ends it."""
        group.enrolled -= 1
        if not group.enrolled:
            self.grouping.end(group)
            self.dependencies.replace(group)
            self._tell_listeners(group)

    def attach(self, member: Member, sign: int) -> None:
        """Puts a pod into the counts (+1), or takes it out (-1). Events and simulations both come this way."""
        pod, group = member.pod, member.group
        self.dirty.add(group)
        if sign > 0:
            group.members[member] = None
        else:
            del group.members[member]
        if pod.node is None:
            if is_active(pod):
                self._wait(member, sign)
        elif occupies_node(pod):
            if sign > 0:
                host = member.host = self.nodes.host(pod.node)
                host.members.append(member)
            else:
                host = member.host
                host.members.remove(member)
            host.charge(pod.spec.requests if pod.held is None else pod.held, pod.spec.assumed, sign)
            if pod.disputed:
                host.disputes += sign
            if host.known:
                self._count(member, sign)
            else:
                self._forget_node_if_idle(host)

    def _regroup(self, keys: Iterable[str]) -> list[tuple[Member, Group]]:
        newly_telling, regrouped = self.grouping.ignored_labels.intersection(keys), []
        self.grouping.ignored_labels -= newly_telling
        for member in [member for group in self.groups() for member in group.members] if newly_telling else ():
            if not newly_telling.isdisjoint(member.pod.labels):
                space, pod = member.group.space, member.pod
                group = self.grouping.find(space, pod) or self.grouping.create(space, pod)
                group.enrolled += 1
                regrouped.append((member, self.move(member, group)))
        return regrouped

    def _shared(self, pod: Pod, group: Group) -> Pod:
        old, host = group.space.pods.get(pod.name), self.nodes.hosts.get(pod.node or "")
        return shared_pod(pod, group, old.pod.name if old else pod.name, host.name if host else pod.node)

    def _tell_listeners(self, group: Group) -> None:
        for listener in self.group_listeners:
            listener(group)

    def _wait(self, member: Member, sign: int) -> None:
        member.group.unschedulable += sign * member.pod.unschedulable
        if (node := member.pod.nominated) is not None:
            self.nominated[node] = self.nominated.get(node, set()) ^ {member}
            if not self.nominated[node]:
                del self.nominated[node]

    def _count(self, member: Member, sign: int) -> None:
        group, host, terminating, dirty = member.group, member.host, member.pod.terminating, self.dirty
        self.constraints.count(member, sign, dirty)
        if terminating:
            self.terminating ^= {member}
        else:
            member.running = sign > 0
            siblings = group.siblings
            siblings.running += sign
            bump(siblings.by_host, host, sign)
            dirty.update(siblings.groups)
            if not group.admission.nodes.to_stay >> host.index & 1:
                group.strays += sign
            if self.gauges:
                for gauge in self.gauges.values():
                    gauge.count(member, sign, dirty)

    def _put_pod(self, pod: Pod) -> None:
        space = self._space(pod.namespace)
        old = space.pods.get(pod.name)
        if old is not None and _is_update(old.pod, pod):
            self._update(old, pod)
        else:
            member, regrouped = self.new_member(pod)
            for _, former_group in regrouped:
                self.release(former_group)
            self._replace(space, member)

    def _update(self, member: Member, pod: Pod) -> None:
        """The pod stays in its group, and is taken out and put back only as far as the change reaches."""
        was, group = member.pod, member.group
        pod = self._shared(pod, group)
        group.siblings.workload.version = self.version
        if not _takes_same_room(was, pod):
            self.attach(member, -1)
            member.pod = pod
            self.attach(member, 1)
            return
        if was.terminating != pod.terminating and member.host.known:
            self._count(member, -1)
            member.pod = pod
            self._count(member, 1)
        member.pod = pod
        if (pod.phase, pod.trouble) != (was.phase, was.trouble) and group in self.dependencies.dependents(
            On.POD_STATUS
        ):
            self.dirty.add(group)

    def _replace(self, space: Space, member: Member) -> None:
        old = space.pods.get(member.pod.name)
        if old is None:
            self.pod_count += 1
        else:
            self._retire(old)
        space.pods[member.pod.name] = member
        self.attach(member, 1)
        member.group.siblings.workload.version = self.version

    def _retire(self, member: Member) -> None:
        self.attach(member, -1)
        member.group.siblings.workload.version = self.version
        self.release(member.group)

    def _set(self, kind: type[Slim], namespace: str, name: str, item: Slim | None) -> None:
        if kind is Node:
            assert item is None or isinstance(item, Node)
            self._set_node(host := self.nodes.host(name), item)
            for gauge in self.gauges.values():
                gauge.see_node(host, self.dirty)
        elif kind is Namespace:
            assert item is None or isinstance(item, Namespace)
            self._set_namespace(self._space(name), item)
        else:
            space = self._space(namespace) if namespace else self.unscoped
            objects = space.objects.setdefault(kind, {})
            old = objects.pop(name, None)
            if isinstance(old, VolumeAttachment):
                del self.attachments[old.node][name]
                if not self.attachments[old.node]:
                    del self.attachments[old.node]
            if item is not None:
                item = objects[item.name] = replace(item, namespace=space.name)
            if isinstance(item, VolumeAttachment):
                self.attachments.setdefault(item.node, {})[name] = item
            self._forget_if_idle(space)

    def _set_node(self, host: Host, node: Node | None) -> None:
        if node is not None:
            node = shared_node(node, host.name, host.labels)
        if node is not None and (node.ready != "True" or node.problems):
            self.unhealthy.add(host)
        else:
            self.unhealthy.discard(host)
        if node is not None and host.known and _filters_alike(host.node, node):
            if node.allocatable != host.node.allocatable:
                self._resize(host, node)
            host.node = node
            return
        every_domains = list(self.constraints.domains.values())
        vanished: list[str | None] = [None] * len(every_domains)
        appeared = vanished
        if host.known:
            self._count_all(host.members, -1)
            vanished = [domains.update(host, -1) for domains in every_domains]
            self.capacities.flip(host)
            self.nodes.leave(host)
        if node is not None:
            self.nodes.enter(host, node)
            self.capacities.flip(host)
            appeared = [domains.update(host, 1) for domains in every_domains]
            self._count_all(host.members, 1)
        for domains, before, after in zip(every_domains, vanished, appeared, strict=True):
            if before != after:
                self.dirty |= self.dependencies.dependents(domains)
        self.dependencies.see_node_change(self.dirty)
        self._forget_node_if_idle(host)

    def _resize(self, host: Host, node: Node) -> None:
        self.capacities.flip(host)
        host.node = node
        self.capacities.flip(host)
        self.dependencies.see_node_change(self.dirty)

    def _set_namespace(self, space: Space, namespace: Namespace | None) -> None:
        labels = space.labels
        space.namespace = namespace
        if space.labels != labels:
            for group in list(space.groups):
                members = counted(group)
                self._count_all(members, -1)
                self.constraints.rematch(group)
                self._tell_listeners(group)
                self._count_all(members, 1)
                self.dirty.add(group)
        self._forget_if_idle(space)

    def _count_all(self, members: Iterable[Member], sign: int) -> None:
        for member in members:
            self._count(member, sign)

    def _space(self, name: str) -> Space:
        return self.spaces.get(name) or self.spaces.setdefault(name, Space(name))

    def _forget_node_if_idle(self, host: Host) -> None:
        if not host.known and not host.members:
            self.nodes.hosts.pop(host.name, None)

    def _forget_if_idle(self, space: Space) -> None:
        if space.idle and space is not self.unscoped:
            del self.spaces[space.name]


def _is_update(old: Pod, new: Pod) -> bool:
    return old.uid == new.uid and old.labels == new.labels and old.owner == new.owner and old.spec == new.spec


def _takes_same_room(old: Pod, new: Pod) -> bool:
    same = old.node == new.node and old.held == new.held and old.disputed == new.disputed
    return same and occupies_node(old) and occupies_node(new)


def _filters_alike(old: Node, new: Node) -> bool:
    return (old.labels, old.taints, old.cordoned, old.features) == (new.labels, new.taints, new.cordoned, new.features)
