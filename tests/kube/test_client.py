import asyncio
import base64
import contextlib
import json
import sys

import pytest
from aiohttp import web

from streamer.kube import client, credentials
from streamer.kube.api import ApiError, Call, KubeError
from streamer.kube.client import ApiClient
from streamer.kube.listing import list_cluster
from streamer.kube.slimming import Slimmer
from streamer.model.errors import StreamerError
from streamer.settings.schema import Settings
from tests.support.stack import free_port, manifests

NODES = Call("list", "Node")


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


def kubeconfig(path, server, user=None, name="it", cluster=None, **context):
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, **(cluster or {})}}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
    }
    path.write_text(json.dumps(config))
    return Settings(kubeconfig=str(path))


@contextlib.asynccontextmanager
async def serving(handler):
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def test_with_no_kubeconfig_outside_a_cluster_there_is_no_default_address():
    with pytest.raises(StreamerError, match="there is no kubeconfig, and this is not a pod"):
        ApiClient(Settings())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no current context"),
        ("users:\n- name: me\n  user: {token: hunter2: [\n", "is not valid YAML: see line 3"),
        ("users:\n- user: {token: hunter2}\n", "missing required field `name`"),
        ("current-context: gone\n", "has no context 'gone'"),
        ("current-context: it\ncontexts: [{name: it, context: {cluster: c}}]", "gives no server for the cluster 'c'"),
    ],
)
def test_a_bad_kubeconfig_names_the_cause_and_quotes_no_secret(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(StreamerError, match=cause) as raised:
        ApiClient(Settings(kubeconfig=str(tmp_path / "config")))
    assert "hunter2" not in str(raised.value)


def test_several_files_are_merged_as_kubectl_does(tmp_path, monkeypatch):
    kubeconfig(tmp_path / "a", "https://127.0.0.1:1", name="a", namespace="ops")
    kubeconfig(tmp_path / "b", "https://127.0.0.1:2", name="b")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/absent:{tmp_path}/a:{tmp_path}/b")
    chosen = [ApiClient(settings) for settings in (Settings(), Settings(context="b"), Settings(namespace="own"))]
    assert [(api.server[-1], api.namespace) for api in chosen] == [("1", "ops"), ("2", "default"), ("1", "own")]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"cluster": {"proxy-url": "socks5://me:hunter2@127.0.0.1:1"}}, "the proxy-url of 'it' must begin with http"),
        ({"user": {"auth-provider": {"name": "azure", "config": {"access-token": "hunter2"}}}}, "provider 'azure'"),
    ],
)
def test_what_a_kubeconfig_asks_and_we_cannot_do_is_refused_by_name(tmp_path, entries, cause):
    with pytest.raises(StreamerError, match=cause) as raised:
        ApiClient(kubeconfig(tmp_path / "config", "https://127.0.0.1:1", **entries))
    assert "hunter2" not in str(raised.value)


async def test_a_call_goes_by_the_proxy_with_the_whole_impersonation(tmp_path):
    user = {"as": "ops", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/scope": ["view"]}}

    async def proxy(request):
        asked = [[name, value] for name, value in request.headers.items() if name.startswith("Impersonate-")]
        return web.json_response([request.raw_path, asked])

    server = f"127.0.0.1:{free_port()}"
    async with serving(proxy) as url:
        settings = kubeconfig(tmp_path / "config", f"http://{server}", user, cluster={"proxy-url": url})
        async with ApiClient(settings) as api:
            path, asked = json.loads(await api.send(NODES))
    assert path == f"http://{server}/api/v1/nodes"
    assert [f"{name.removeprefix('Impersonate-')}={value}" for name, value in asked] == [
        "User=ops",
        "Uid=7",
        "Group=a",
        "Group=b",
        "Extra-example.com%2Fscope=view",
    ]


PLUGIN = """
import json, pathlib, sys
status = {"token": pathlib.Path(sys.argv[1]).read_text(), "expirationTimestamp": sys.argv[2]}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def plugin(*arguments):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": arguments}}


async def test_a_plugin_may_give_a_certificate_but_not_nothing(tmp_path):
    async def identity(status):
        said = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
        user = plugin("-c", "import sys; print(sys.argv[1])", json.dumps(said))
        user["exec"] |= {"env": None, "provideClusterInfo": False, "interactiveMode": "IfAvailable"}
        kubeconfig(tmp_path / "config", "https://127.0.0.1:1", user)
        return await credentials.Credentials(str(tmp_path / "config"), None).identity()

    assert await identity({"clientCertificateData": "CERT", "clientKeyData": "KEY"}) == (None, b"CERT\nKEY")
    with pytest.raises(KubeError, match="neither a token nor a certificate"):
        await identity({})


@pytest.mark.parametrize("source", ["file", "expired plugin", "revoked plugin"])
async def test_a_token_is_renewed_in_time_or_after_a_401(tmp_path, monkeypatch, source):
    token = tmp_path / "token"
    expiry = "2001-01-01T00:00:00Z" if source == "expired plugin" else "2999-01-01T00:00:00Z"
    user = {"tokenFile": "token"} if source == "file" else plugin("-c", PLUGIN, str(token), expiry)
    monkeypatch.setattr(client, "IDENTITY_LIFETIME", 0)
    monkeypatch.setattr(client, "MIN_RELOAD_INTERVAL", 0)

    async def handler(request):
        known = request.headers["Authorization"] == f"Bearer {token.read_text()}"
        return web.Response(body=b"ok", status=200 if known else 401)

    async with serving(handler) as url, ApiClient(kubeconfig(tmp_path / "config", url, user)) as api:
        token.write_text("old")
        assert await api.send(NODES) == b"ok"
        token.write_text("new")
        if source == "revoked plugin":
            with pytest.raises(ApiError, match="does not accept the credentials"):
                await api.send(NODES)
        assert await api.send(NODES) == b"ok"


async def test_failures_are_one_line_that_names_the_cause(tmp_path):
    async def handler(request):
        if "pods" in request.path:
            await asyncio.Event().wait()
        return web.Response(status=429, text="slow\n\x1b[2Jdown", headers={"Retry-After": "7"})

    async def failure(url, call=NODES, user=None):
        async with ApiClient(kubeconfig(tmp_path / "config", url, user)) as api:
            with pytest.raises(KubeError) as raised:
                await api.send(call)
        assert str(raised.value).isprintable()
        return raised.value

    assert str(await failure(f"https://127.0.0.1:{free_port()}")).endswith("Connection refused")
    async with serving(handler) as url:
        assert (await failure(url)).retry_after == 7
        assert "no answer from" in str(await failure(url, Call("list", "Pod", timeout=0.05)))
        assert "log in again" in str(await failure(url, user=plugin("-c", "exit('log in again')")))


async def test_a_watch_gives_whole_lines_and_reports_a_cut_one(tmp_path):
    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in (b"one\nt", b"w", b"o\n" + b"x" * 5_000_000 + b"\ncut"):
            await response.write(chunk)
            await asyncio.sleep(0)
        return response

    lengths = []
    async with serving(handler) as url, ApiClient(kubeconfig(tmp_path / "config", url)) as api:
        with pytest.raises(KubeError, match="in the middle of an event"):
            async with api.watch(Call("watch", "Pod")) as stream:
                async for lines in stream:
                    lengths += map(len, lines)
    assert lengths == [3, 3, 5_000_000]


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


async def test_the_real_server_is_trusted_under_the_kubeconfigs_server_name_alone(cluster, tmp_path):
    (tmp_path / "beside.crt").write_text(cluster.authority.file.read_text())

    async def nodes_as(name):
        trust = {"certificate-authority": "beside.crt", "tls-server-name": name}
        async with ApiClient(
            kubeconfig(tmp_path / "config", cluster.url, {"token": cluster.token}, cluster=trust)
        ) as api:
            return json.loads(await api.send(NODES))["kind"]

    assert await nodes_as("localhost") == "NodeList"
    with pytest.raises(KubeError, match=r"is not trusted.*another\.test"):
        await nodes_as("another.test")
