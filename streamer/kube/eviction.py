"""One call of the Eviction API, and what each answer means. It is never repeated here: the plan may have changed."""

import asyncio
import contextlib
from typing import NamedTuple

from streamer.kube.api import Api, ApiError, Call, KubeError
from streamer.kube.pods import LivePod, read_pod
from streamer.model.records import Outcome

TIMEOUT = 35  # The server itself retries some conflicts for 10 s, and a webhook may take 30.

_ADMISSION_SIGNS = ("denied the request", "denied request")  # A webhook's words, and an admission policy's.
_BUDGET_SIGNS = ("pdb disruptions allowed is negative", "DisruptedPods map too big")


class Verdict(NamedTuple):
    outcome: Outcome
    message: str
    reason: str | None = None

    @property
    def may_have_evicted(self) -> bool:
        return self.outcome == "Evicted" or self.reason in ("Unconfirmed", "ServerError")


async def evict(
    api: Api, pod: LivePod, *, dry_run: bool, grace_seconds: int | None = None, within: float | None = None
) -> Verdict:
    """We and the server give up after `within` seconds: no slow webhook or credential plugin may delay it past them."""
    namespace, name = pod.metadata.namespace, pod.metadata.name
    grace = {} if grace_seconds is None else {"gracePeriodSeconds": grace_seconds}
    body = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
        "deleteOptions": {"preconditions": {"uid": pod.metadata.uid}, **grace},
    }
    query = {"dryRun": "All"} if dry_run else {}
    if within is not None and within < TIMEOUT:
        query["timeout"] = f"{max(1, int(within * 1000))}ms"  # Zero would mean the server's default.
    try:
        async with asyncio.timeout(within):
            await api.send(Call("create", "Pod", namespace, name, "eviction", query, body, TIMEOUT))
    except TimeoutError:
        verdict = Verdict("Failed", "the command expired before the API server had answered", "Unconfirmed")
    except ApiError as error:
        verdict = verdict_of(error)
    except KubeError as error:
        verdict = Verdict("Failed", str(error), "Unconfirmed")
    else:
        if dry_run:
            return Verdict("DryRun", "the API server would evict the pod; pass --execute to the evictor to do it")
        return Verdict("Evicted", "the API server accepted the eviction")
    if verdict.reason in ("Conflict", "Unconfirmed", "ServerError"):
        with contextlib.suppress(KubeError):
            return _in_the_light_of(await read_pod(api, pod.full_name), pod, verdict, dry_run)
    return verdict


def verdict_of(error: ApiError) -> Verdict:
    """For a refused eviction or patch. A webhook chooses its own status code, so the words are looked at first."""
    status, detail = error.status, error.detail
    if any(sign in detail for sign in _ADMISSION_SIGNS):
        return Verdict("Refused", detail, "Admission")
    if error.lacks_permission or status == 401:
        return Verdict("Failed", str(error), "Forbidden")
    if "cannot set an ownerRef on a resource you can't delete" in detail:
        cause = "this cluster enforces OwnerReferencesPermissionEnforcement, so a surge needs it"
        return Verdict("Failed", f"missing permission to delete pods: {cause}; see config/rbac/surge.yaml", "Forbidden")
    if "DisruptionBudget" in error.causes or any(sign in detail for sign in _BUDGET_SIGNS):
        return Verdict("Refused", detail, "DisruptionBudget")
    if "more than one PodDisruptionBudget" in detail:
        return Verdict("Refused", detail, "SeveralBudgets")
    match status:
        case 403:
            return Verdict("Refused", detail, "Admission")
        case 404:
            return Verdict("Gone", "the pod no longer exists")
        case 409:
            return Verdict("Failed", str(error), "Conflict")
        case 429:
            return Verdict("Refused", str(error), "Throttled")
    return Verdict("Failed", str(error), "ServerError" if status >= 500 else "BadRequest")


def _in_the_light_of(now: LivePod | None, before: LivePod, verdict: Verdict, dry_run: bool) -> Verdict:
    uncertain = verdict.may_have_evicted and not dry_run
    if now is None or now.metadata.uid != before.metadata.uid:
        if uncertain:
            return Verdict("Evicted", f"the pod is gone, though the call did not succeed: {verdict.message}")
        return Verdict("Gone", "the pod was deleted or replaced meanwhile")
    if uncertain and now.evicted:
        return Verdict("Evicted", f"the pod is terminating, though the call did not succeed: {verdict.message}")
    return verdict
