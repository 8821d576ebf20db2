"""An eviction that a webhook holds up, on the real API server."""

import asyncio
import base64
import ssl

import pytest
from aiohttp import web

from streamer.kube.client import ApiClient
from streamer.kube.eviction import evict
from streamer.kube.pods import read_pod
from streamer.settings.schema import Settings
from tests.support.stack import free_port, manifests
from tests.support.stack.processes import LOOPBACK


class Webhook:
    """Allows every eviction, but a real one only once `lets_go`."""

    def __init__(self):
        self.asked, self.lets_go = False, asyncio.Event()

    async def review(self, request):
        review = await request.json()
        self.asked = True
        if not review["request"]["dryRun"]:
            await self.lets_go.wait()
        return web.json_response(review | {"response": {"uid": review["request"]["uid"], "allowed": True}})


@pytest.fixture
async def webhook(cluster):
    hook, port, identity = Webhook(), free_port(), cluster.authority.issue("webhook")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(identity.certificate, identity.key)
    application = web.Application()
    application.router.add_post("/", hook.review)
    runner = web.AppRunner(application)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
    authority = base64.b64encode(cluster.authority.file.read_bytes()).decode()
    entry = {
        "name": "slow.example.com",
        "clientConfig": {"url": f"https://{LOOPBACK}:{port}/", "caBundle": authority},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    cluster.create(manifests.manifest(*kind, "slow", webhooks=[entry]))
    yield hook
    hook.lets_go.set()
    await runner.cleanup()


async def test_the_server_gives_an_eviction_up_when_its_command_expires(cluster, webhook):
    cluster.create_all(manifests.node("n1"), manifests.pod("web", node="n1"))
    async with ApiClient(Settings(kubeconfig=str(cluster.kubeconfig))) as api, asyncio.timeout(25):
        pod = await read_pod(api, "default/web")
        while not webhook.asked:
            await evict(api, pod, dry_run=True)

        late = await evict(api, pod, dry_run=False, within=0.5)
        webhook.lets_go.set()

        assert late.outcome == "Failed"
        assert not (await read_pod(api, "default/web")).terminating
        assert (await evict(api, pod, dry_run=False, within=20)).outcome == "Evicted"
