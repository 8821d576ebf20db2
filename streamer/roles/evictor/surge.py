"""Takes one released pod to the end of its surge: evicted once its replacement is Available, or else given back."""

from collections.abc import Callable

import structlog

from streamer.kube.api import ApiError, KubeError
from streamer.kube.eviction import Verdict
from streamer.kube.pods import LivePod, Mark, read_pod
from streamer.kube.workloads import read_workload
from streamer.model.pod import RELEASED_LABEL
from streamer.model.records import LONGEST_LIFETIME, PASSING_REFUSALS
from streamer.roles.evictor import surge_states
from streamer.roles.evictor.deletion_cost import lower_cost, restore_cost
from streamer.roles.evictor.gates import Gates
from streamer.roles.evictor.metrics import Metrics
from streamer.roles.evictor.surge_states import MOVING, State, state_of
from streamer.roles.evictor.surge_view import SurgeView, read_view

RECOVERY_SECONDS = 15  # What a new evictor allows itself to finish a move whose replacement is Ready.
SETTLING_SECONDS = 30  # The longest wait for a ReplicaSet to drop its spare pod.
SURGE_OFF = Verdict("Refused", "the evictor runs without --surge", "SurgeOff")

# A budget's status lags behind the replacement's, and the next step shows what an unconfirmed call did.
_TRIED_AGAIN = (*PASSING_REFUSALS, "Conflict", "Unconfirmed", "ServerError")

logger = structlog.get_logger()


class Surge:
    """Each step starts from the live pod and its mark, so any evictor can go on where another stopped."""

    def __init__(
        self, pod: LivePod, gates: Gates, metrics: Metrics, may_surge: Callable[[], bool], *, recovered: bool
    ) -> None:
        self.pod = pod  # As last seen.
        self.ending: Verdict | None = None  # Why the move is off. It never comes on again.
        self.verdict: Verdict | None = None  # The result for the command in the mark, once there is one.
        self.done = False
        self._gates = gates
        self._metrics = metrics
        self._may_surge = may_surge
        self._recovered_at = gates.clock() if recovered else None
        self._refusal: Verdict | None = None  # The last answer of the Eviction API.
        self._may_have_evicted = False
        self._last_scale: tuple[int, int] | None = None
        self._returned_at: float | None = None

    @property
    def eviction(self) -> str | None:
        return mark.eviction if (mark := self.pod.mark) else None

    def supersede(self) -> None:
        """Ends this surge, because the pod was released again before the last marks were removed."""
        self._conclude(self._verdict_of_return())
        self.done = True

    async def step(self, *, parting: bool = False) -> None:
        """The caller holds the pod's turn. A parting evictor leaves only a move whose replacement is Ready."""
        gates = self._gates
        pod = await read_pod(gates.api, self.pod.full_name)
        if pod is None or pod.metadata.uid != self.pod.metadata.uid or pod.terminating:
            self._conclude(self._verdict_of_loss(pod))
            return await self._clean_up()
        if state_of(pod) is State.OWNED:
            self._conclude(self._verdict_of_return())
            return await self._clean_up()
        self.pod = pod
        view = await read_view(gates.api, pod, gates.clock())
        if state_of(pod) is State.RETURNED:
            self._conclude(self._verdict_of_return())
            return await self._unmark(view)
        if self.ending is None:
            self.ending = await self._advance(view, parting)
        if self.verdict and self.verdict.outcome == "Evicted":
            return await self._clean_up()
        if self.ending:
            await self._undo(view, self.ending)
        return None

    async def _advance(self, view: SurgeView, parting: bool) -> Verdict | None:
        """Returns why the move is off, if it is."""
        gates, pod, mark = self._gates, view.pod, view.pod.mark
        if mark is None or RELEASED_LABEL not in pod.metadata.labels:  # Without the label, no successor would find it.
            return Verdict("Failed", "somebody changed the surge's label or annotation on the pod", "GivenBack")
        if state_of(pod) not in MOVING or not mark.deployment:
            return Verdict("Failed", "an earlier evictor began the move, and it can't be finished", "GivenBack")
        if not pod.active:
            return Verdict("Gone", "the pod stopped running during the surge")
        if ending := view.check_owners(mark) or view.check_landing(mark):
            return ending
        deadline = self._deadline(view, mark)
        if not 0 < deadline - gates.clock() <= LONGEST_LIFETIME:
            cause = view.awaited or (self._refusal and f"the eviction was refused: {self._refusal.message}")
            return Verdict("Expired", "the command expired" + (f", and {cause}" if cause else ""))
        if not self._may_surge():
            return SURGE_OFF
        if parting and not view.replacement_ready:
            return Verdict("Failed", "the evictor stopped before the replacement was Ready", "GivenBack")
        if ending := await gates.check_consent(pod, view.owners):
            return ending
        finishing = state_of(pod) is State.FINISHING
        if view.awaited is None:
            # An uninstall would now finish the move, and leave nobody to restore the cost.
            await (restore_cost if finishing else lower_cost)(gates, view)
            return await self._evict(mark, deadline)
        await lower_cost(gates, view)
        if finishing:
            self.pod = await gates.patch(pod, surge_states.resume_waiting(pod, mark))
        return None

    def _deadline(self, view: SurgeView, mark: Mark) -> float:
        """The restart may have used up the command's time, or lost the log that its renewals would come from."""
        if self._recovered_at is None or not view.replacement_ready:
            return mark.expires.timestamp()
        allowed = min(view.min_ready_seconds, LONGEST_LIFETIME / 2) + RECOVERY_SECONDS
        return max(mark.expires.timestamp(), self._recovered_at + allowed)

    async def _evict(self, mark: Mark, deadline: float) -> Verdict | None:
        gates, pod = self._gates, self.pod
        unsure_before, self._may_have_evicted = self._may_have_evicted, True  # The call may be cancelled in flight.
        verdict = await gates.evict(pod, mark.why, deadline)
        self._may_have_evicted = unsure_before or verdict.may_have_evicted
        if verdict.outcome == "Evicted":
            logger.info("evicted a released pod, since its replacement is Available", pod=pod.full_name)
            self._conclude(verdict)
            return None
        if verdict.outcome in ("Gone", "Expired"):
            return None  # The next step sees the same, and knows more.
        if verdict.reason not in _TRIED_AGAIN:
            return verdict
        self._refusal = verdict
        if verdict.reason == "DisruptionBudget" and state_of(pod) is State.RELEASED:
            self.pod = await gates.patch(pod, surge_states.finish(pod))
        return None

    async def _undo(self, view: SurgeView, ending: Verdict) -> None:
        if view.needed and not view.has_room:
            return await self._retain(view, ending)
        gates, pod = self._gates, view.pod
        await lower_cost(gates, view)
        if view.needed and view.rolling_out and not await self._is_at_rest(view):
            return None
        try:
            self.pod = await gates.patch(pod, surge_states.give_back(pod, view.replica_set))
        except ApiError as error:
            if error.transient or error.status == 404 or not view.spare:
                raise
            return await self._evict_spare(view, error)
        self._metrics.given_back.inc()
        fate = "the pod was given back" if view.replica_set else "the pod was left to the garbage collector"
        logger.info(fate, pod=pod.full_name, cause=ending.message)
        self._conclude(ending._replace(message=f"{ending.message}; {fate}"))
        return None

    async def _is_at_rest(self, view: SurgeView) -> bool:
        """In a rollout, the Deployment scales down a ReplicaSet whose status shows an unavailable replica.

        It may be about to do so because of the replacement, and would then hit the pod that we had just given back.
        """
        assert view.deployment is not None
        seen = view.deployment.metadata
        before, self._last_scale = self._last_scale, (seen.generation, view.wanted)
        if not view.deployment.observed or before != self._last_scale:
            return False
        latest = await read_workload(self._gates.api, "Deployment", seen.namespace, seen.name)  # A list may be slow.
        return latest is not None and latest.metadata.generation == seen.generation

    async def _retain(self, view: SurgeView, ending: Verdict) -> None:
        assert view.deployment is not None
        pod = view.pod
        fate = f"the pod is kept outside its ReplicaSet until {view.deployment} has enough Available pods without it"
        if state_of(pod) is not State.RETAINED:
            self.pod = await self._gates.patch(pod, surge_states.retain(pod, view.deployment))
            logger.warning(fate, pod=pod.full_name, cause=ending.message)
        self._conclude(Verdict("Failed", f"{ending.message}; {fate}", "Retained"))

    async def _evict_spare(self, view: SurgeView, refusal: ApiError) -> None:
        gates, pod = self._gates, view.pod
        why = "a surge released it, it can't be given back, and its Deployment is whole without it"
        verdict = (
            await gates.check_consent(pod, view.owners)
            or await gates.admit(self.eviction or pod.metadata.uid, pod)
            or await gates.evict(pod, why, gates.clock() + RECOVERY_SECONDS)
        )
        if verdict.outcome not in ("Evicted", "Gone"):
            raise KubeError(f"{pod.full_name} can be neither given back ({refusal}) nor evicted ({verdict.message})")
        if verdict.outcome == "Evicted":
            logger.info("evicted a released pod", pod=pod.full_name, cause=why)
            self._conclude(Verdict("Evicted", f"the pod was evicted: {why}"))

    async def _unmark(self, view: SurgeView) -> None:
        """The replacement keeps its low cost until the ReplicaSet has chosen which pod to drop."""
        gates = self._gates
        self._returned_at = self._returned_at or view.now
        settled = view.pod.metadata.controller is not None and len(view.siblings) < view.wanted
        if view.pod.active and not settled and view.now < self._returned_at + SETTLING_SECONDS:
            return
        await restore_cost(gates, view)
        self.pod = await gates.patch(view.pod, surge_states.unmark(view.pod))
        self.done = True

    async def _clean_up(self) -> None:
        await restore_cost(self._gates, await read_view(self._gates.api, self.pod, self._gates.clock()))
        self.done = True

    def _verdict_of_loss(self, pod: LivePod | None) -> Verdict:
        deleted = pod is not None and pod.metadata.uid == self.pod.metadata.uid and not pod.evicted
        if self._may_have_evicted and not deleted:
            return Verdict("Evicted", "the pod is terminating or gone, though the call to evict it was not confirmed")
        if self.ending:
            return self.ending._replace(message=f"{self.ending.message}; the pod was deleted")
        return Verdict("Gone", "something else deleted or evicted the pod during the surge")

    def _verdict_of_return(self) -> Verdict:
        cause = "the surge was undone from outside, or by an earlier evictor"
        ending = self.ending or Verdict("Failed", cause, "GivenBack")
        return ending._replace(message=f"{ending.message}; the pod is back in its ReplicaSet")

    def _conclude(self, verdict: Verdict) -> None:
        self.verdict = self.verdict or verdict
