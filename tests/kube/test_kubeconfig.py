import pytest

from streamer.kube.client import ApiClient
from streamer.model.errors import StreamerError
from streamer.settings.schema import Settings
from tests.kube.mock_server import kubeconfig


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
