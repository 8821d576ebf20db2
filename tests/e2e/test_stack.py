"""The parts of the stack on which other tests' conclusions rest."""

import math
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.stack import manifests, tools, wait_until


def test_records_are_read_back_as_written(broker):
    broker.create_topic("notes", {"cleanup.policy": "compact"})
    broker.produce("notes", "kept", {"n": 1}, {"ce_type": "note"})
    broker.produce("notes", "dropped", {"n": 2})
    broker.produce("notes", "dropped", None)

    assert broker.wait_for("notes", lambda record: record.value is None).offset == 2
    assert [(r.key, r.json, r.headers) for r in broker.latest("notes").values()] == [
        ("kept", {"n": 1}, {"ce_type": "note"})
    ]
    broker.reset()
    assert broker.read("notes") == []


def test_only_real_evictions_are_listed_and_the_pod_is_replaced(cluster):
    def evict(name, **options):
        body = manifests.manifest("policy/v1", "Eviction", name, "shop", deleteOptions=options)
        cluster.request("POST", cluster.path("Pod", name, "shop") + "/eviction", body)

    cluster.create_all(
        manifests.node("a"), manifests.namespace("shop"), manifests.deployment("web", 2, namespace="shop")
    )
    spared, evicted = cluster.wait_ready("web", 2, "shop")
    cluster.kubelet.stop_delay = math.inf

    evict(spared, dryRun=["All"])
    evict(evicted)

    assert wait_until(cluster.evictions) == [f"shop/{evicted}"]
    assert "deletionTimestamp" in cluster.get("Pod", evicted, "shop")["metadata"]
    cluster.kubelet.stop_delay = 0
    assert cluster.wait_ready("web", 2, "shop").keys() & {spared, evicted} == {spared}
    cluster.reset()
    assert cluster.dump("Node", "Pod", "ReplicaSet")["items"] == cluster.evictions() == []
    assert cluster.get("Namespace", "shop") is None


def test_an_interrupted_fetch_is_made_again(tmp_path, monkeypatch):
    def interrupted(folder):
        (folder / "half").touch()
        raise ConnectionError

    monkeypatch.setenv("TEST_STACK_CACHE", str(tmp_path))
    with pytest.raises(ConnectionError):
        tools.fetched("tool", interrupted)

    folder = tools.fetched("tool", lambda folder: (folder / "whole").touch())

    assert [file.name for file in folder.glob("[!.]*")] == ["whole"]
    assert tools.fetched("tool", interrupted) == folder


def test_children_and_their_data_go_when_the_test_process_is_killed():
    script = """if True:
        import os
        from tests.support.stack.processes import Process, scratch_folder
        folder = scratch_folder("orphan")
        print(Process("sleep", ["sleep", "600"], folder).pid, folder, flush=True)
        os.kill(os.getpid(), 9)
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    pid, folder = done.stdout.split()

    def ended():
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
        return not state or state.startswith("Z")

    wait_until(ended, what="the child to end")
    wait_until(lambda: not Path(folder).exists(), what="the folder to go")
