import gzip
import json
import random

import pytest

from streamer.kube.dumps import InputError, read_dump
from streamer.kube.dumps.files import MAX_FILE_BYTES
from streamer.kube.slimming import Slimmer
from tests.support.api_objects import api_object, as_list, crowded_cluster, node, pod
from tests.support.dump_forms import ENCODINGS, TEXT_FORMS, kubectl_yaml, pretty

NODE_YAML = "kind: Node\nmetadata:\n  name: n1\n"


@pytest.fixture
def read(tmp_path):
    def read(*contents):
        paths = [tmp_path / f"dump{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dump(map(str, paths), Slimmer(), pytest.fail)

    return read


def in_order(objects):
    return sorted(objects, key=lambda each: (type(each).__name__, each.name))


def slimmed(items):
    return in_order(Slimmer().slim(item["kind"], json.dumps(item).encode()) for item in items)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_every_form_gives_the_same_objects(read, form, encoding):
    items = crowded_cluster()
    assert in_order(read(ENCODINGS[encoding](TEXT_FORMS[form](items))).objects) == slimmed(items)


def test_unquoted_yaml_keeps_its_written_text(read):
    written = {"a": "1.10", "b": "007", "c": "no", "d": "True", "e": "2026-01-05", "f": "1e3", "g": "22:00", "1": ""}
    text = NODE_YAML + "  labels:\n" + "".join(f"    {key}: {value}\n" for key, value in written.items())
    (only,) = read(text + "  creationTimestamp: 2026-01-05 08:00:00+00:00\nspec: {unschedulable: true}\n").objects
    assert (only.labels, only.cordoned) == (written, True)


def test_yaml_merge_keys(read):
    text = "base: &base {a: x, b: x}\n" + NODE_YAML + "  labels: {b: y, <<: *base}\n"
    assert read(text).objects[0].labels == {"a": "x", "b": "y"}


def test_a_folder_is_read_whole_and_other_files_are_named(tmp_path):
    items, warnings = crowded_cluster(), []
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "loop").symlink_to(tmp_path)
    (tmp_path / "shop" / "pods.txt").write_text(kubectl_yaml(items[4:]))
    (tmp_path / "nodes.json.gz").write_bytes(gzip.compress(pretty(items[:4]).encode()))
    (tmp_path / "README.md").write_text("# Dumps\nFrom Monday.\n")
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    assert in_order(read_dump([str(tmp_path)], Slimmer(), warnings.append).objects) == slimmed(items)
    assert warnings == [f"skipped {tmp_path}/README.md: not Kubernetes JSON or YAML"]


def test_the_newest_version_of_an_object_stands_in_any_order(read):
    versions = [
        pretty([node("n1", {"v": label}, {"resourceVersion": version})])
        for label, version in (("a", "9"), ("b", "9"), ("c", "10"))
    ]
    for files in (versions, versions[::-1]):
        assert [each.labels["v"] for each in read(*files).objects] == ["c"]
    assert len(read(versions[0], versions[0]).objects) == 1
    with pytest.raises(InputError, match=r"dump1: Node n1 is in .*dump0 too, with other content"):
        read(*versions[:2])


def test_two_clusters_are_not_mixed(read):
    with pytest.raises(InputError, match="another cluster"):
        read(*(pretty([api_object("Namespace", "kube-system", {"uid": uid})]) for uid in "ab"))


def test_a_paged_list_needs_its_last_page(read):
    first = json.dumps(
        {"kind": "NodeList", "metadata": {"resourceVersion": "5", "continue": "t"}, "items": [node("n1")]}
    )
    last = json.dumps({"kind": "NodeList", "metadata": {"resourceVersion": "5"}, "items": [node("n2")]})
    assert len(read(first, last).objects) == len(read(last, first).objects) == 2
    with pytest.raises(InputError, match="last page is not in the input"):
        read(first)


def test_lacking_kinds_are_those_that_could_matter(read):
    volumes = ["PersistentVolumeClaim", "PersistentVolume"]
    no_budgets = json.dumps({"kind": "PodDisruptionBudgetList", "items": []})
    assert read(pretty(crowded_cluster())).lacking() == ["PodDisruptionBudget", *volumes, "Deployment", "ReplicaSet"]
    assert read(pretty(crowded_cluster()), no_budgets).lacking() == [*volumes, "Deployment", "ReplicaSet"]
    assert "CSINode" in read(pretty([pod(volumes=[{"persistentVolumeClaim": {"claimName": "c"}}])])).lacking()


def alias_bomb():
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30)) + NODE_YAML


def alias_tower():
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} {'[' * 100}*a{n - 1}{']' * 100}\n" for n in range(1, 30)) + NODE_YAML


BAD_FILES = {
    "empty": ("\n", "it is empty"),
    "cut json": ('{\n"items": [\n{"kind"', "line 3: cut short"),
    "cut json lines": (json.dumps(node("n1")) + '\n{"kind": "No', "line 2: cut short"),
    "broken json": ('{"kind": "List",\n "items": [,]}', "line 2, column 12: not valid JSON"),
    "error after json": (json.dumps(node("n1")) + "\nError from server", "line 2, column 1: not valid JSON"),
    "cut yaml": ("apiVersion: v1\nitems:\n- kind: Node\n  metadata: {name: n1}\n", "line 1: .* cut short"),
    "broken yaml": ("kind: Node\n\tmetadata: x", "line 2, column 1: not valid YAML"),
    "appended yaml": (NODE_YAML * 2, "line 4: the key 'kind' appears twice; put a line of `---`"),
    "table": ("NAME   READY\nweb-0  1/1\n", "line 1: not a Kubernetes object"),
    "binary": (b"\x89PNG\r\n\x1a\n\0", "line 1: not YAML or JSON text"),
    "other json": ('{"name": "package"}', "line 1: no `kind`"),
    "miscased kind": (NODE_YAML.lower(), "the kind node is spelt Node"),
    "mistyped kind": (NODE_YAML.replace("Node", "Node."), "'Node.' is no kind"),
    "api error": ('{"kind": "Status", "apiVersion": "v1", "code": 403}', "error from the API server"),
    "recording": (json.dumps({"type": "ADDED", "object": node("n1")}), "streamer run --replay"),
    "bad json item": (
        json.dumps(as_list([{"kind": "Other"}, {"kind": "Pod"}]), indent=1),
        r"line 7, items\[1\]: not a valid Pod",
    ),
    "bad yaml item": (
        "items:\n- kind: Other\n- kind: Node\n  metadata: []\nkind: List",
        r"line 3, items\[1\]: not a valid Node",
    ),
    "cut gzip": (gzip.compress(NODE_YAML.encode())[:-9], "gzip data is cut short"),
    "cut utf-16": (NODE_YAML.encode("utf-16")[:-1], r"byte \d+: not valid utf-16"),
    "deep json": ('{"a":' * 100_000, "nested deeper than the limit"),
    "deep yaml": ("- " * 100_000, "nested deeper than the limit"),
    "alias bomb": (alias_bomb(), "aliases expand it past the limit"),
    "alias tower": (alias_tower(), "deeper than the limit"),
    "alias loop": ("a: &a [*a]", "no finished anchor"),
    "gzip bomb": (gzip.compress(bytes(4 << 20)) * 500, "unpacks to over 500 times"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(read, case):
    content, fault = BAD_FILES[case]
    with pytest.raises(InputError, match=f"dump1.*{fault}"):
        read(pretty(crowded_cluster()[:1]), content)


def test_a_missing_or_oversized_file(tmp_path):
    with pytest.raises(InputError, match="huge: No such file"):
        read_dump([str(tmp_path / "huge")], Slimmer(), pytest.fail)
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="huge: larger than the limit of 8 GiB"):
        read_dump([str(tmp_path / "huge")], Slimmer(), pytest.fail)


@pytest.mark.parametrize("form", [pretty, kubectl_yaml])
def test_a_cut_dump_never_gives_part_of_a_cluster(read, form):
    text = form(crowded_cluster())
    for end in range(0, text.rindex("List") + len("List"), 13):
        with pytest.raises(InputError):
            read(text[:end])


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_damage_gives_an_answer_or_an_input_error(read, form):
    chance, original = random.Random(form), TEXT_FORMS[form](crowded_cluster()).encode()
    debris = [*(bytes([byte]) for byte in b"\0\xff{}[]\"':,-&*!?%\n\\9"), b"null", b"\\ud800", b"<<: ", b"", b"1e999"]
    refused = 0
    for _ in range(100):
        damaged = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(damaged))
            damaged[place : place + chance.choice([0, 1, 8])] = chance.choice(debris)
        try:
            read(bytes(damaged))
        except InputError:
            refused += 1
    assert 0 < refused < 100
