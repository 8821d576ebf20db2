import json

import pytest

from streamer.kube.api import ApiError, KubeError
from streamer.kube.eviction import evict
from streamer.kube.pods import read_pod
from tests.support.scripted_api import ScriptedApi


def status(message, cause=None):
    return json.dumps({"message": message, "details": {"causes": [{"reason": cause}] if cause else []}}).encode()


async def attempt(hook, when="before"):
    api = ScriptedApi()
    api.put("Pod", "web", "shop")
    pod = await read_pod(api, "shop/web")

    async def on_eviction(call):
        if call.subresource:
            hook(api, call)

    setattr(api, when, on_eviction)
    verdict = await evict(api, pod, dry_run=False)
    assert api.count("create", "Pod") == 1
    return verdict.outcome, verdict.reason


@pytest.mark.parametrize(
    ("code", "body", "expected"),
    [
        (400, status("name in URL does not match"), ("Failed", "BadRequest")),
        (401, b"", ("Failed", "Forbidden")),
        (403, status('User "x" cannot create resource "pods/eviction"'), ("Failed", "Forbidden")),
        (403, status("namespace shop is being terminated"), ("Refused", "Admission")),
        (403, status("pdb disruptions allowed is negative"), ("Refused", "DisruptionBudget")),
        (404, status("not found"), ("Gone", None)),
        (409, status("the object has been modified"), ("Failed", "Conflict")),
        (429, status("Cannot evict pod", "DisruptionBudget"), ("Refused", "DisruptionBudget")),
        (429, b"Too many requests, please try again later.\n", ("Refused", "Throttled")),
        (429, status('admission webhook "virt" denied the request: migrating'), ("Refused", "Admission")),
        (500, status("This pod has more than one PodDisruptionBudget"), ("Refused", "SeveralBudgets")),
        (502, b"<html>\xff Bad Gateway", ("Failed", "ServerError")),
    ],
)
async def test_each_answer_has_its_verdict_and_none_is_retried(code, body, expected):
    def refuse(api, call):
        raise ApiError(call, code, body)

    assert await attempt(refuse) == expected


@pytest.mark.parametrize(("when", "expected"), [("before", ("Failed", "Unconfirmed")), ("after", ("Evicted", None))])
async def test_after_a_timeout_the_pod_shows_what_happened(when, expected):
    def time_out(api, call):
        raise KubeError("no answer")

    assert await attempt(time_out, when) == expected


async def test_a_conflict_with_a_namesake_means_that_the_pod_is_gone():
    def replace(api, call):
        api.put("Pod", "web", "shop", uid="namesake")
        raise ApiError(call, 409)

    assert await attempt(replace) == ("Gone", None)


@pytest.mark.parametrize(("seconds", "sent"), [(None, {}), (0, {"gracePeriodSeconds": 0})])
async def test_a_grace_period_is_sent_only_if_one_is_set(seconds, sent):
    api, options = ScriptedApi(), []
    api.put("Pod", "web", "shop")
    pod = await read_pod(api, "shop/web")

    async def note(call):
        options.append(call.body["deleteOptions"])

    api.before = note
    await evict(api, pod, dry_run=False, grace_seconds=seconds)
    assert options == [{"preconditions": {"uid": pod.metadata.uid}} | sent]
