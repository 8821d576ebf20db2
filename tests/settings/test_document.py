import pytest

from streamer.settings.schema import Settings
from tests.settings.helpers import load, refusal

CLEAN = "cluster: a\npolicy:\n  - rules:\n      Duplicates: evict\n    settle: 5m\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n").replace(": ", ":\t"),
        CLEAN.rstrip(),
        f"---\n# a comment\n{CLEAN}---\n",
        CLEAN + "timings:\nlisten: null\n",
        '{\n\t"cluster": "a",\n\t"policy": [{"rules": {"Duplicates": {"mode": "evict"}}, "settle": "5m"}]\n}',
    ],
)
def test_a_file_means_the_same_however_it_was_saved(content):
    assert load(content) == load(CLEAN) != Settings()


@pytest.mark.parametrize("content", ["", "\n", "# nothing\n", "---\n", "{}", "policy:\n", "policy: []"])
def test_an_empty_file_gives_the_defaults(content):
    assert load(content) == Settings()


@pytest.mark.parametrize("name", ["no", "off", "007", "1e3", "0x1f", "2024-01-01"])
def test_a_name_is_never_read_as_another_type(name):
    settings = load(f"cluster: {name}\ncontext: 22:00\npolicy: [match: {{namespaces: [{name}]}}]")
    assert (settings.cluster, settings.context, settings.policy[0].match.namespaces) == (name, "22:00", (name,))


def test_anchors_and_merges():
    first, second = load("policy:\n- &a {settle: 1s, margin: 3}\n- <<: *a\n  settle: 2s").policy
    assert (first.settle, second.settle, second.margin) == (1, 2, 3)


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("cluster: a\nlisten: :1\ncluster: b", "s.yaml:3: cluster: given twice, first at s.yaml:1"),
        ("timings:\n\tlease: 1s", "s.yaml:2: not valid YAML"),
        ("timings:\n\tlease: 1s", "indent with spaces"),
        ("policy:\n- windows:\n  - cron: */5 * * * *", "quote a value"),
        ("policy:\n- match:\n    labels: !canary\n", "s.yaml:3: policy[0].match.labels: !canary is read as a YAML tag"),
        ("cluster: a\n---\ncluster: b", "s.yaml:3: a second YAML document"),
        ("cluster:\N{NO-BREAK SPACE}a\ncontext: b", "no-break spaces"),
        ("cluster: {{ name }}", "template"),
        ("a: &a [*a]", "no earlier anchor"),
        (b"context: caf\xe9\n", "save it as UTF-8"),
        ("apiVersion: v1\nkind: ConfigMap", "this is a ConfigMap"),
        pytest.param("#" * 2**20 + "\n", "limit of 1 MiB", id="large"),
        pytest.param("- " * 100_000, "limit of 20 levels", id="deep"),
        pytest.param(ALIAS_BOMB, "limit of 100,000 values", id="aliases"),
    ],
)
def test_a_refusal_names_the_cause(content, cause):
    assert cause in refusal(content)
