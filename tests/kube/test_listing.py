import asyncio
import base64

import pytest
from aiohttp import web

from streamer.kube import credentials
from streamer.kube.api import ApiError, KubeError
from streamer.kube.client import ApiClient
from streamer.kube.listing import list_cluster
from streamer.kube.slimming import Slimmer
from streamer.settings.schema import Settings
from tests.kube.mock_server import kubeconfig, serving
from tests.support.stack import manifests


async def listed(settings):
    whole = None
    async for part in list_cluster(settings, Slimmer()):
        whole = part._replace(objects=whole.objects + part.objects) if part.continues else part
    return whole


async def test_pods_come_page_by_page_and_start_over_when_their_snapshot_expires(tmp_path):
    snapshots, parts, begun = [["gone"], ["a", "b", "c"]], [], asyncio.Event()

    async def handler(request):
        if request.path != "/api/v1/pods":
            nodes = [manifests.node("n")] if request.path == "/api/v1/nodes" else []
            return web.json_response({"metadata": {"resourceVersion": "1"}, "items": nodes})
        page = int(request.query.get("continue", 0))
        if len(snapshots) > 1 and begun.is_set():
            del snapshots[0]
            return web.Response(status=410)
        # The first snapshot goes on for as long as the other kinds take.
        last = len(snapshots) == 1 and page == 2
        metadata = {"resourceVersion": "1", "continue": "" if last else str(page + 1)}
        return web.json_response(
            {"metadata": metadata, "items": list(map(manifests.pod, snapshots[0][page : page + 1]))}
        )

    async with serving(handler) as url:
        async for part in list_cluster(kubeconfig(tmp_path / "config", url), Slimmer()):
            parts.append((part.continues, [item.name for item in part.objects]))
            begun.set()
    assert parts[0][1][:2] == ["n", "gone"]
    assert parts[-3:] == [(False, ["n", "a"]), (True, ["b"]), (True, ["c"])]


async def test_a_listing_outlasts_throttling_and_an_expired_page_and_names_what_it_could_not_read(tmp_path):
    faults = [410, 429]

    async def handler(request):
        if "services" in request.path:
            return web.json_response({"message": 'User "x" cannot list resource "services"'}, status=403)
        if request.path != "/api/v1/nodes":
            return web.json_response({"metadata": {"resourceVersion": "1"}, "items": []})
        page = int(request.query.get("continue", 0))
        if page and faults:
            return web.Response(status=faults.pop())
        metadata = {"resourceVersion": "1", "continue": str(page + 1) if page < 2 else ""}
        return web.json_response({"metadata": metadata, "items": [manifests.node(f"n{page}")]})

    async with serving(handler) as url:
        listing = await listed(kubeconfig(tmp_path / "config", url))
    assert [node.name for node in listing.objects] == ["n0", "n1", "n2"]
    assert list(listing.unread) == ["Service"]
    assert "missing permission to list services" in listing.unread["Service"]


async def test_the_real_server_takes_a_service_account_and_a_client_certificate(cluster, tmp_path, monkeypatch):
    cluster.create_all(*map(manifests.node, "abc"))
    monkeypatch.setattr("streamer.kube.listing.AUDIT_PAGE_SIZE", 2)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    for name, text in {
        "token": cluster.token,
        "namespace": "ops",
        "ca.crt": cluster.authority.file.read_text(),
    }.items():
        (tmp_path / name).write_text(text)
    listing = await listed(Settings())
    assert [item.name for item in listing.objects if type(item).__name__ == "Node"] == ["a", "b", "c"]
    assert (listing.unread, ApiClient(Settings()).namespace) == ({}, "ops")

    identity = cluster.authority.issue("alice")
    key = base64.b64encode(identity.key.read_bytes()).decode()
    path = cluster.write_kubeconfig(user={"client-certificate": str(identity.certificate), "client-key-data": key})
    with pytest.raises(ApiError, match=r'missing permission to list .*User "alice"'):
        await listed(Settings(kubeconfig=str(path)))
    with pytest.raises(KubeError, match="is not trusted"):
        await listed(kubeconfig(tmp_path / "config", cluster.url))
