"""The three roles at work on one site, under topics and a group of their own, and the checks that follow a fault."""

import contextlib
import json
import os
import random
import threading
import time
from datetime import datetime
from pathlib import Path

import urllib3

from tests.faults import workloads
from tests.faults.site import Site
from tests.faults.tail import Tail
from tests.stack import free_port, wait_until
from tests.stack.api import ApiError, Unreachable
from tests.stack.processes import LOOPBACK

ROLES = ("informer", "processor", "evictor")
PATIENCE = 240  # For anything that should happen. Only a failure waits it out.
TIMINGS = {
    "heartbeat": 2,
    "staleAfter": 10,
    "commandLifetime": 16,
    "replacementDeadline": 120,
    "backoff": 1,
    "lease": 10,
}
LIMITS = {"window": 6, "perNode": 1, "perNamespace": 2, "perCluster": 3, "perWorkloadDaily": 1000}
CHURN_PAUSE = (0.5, 2.5)

broker_in_use = threading.RLock()  # One rig may restart the broker that others are asking.


def new_site(cluster, limits=LIMITS):
    return Site(cluster, limits, TIMINGS["commandLifetime"])


class Rig:
    def __init__(self, name, broker, site, runner, spare=None, ceilings_window="1s"):
        """The evictor's ceilings are brief, so that they can't cover for the processor's caps."""
        self.name, self.broker, self.site, self.runner, self.spare = name, broker, site, runner, spare
        self.chance = random.Random(0)
        self.roles = {}
        self._addresses = {}
        limits = site.terms.limits
        topics = {f"{kind}Prefix": f"{name}.{kind}." for kind in ("events", "evictions", "results")}
        topics |= {kind: f"{name}.{kind}" for kind in ("violations", "clusters")}
        settings = {
            "cluster": name,
            "brokers": broker.brokers,
            "kafka": {"group": name, "topics": topics},
            "timings": {timing: f"{seconds}s" for timing, seconds in TIMINGS.items()},
            "evictor": {"ceilings": {"window": ceilings_window}},
            "policy": [{"settle": "500ms", "limits": limits | {"window": f"{limits['window']}s"}}],
        }
        self.config = runner.folder / f"{name}.json"
        self.config.write_text(json.dumps(settings))

    @property
    def cluster(self):
        return self.site.cluster

    def start_all(self):
        for role in ROLES:
            self.roles[role] = self.start(role)
        topics = [self.topic(kind) for kind in ("clusters", "evictions", "results")]
        self.wait(lambda: set(topics) <= set(self.broker.topics()), "the topics")
        self._tail = Tail(self.broker, topics)
        self.await_fresh()

    def start(self, role, *, site=None, skew=0):
        address = f"{LOOPBACK}:{free_port()}"
        path = os.pathsep.join([str(Path(__file__).parent / "skew"), *filter(None, [os.environ.get("PYTHONPATH")])])
        flags = ["--config", self.config, "--kubeconfig", (site or self.site).proxy.kubeconfig, "--listen", address]
        flags += ["--execute"] * (role == "evictor")
        process = self.runner.start(role, *flags, env={"PYTHONPATH": path, "TEST_CLOCK_SKEW": skew} if skew else None)
        self._addresses[process] = address
        return process

    def command(self, *arguments, exits=(0,)) -> str:
        flags = ["--config", self.config, "--kubeconfig", self.cluster.kubeconfig]
        done = self.runner.run(*arguments, *flags, timeout=2 * PATIENCE)
        assert done.returncode in exits, f"streamer {arguments[0]} exited with {done.returncode}: {done.stderr}"
        return done.stdout

    def page(self, process, path) -> str | None:
        """A role's health or metrics page, if it answers 200. It is asked for in loops, hence the pause."""
        time.sleep(0.2)
        with contextlib.suppress(Unreachable):
            answer = urllib3.request("GET", f"http://{self._addresses[process]}{path}", retries=False, timeout=10)
            return answer.data.decode() if answer.status == 200 else None
        return None

    def topic(self, kind):
        return f"{self.name}.{kind}" + ("" if kind in ("violations", "clusters") else f".{self.name}")

    def read(self, kind):
        with broker_in_use:
            return self.broker.read(self.topic(kind))

    def seen(self, kind):
        """Of the clusters, evictions or results topic."""
        return self._tail.records(self.topic(kind))

    def violations(self) -> list[dict]:
        with broker_in_use:
            return [record.json for record in self.broker.latest(self.topic("violations")).values()]

    def status(self) -> dict:
        return dict(self.seen("clusters")).get(f"status/{self.name}", {})

    def wait(self, condition, what, every=0.25):
        return wait_until(lambda: condition() or time.sleep(every), PATIENCE, what)

    def await_fresh(self):
        since = time.time()

        def fresh():
            status = self.status()
            heard = status.get("heartbeat") and datetime.fromisoformat(status["heartbeat"]).timestamp()
            return heard and since < heard < time.time() and not status["stale"]

        self.wait(fresh, "a status that rests on a new heartbeat")

    def linger(self, least, most):
        time.sleep(self.chance.uniform(least, most))

    def break_rules(self, count=1):
        """Make sure that so many workloads need a move."""
        for workload in self.chance.sample(workloads.MOVABLE, count):
            self.break_rule(workload)

    def break_rule(self, workload):
        def broken():
            workloads.drift(self.cluster, workload, self.chance)
            return workloads.violators(self.cluster, workload)

        wait_until(broken, PATIENCE, f"drift to break the rule of {workload.name}")

    @contextlib.contextmanager
    def churn(self):
        stop, chance = threading.Event(), random.Random(self.chance.random())

        def disturb():
            while not stop.wait(chance.uniform(*CHURN_PAUSE)):
                with contextlib.suppress(ApiError, Unreachable):  # The API server may be restarting.
                    workloads.disturb(self.cluster, chance)

        thread = threading.Thread(target=disturb, name="churn")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def check(self):
        """Wait for the cluster to come to rest, then raise AssertionError unless every promise was kept."""
        deadline = time.monotonic() + PATIENCE
        while problem := self._unfinished(deadline):
            assert time.monotonic() < deadline, problem
            time.sleep(0.25)
        breaches = self.site.judge().breaches
        assert not breaches, "; ".join(breaches)

    def _unfinished(self, deadline) -> str | None:
        for role, process in self.roles.items():
            assert process.running, f"crash: the {role} exited with {process.returncode}: {process.tail(5)}"
        seen = len(self.site.changes)
        if unrest := self.site.unrest():
            return f"unrest: {unrest}"
        audit = json.loads(self.command("check", "--output", "json", exits=(0, 1)))
        wanted = summary(audit["violations"])
        while len(self.site.changes) == seen:
            if not (problem := self._difference(wanted)) or time.monotonic() > deadline:
                return problem
            time.sleep(1)
        return "unrest: the cluster keeps changing"

    def _difference(self, wanted) -> str | None:
        published = self.violations()
        if (found := summary(published)) != wanted:
            return f"violations: the topic has {sorted(found - wanted)} where check has {sorted(wanted - found)}"
        if any(violation["blocked"] == "Stale" for violation in published):
            return "violations: they are still Stale"
        commands = {command["id"] for _, command in self.seen("evictions")}
        unanswered = commands - {key for key, record in self.seen("results") if "outcome" in record}
        return f"results: none for {sorted(unanswered)}" if unanswered else None


def summary(violations):
    return {(one["id"], one["rule"], one["workload"], *sorted(one["pods"])) for one in violations}
