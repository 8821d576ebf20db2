"""The three roles at work on one site, under topics and a group of their own, and the checks that follow a fault."""

import contextlib
import json
import os
import random
import threading
import time
from pathlib import Path

from tests.rigs.faults import workloads
from tests.rigs.faults.roles import PATIENCE, ROLES, Roles, broker_in_use
from tests.rigs.faults.site import Site
from tests.support.stack import wait_until
from tests.support.stack.api import ApiError, Unreachable

__all__ = ["LIMITS", "PATIENCE", "ROLES", "TIMINGS", "Rig", "broker_in_use", "new_site", "summary"]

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


def new_site(cluster, limits=LIMITS):
    return Site(cluster, limits, TIMINGS["commandLifetime"])


class Rig(Roles):
    def __init__(self, name, broker, site, runner, spare=None, ceilings_window="1s"):
        """The evictor's ceilings are brief, so that they can't cover for the processor's caps."""
        self.site, self.spare = site, spare
        self.chance = random.Random(0)
        limits = site.terms.limits
        settings = {
            "timings": {timing: f"{seconds}s" for timing, seconds in TIMINGS.items()},
            "evictor": {"ceilings": {"window": ceilings_window}},
            "policy": [{"settle": "500ms", "limits": limits | {"window": f"{limits['window']}s"}}],
        }
        super().__init__(name, broker, runner, settings)

    @property
    def cluster(self):
        return self.site.cluster

    def start(self, role, *, site=None, skew=0):
        path = os.pathsep.join([str(Path(__file__).parent / "skew"), *filter(None, [os.environ.get("PYTHONPATH")])])
        env = {"PYTHONPATH": path, "TEST_CLOCK_SKEW": skew} if skew else None
        return self.start_with(role, (site or self.site).proxy.kubeconfig, env)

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
        self.check_running()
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
        unanswered = self.unanswered()
        return f"results: none for {sorted(unanswered)}" if unanswered else None


def summary(violations):
    return {(one["id"], one["rule"], one["workload"], *sorted(one["pods"])) for one in violations}
