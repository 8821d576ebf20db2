"""The long run: python -m tests.faults --faults 200 --seed 1"""

import argparse
import contextlib
import itertools
import json
import random
import sys
import tempfile
import time
import traceback
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.faults.catalogue import FAULTS, Spare, inflict
from tests.faults.rig import Rig, broker_in_use, new_site
from tests.stack.control_plane import ControlPlane
from tests.stack.kafka import Kafka
from tests.stack.runner import Runner


class Outcome(NamedTuple):
    fault: str
    seconds: float
    evictions: int
    failure: str | None


def schedule(count, seed, only):
    """Shuffled decks, of which the first begins with one fault of each sort."""
    chance, names = random.Random(seed), [name for name in FAULTS if only in name]
    drawn = chance.sample(names, len(names))
    while len(drawn) < count:
        deck = [name for name in names for _ in range(FAULTS[name][1])]
        drawn += chance.sample(deck, len(deck))
    return deque((number, name, chance.random()) for number, name in enumerate(drawn[:count], 1))


class Run:
    def __init__(self, faults, broker, spare, folder):
        self._faults, self._broker, self._spare, self._folder = faults, broker, spare, folder
        self.outcomes, self.totals = [], Counter()

    def work(self, cluster, name):
        """Take faults until none is left. After a failure, start again from an empty cluster and new topics."""
        for life in itertools.count(1):
            folder = self._folder / f"{name}-{life}"
            folder.mkdir()
            with Runner(folder) as runner:
                rig = Rig(folder.name, self._broker, new_site(cluster), runner, spare=self._spare)
                with broker_in_use:  # And one at a time, as starting is the heaviest work.
                    rig.start_all()
                with contextlib.suppress(IndexError):
                    while self._survives(rig, *self._faults.popleft()):
                        pass
            self.retire(rig.site)
            if not self._faults:
                return
            cluster = rig.cluster
            cluster.reset()

    def retire(self, site):
        judgement = site.judge()
        self.totals.update(overtaken=judgement.overtaken, caps_reached=judgement.caps_reached)
        site.close()

    def _survives(self, rig, number, fault, seed) -> bool:
        rig.chance.seed(seed)
        began, failure, sites = time.time(), None, {rig.site}
        try:
            inflict(rig, fault)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            (rig.runner.folder / "failure.txt").write_text(f"{fault} from {began}\n{traceback.format_exc()}")
            self._keep_evidence(rig)
        requests = [request for site in sites | {rig.site} for request in site.cluster.eviction_requests()]
        evictions = sum(request.carried_out and request.time.timestamp() > began for request in requests)
        self.outcomes.append(outcome := Outcome(fault, time.time() - began, evictions, failure))
        verdict = f"FAILED: {failure}" if failure else "ok"
        print(f"{number} {rig.name} {fault}: {outcome.seconds:.0f} s, {evictions} evictions, {verdict}", flush=True)
        return failure is None

    def _keep_evidence(self, rig):
        folder = rig.runner.folder
        (folder / "changes.json").write_text(json.dumps(rig.site.changes))
        with contextlib.suppress(Exception):  # The broker may be what failed.
            for kind in ("events", "violations", "evictions", "results", "clusters"):
                lines = [
                    f"{record.offset} {record.key} {(record.value or b'').decode()}\n" for record in rig.read(kind)
                ]
                (folder / f"{kind}.txt").write_text("".join(lines))

    def report(self):
        print("\n| Fault | Runs | Evictions | Failed | Mean seconds |\n|---|---|---|---|---|")
        rows = {name: [one for one in self.outcomes if one.fault == name] for name in FAULTS} | {"All": self.outcomes}
        for name, runs in rows.items():
            if runs:
                evictions, failed = sum(one.evictions for one in runs), sum(bool(one.failure) for one in runs)
                mean = sum(one.seconds for one in runs) / len(runs)
                print(f"| {name} | {len(runs)} | {evictions} | {failed} | {mean:.0f} |")
        print(f"\nA cap was reached {self.totals['caps_reached']} times.")
        print(f"Churn cured the pod of {self.totals['overtaken']} evictions within their command's lifetime.")
        print(f"The roles' logs are in {self._folder}")


def main():
    parser = argparse.ArgumentParser(description="Seeded faults on real Kafka and real control planes.")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--clusters", type=int, default=3, help="how many take faults side by side")
    parser.add_argument("--only", default="", help="only faults with this in their name")
    options = parser.parse_args()
    if not any(options.only in name for name in FAULTS):
        parser.error(f"no fault has {options.only!r} in its name: {', '.join(FAULTS)}")
    faults = schedule(options.faults, options.seed, options.only)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(options.clusters + 2) as pool:
        servers = [Kafka(), *(ControlPlane() for _ in range(options.clusters + 1))]
        broker, other, *clusters = pool.map(stack.enter_context, servers)
        spare = Spare(new_site(other))
        run = Run(faults, broker, spare, Path(tempfile.mkdtemp(prefix="streamer-faults-")))
        try:
            list(pool.map(run.work, clusters, (f"c{number}" for number in itertools.count(1))))
        except KeyboardInterrupt:
            faults.clear()
            pool.shutdown()
        run.retire(spare.site)
        run.report()
    return any(outcome.failure for outcome in run.outcomes)


if __name__ == "__main__":
    sys.exit(main())
