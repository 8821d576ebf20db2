"""Make before break: release a pod from its ReplicaSet, wait for the replacement, and only then evict it."""

import structlog

from streamer.kube.api import KubeError, one_line
from streamer.kube.eviction import Verdict
from streamer.kube.pods import LivePod, Mark, list_siblings, short_uids
from streamer.model.records import PASSING_REFUSALS, Eviction
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.released import Custodian

logger = structlog.get_logger()


class Surge:
    """One command. Each step starts from the live pod and its mark, so any evictor can go on where another died."""

    def __init__(self, command: Eviction, gates: Gates, custodian: Custodian) -> None:
        self._command = command
        self._gates = gates
        self._custodian = custodian
        self._began = False

    async def step(self, pod: LivePod) -> Verdict | None:
        """The verdict, or None to look again shortly."""
        command, mark = self._command, pod.mark
        obstacle = await self._gates.check_standing(command, pod)
        if mark is not None and mark.eviction == command.id and self._gates.execute:
            self._began = True
            ending = obstacle or await self._await_replacement(pod, mark)
            return ending and await self._end(pod, ending)
        if self._began and mark is not None:
            return Verdict(
                "Expired", f"the move goes on under command {one_line(mark.eviction)}, which renews this one"
            )
        if self._began:
            ending = obstacle or Verdict("Failed", "the move was called off", "GivenBack")
            return ending._replace(message=f"{ending.message}; the pod was given back")
        verdict = obstacle or await (self._take_over(pod, mark) if mark else self._release(pod))
        self._began = verdict is None
        return verdict

    async def _release(self, pod: LivePod) -> Verdict | None:
        command, gates, owner = self._command, self._gates, pod.owner
        if command.renews is not None:
            return Verdict("Refused", "the move that this command renews is over, or never began", "Repeated")
        if owner is None or owner.kind != "ReplicaSet" or not owner.name.endswith(f"-{pod.template_hash}"):
            return Verdict("Refused", "only a Deployment's pod can be moved by a surge", "NotSurgeable")
        mark = Mark(command.id, owner, command.expires, short_uids(await list_siblings(gates.api, pod)))
        verdict = await gates.admit(command.id, pod) or await gates.release(pod, mark)
        if verdict:
            gates.allowance.refund(command.id)
        else:
            logger.info("released a pod; waiting for its replacement", eviction=command.id, pod=command.pod)
        return verdict

    async def _take_over(self, pod: LivePod, mark: Mark) -> Verdict | None:
        """The pod was counted against the ceilings when it was released."""
        command = self._command
        if mark.expires >= command.expires:
            return Verdict("Refused", f"command {one_line(mark.eviction)} is already moving the pod", "Repeated")
        return await self._gates.release(pod, Mark(command.id, mark.owner, command.expires, mark.siblings))

    async def _await_replacement(self, pod: LivePod, mark: Mark) -> Verdict | None:
        command = self._command
        siblings = await list_siblings(self._gates.api, pod)
        # There are several new pods if a sibling was replaced too, and then there is no telling which is whose.
        new = [sibling for sibling in siblings if not mark.knows(sibling)]
        if len(siblings) <= len(mark.siblings) or not all(sibling.node for sibling in new):
            return None
        if all(sibling.node == pod.node or sibling.node in command.no_better for sibling in new):
            return Verdict("Failed", f"the replacement landed on {new[0].node}, which is no better", "NoBetter")
        if not all(sibling.ready for sibling in new):
            return None
        verdict = await self._gates.evict(pod, f"{command.rule}: {command.message}", command)
        # A budget's status lags behind the replacement's, and the next step shows what an unconfirmed call did.
        return None if verdict.reason in (*PASSING_REFUSALS, "Conflict", "Unconfirmed", "ServerError") else verdict

    async def _end(self, pod: LivePod, verdict: Verdict) -> Verdict:
        if verdict.outcome in ("Evicted", "Gone"):
            return verdict
        try:
            fate = await self._custodian.undo(pod)
        except KubeError as error:
            if error.transient and not self._gates.check_expiry(self._command):
                raise
            fate = f"the pod is still released, and will be given back later: {error}"
        return verdict._replace(message=f"{verdict.message}; {fate}")
