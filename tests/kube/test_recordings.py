import json
import random
from datetime import datetime

import pytest

from streamer.kube.dumps import InputError
from streamer.kube.recordings import read_recording
from streamer.kube.slimming import Slimmer
from tests.support.api_objects import CREATED, as_list, node, pod

START = datetime.fromisoformat(CREATED).timestamp()


def event(change, manifest, version=None, indent=4):
    if version:
        manifest["metadata"]["resourceVersion"] = str(version)
    return json.dumps({"type": change, "object": manifest}, indent=indent) + "\n"


def told(changes):
    return [f"{change.event.type} {change.event.name}" for change in changes]


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def read(tmp_path, warnings):
    def read(encoding="utf-8", **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding)
        return read_recording([str(tmp_path / name) for name in files], Slimmer(), warnings.append)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_files_merge_by_version_whatever_their_order(read, encoding):
    nodes = event("ADDED", node("n1"), 50) + event("MODIFIED", node("n1"), 99) + event("ADDED", node("n2"), 101)
    pods = (
        event("ADDED", pod(), 60, None) + event("DELETED", pod(), 100, None) + event("ADDED", pod("web-1"), None, None)
    )
    recording = read(encoding, nodes=nodes, pods=pods, budgets="")
    assert told(recording.listing) == ["ADDED n1", "ADDED web-0"]
    assert told(recording.changes) == ["MODIFIED n1", "DELETED web-0", "ADDED web-1", "ADDED n2"]
    assert read(encoding, pods=pods, nodes=nodes) == recording


def test_a_dump_serves_as_the_listing(read):
    assert told(read(dump=json.dumps(as_list([node("n1"), pod()]))).listing) == ["ADDED n1", "ADDED web-0"]


def test_events_may_be_in_an_array(read):
    recording = read(slurped=f"[{event('ADDED', node('n1'))}, {event('DELETED', node('n1'))}]")
    assert (told(recording.listing), told(recording.changes)) == (["ADDED n1"], ["DELETED n1"])


def test_bookmarks_errors_and_other_kinds_are_no_changes(read, warnings):
    text = (
        event("ADDED", {"kind": "Lease", "metadata": {"name": "l"}})
        + event("BOOKMARK", {"kind": "Node", "metadata": {}}, 5)
        + event("ADDED", node("n1"))
        + event("ERROR", {"kind": "Status", "code": 410, "message": "too old resource version"})
    )
    recording = read(nodes=text)
    assert (told(recording.listing), told(recording.changes)) == ([], ["ADDED n1"])
    assert ["too old resource version" in warning for warning in warnings] == [True]


def test_a_recording_may_end_anywhere_in_its_last_event(read, warnings):
    first, last = event("ADDED", node("n1")), event("MODIFIED", node("n1", unschedulable=True, podCIDRs=None, x=-1.5))
    for end in range(1, len(last) - 1):
        recording = read(nodes=first + last[:end])
        assert (told(recording.listing), recording.changes) == (["ADDED n1"], [])
        assert "cut short" in warnings.pop()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (json.dumps(node("n1")), "--output-watch-events"),
        (event("ADDED", node("n1"))[:40], "cut short"),
        (event("ADDED", node("n1"))[:41] + event("ADDED", node("n2")), "not valid JSON"),
        (event("CHANGED", node("n1")), "not a type of watch event"),
        (event("ADDED", {"metadata": {"name": "n1"}}), "no `kind`"),
    ],
)
def test_what_is_no_recording(read, text, fault):
    with pytest.raises(InputError, match=f"nodes, line .*{fault}"):
        read(nodes=text)


@pytest.mark.parametrize(
    ("manifest", "seconds"),
    [
        (pod(), 0),
        (pod(metadata={"managedFields": [{"time": "2026-01-05T08:00:07Z"}]}), 7),
        (pod(status={"conditions": [{"lastProbeTime": None, "lastTransitionTime": "2026-01-05T08:00:09Z"}]}), 9),
        (pod(metadata={"deletionTimestamp": "2026-01-05T08:01:00Z", "deletionGracePeriodSeconds": 40}), 20),
    ],
)
def test_the_clock_is_the_newest_timestamp(read, manifest, seconds):
    assert read(both=event("ADDED", node("n1")) + event("ADDED", manifest)).start == START + seconds


def test_damage_gives_a_recording_or_an_input_error(read):
    original = event("ADDED", node("a"), 1, None) + event("MODIFIED", pod("web"), 2, None) + event("DELETED", node("a"))
    debris = [*'\0{}[]":,-9\n\\', "null", "\\ud800", "", "1e999", '"items":[', '"object":', "0000", "ERROR"]
    chance, refused = random.Random(1), 0
    for _ in range(500):
        damaged = list(original)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(damaged))
            damaged[place : place + chance.choice([0, 1, 8])] = chance.choice(debris)
        try:
            read(events="".join(damaged))
        except InputError:
            refused += 1
    assert 0 < refused < 500
