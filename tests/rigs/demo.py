"""Plays a follower left behind by its anchor, live, on a real broker and control plane. `--record` keeps its events."""

import argparse
import os
from pathlib import Path

import msgspec

from streamer.cli.views.live import LivePrinter
from streamer.model.records import Eviction, Landing, Result, Violation
from tests.support.stack import tools, wait_until
from tests.support.stack.control_plane import ControlPlane
from tests.support.stack.kafka import Kafka
from tests.support.stack.processes import Process, scratch_folder
from tests.support.stack.runner import Runner
from tests.support.stories import drift
from tests.support.stories.fleet import Fleet
from tests.support.stories.stage import PATIENCE, SETTLE, Stage
from tests.support.stories.witnesses import PodWatch

RECORD_BY_FIELD = {"state": Violation, "expires": Eviction, "outcome": Result, "helped": Landing}


def say(text):
    print(f"\n== {text}", flush=True)


def show_pods(stage):
    for name, pod in sorted(stage.pods().items()):
        print(f"   {name:<24} on {pod['spec']['nodeName']}", flush=True)


def play():
    say("Starting Kafka and a Kubernetes control plane on loopback. The first run downloads them.")
    with (
        Kafka() as broker,
        ControlPlane() as cluster,
        Fleet(broker, {"demo": cluster}, scratch_folder("demo")) as fleet,
    ):
        say(f"Starting `streamer informer`, `streamer processor --settle {SETTLE}s` and `streamer evictor --execute`.")
        fleet.start()
        stage = fleet.stage("demo", "shop")
        home, away = drift.place_follower(stage, 2)
        stage.wait_ready("web", 2)
        say("Each web pod requires a cache pod on its own node.")
        show_pods(stage)

        say(f"The cache moves to {away}, and Kubernetes leaves web behind. This is what appears on Kafka:")
        printer = LivePrinter("table")

        def show(record):
            for field, kind in RECORD_BY_FIELD.items():
                if field in record:
                    printer.show(msgspec.convert(record, kind))

        fleet.journal.listener = show
        drift.move_anchor(stage, home, away)
        stage.wait_helped(2)
        stage.wait_resolved("PodAffinity")
        say(f"The API server counts {len(stage.evictions())} evictions, and web is beside its cache again.")
        show_pods(stage)
        say("Stopping everything.")


def record(folder):
    """With the default settings, so that a plain replay orders what this run did."""
    say("Recording. This takes the minute for which a violation must last.")
    scratch = scratch_folder("recording")
    with ControlPlane() as cluster, PodWatch(cluster) as watch, Runner(scratch) as streamer:
        stage = Stage("shop", cluster, watch)
        home, away = drift.place_follower(stage, 2)
        stage.wait_ready("web", 2)
        kubectl = [tools.program("kubectl"), f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={scratch}"]
        flags = ["--all-namespaces", "--watch", "--output-watch-events", "-o", "json"]
        recorders = [
            Process(kind, [*kubectl, "get", kind, *flags], scratch, {"PATH": os.defpath}) for kind in ("nodes", "pods")
        ]
        for recorder in recorders:
            recorder.wait_for_log("ADDED")
        run = streamer.start("run", "--execute", "--kubeconfig", cluster.kubeconfig)
        run.wait_for_log("deciding for a cluster", PATIENCE)

        drift.move_anchor(stage, home, away)
        run.wait_until(lambda: run.stdout.count("it helped") == 2, 2 * PATIENCE, "both replicas have moved")

        wait_until(lambda: recorders[1].stdout.count('"DELETED"') == 3)
        folder.mkdir(parents=True, exist_ok=True)
        for recorder in recorders:
            recorder.stop()
            (folder / f"{recorder.name}.json").write_text(recorder.stdout)
        print(run.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path, metavar="FOLDER", help="write kubectl's watch events there instead")
    if folder := parser.parse_args().record:
        record(folder)
    else:
        play()
