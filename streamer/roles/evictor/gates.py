"""Every check between a command and its pod, and the only ways through: `evict` and `patch`."""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any

from streamer.kube import events, eviction, pods
from streamer.kube.api import Api, one_line
from streamer.kube.eviction import Verdict
from streamer.kube.kill_switch import read_standing
from streamer.kube.lease import Lease
from streamer.kube.pods import LivePod, is_name
from streamer.kube.workloads import LiveWorkload
from streamer.model.objects import PAUSE_ANNOTATION
from streamer.model.records import LONGEST_LIFETIME, Eviction
from streamer.roles.evictor.ceilings import Allowance
from streamer.roles.evictor.facts import check_facts_form
from streamer.roles.evictor.owners import check_opt_outs
from streamer.roles.evictor.permissions import OptionalChecks

EXPIRED = Verdict("Expired", "the command expired before it could be carried out")


class Gates:
    """Each check gives the verdict that ends the command, or None to let it pass."""

    def __init__(
        self,
        api: Api,
        cluster: str,
        lease: Lease,
        allowance: Allowance,
        clock: Callable[[], float],
        execute: bool,
        grace_seconds: int | None = None,
    ) -> None:
        self.api = api
        self.allowance = allowance
        self.clock = clock
        self.execute = execute
        self.optional = OptionalChecks()
        self._cluster = cluster
        self._lease = lease
        self._grace_seconds = grace_seconds
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def turn(self, pod: str) -> asyncio.Lock:
        """Held from reading a pod to acting on it, so that two commands never act on one reading."""
        return self._turns.setdefault(pod, asyncio.Lock())

    def check_form(self, command: Eviction) -> Verdict | None:
        if command.cluster != self._cluster:
            message = f"the command is for cluster {one_line(command.cluster)}, and this is {self._cluster}"
            return Verdict("Refused", message, "WrongCluster")
        namespace, _, name = command.pod.partition("/")
        if not (is_name(namespace) and is_name(name) and command.uid):
            return Verdict("Refused", "the command must name a pod as namespace/name, with its UID", "Invalid")
        if command.expires.timestamp() > self.clock() + LONGEST_LIFETIME:
            return Verdict("Refused", "the command expires over a day from now; check the clocks", "Invalid")
        return check_facts_form(command.facts)

    def check_expiry(self, command: Eviction) -> Verdict | None:
        return EXPIRED if self.clock() >= command.expires.timestamp() else None

    def check_presence(self, command: Eviction, pod: LivePod | None) -> Verdict | None:
        ours = self.allowance.was_charged(command.id, command.uid)
        if command.method == "surge" and pod and pod.mark:  # The mark passes to each renewal, and the charge doesn't.
            ours = pod.mark.eviction == command.id
        if pod is None or pod.metadata.uid != command.uid:
            fate = "the pod no longer exists" if pod is None else "the pod of that name has another UID"
            return Verdict("Gone", fate + ("; an interrupted attempt may have evicted it" if ours else ""))
        if pod.evicted and ours:
            return Verdict("Evicted", "the pod was evicted by an attempt that was interrupted before its result")
        return Verdict("Gone", "the pod is already terminating") if pod.terminating else None

    def check_node(self, command: Eviction, pod: LivePod) -> Verdict | None:
        if command.node is None or command.node == pod.node:
            return None
        return Verdict("Refused", f"the pod is on {pod.node or 'no node'}, not {one_line(command.node)}", "WrongNode")

    async def check_consent(
        self, pod: LivePod, owners: list[LiveWorkload], cluster_uid: str | None = None
    ) -> Verdict | None:
        refusal = await self.check_cluster(cluster_uid)
        return refusal or await check_opt_outs(self.api, pod, owners, self.optional)

    async def check_cluster(self, cluster_uid: str | None) -> Verdict | None:
        standing = await read_standing(self.api)
        if cluster_uid is not None and cluster_uid != standing.cluster_uid:
            message = f"the command is for another cluster of this name; this one's UID is {standing.cluster_uid}"
            return Verdict("Refused", message, "WrongCluster")
        if standing.paused_by:
            message = f"the kill switch is on: namespace {standing.paused_by} has the annotation {PAUSE_ANNOTATION}"
            return Verdict("Refused", message, "KillSwitch")
        return None

    async def admit(self, command_id: str, pod: LivePod) -> Verdict | None:
        """Check the ceilings and, unless this is a dry run, count the pod against them."""
        return await self.allowance.charge(command_id, pod) if self.execute else self.allowance.refusal(pod)

    async def evict(self, pod: LivePod, why: str, deadline: float) -> Verdict:
        if self.execute:
            self._lease.confirm()
        within = deadline - self.clock()
        if within <= 0:  # No await lies between this and the call.
            return EXPIRED
        verdict = await eviction.evict(
            self.api, pod, dry_run=not self.execute, grace_seconds=self._grace_seconds, within=within
        )
        if verdict.outcome == "Evicted":
            await events.announce(self.api, pod, why, self.clock())
        return verdict

    async def patch(self, pod: LivePod, metadata: dict[str, Any], *, if_unchanged: bool = True) -> LivePod:
        self._lease.confirm()
        return await pods.patch_metadata(self.api, pod, metadata, if_unchanged=if_unchanged, dry_run=not self.execute)
