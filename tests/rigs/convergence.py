"""The loop closes on seeded random clusters: `python -m tests.rigs.convergence --seeds 24`."""

import argparse
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.stack import manifests
from tests.support.stack.control_plane import ControlPlane
from tests.support.stack.kafka import Kafka
from tests.support.stack.manifests import HOST, ZONE
from tests.support.stack.processes import scratch_folder
from tests.support.stack.runner import Runner
from tests.support.stories.fleet import BRIEF_CAPS, Fleet

AT_ONCE = 4  # Of four workloads each, which stays under the breaker's twenty.


def random_cluster(stage, seed=1):
    """Workloads settle, then nodes join and labels change."""
    chance = random.Random(seed)

    def join(name, zones):
        labels = {"rack": f"r{name}", "disk": "ssd"}
        return stage.add_node(name, labels, zone=chance.choice(zones), cpu=chance.choice([2, 4, 8]))

    nodes = [join(number, "ab") for number in range(4)]
    with stage.staging():
        # Together the workloads fit on any one node.
        stage.deploy("anchor", 2)
        for app in ("red", "green", "blue"):
            # Red is always spread by zone, so the new zone is sure to break something.
            replicas, rules = chance.choice(_rules(app, chance)[: 1 if app == "red" else None])
            stage.deploy(app, replicas, build=chance.choice([manifests.deployment, manifests.stateful_set]), **rules)
            if chance.random() < 0.3:
                stage.cluster.create(manifests.disruption_budget(app, namespace=stage.namespace, maxUnavailable=1))
        pods = len(stage.pods())

        for node in chance.sample(nodes, 3):
            stage.cluster.label_node(node, {"rack": "merged", "disk": chance.choice(["ssd", "hdd"])})
        for number in range(4, chance.randint(6, 8)):
            join(number, "c" if number == 4 else "abc")

    stage.wait(stage.evictions, "a first move")
    stage.wait_at_rest()  # Which never comes if a replacement is left Pending.
    evictions = len(stage.evictions())
    assert len(stage.pods()) == pods
    stage.wait_helped(evictions)
    assert _check(stage)["evictions"] == [], "a useful move is left unmade"
    return evictions


def _rules(app, chance):
    many = chance.randint(3, 6)
    by_zone, by_host = manifests.spread(app, ZONE), manifests.spread(app, HOST)
    return [
        (many, {"topologySpreadConstraints": [by_zone]}),
        (many, {"topologySpreadConstraints": [by_host]}),
        (2, {"topologySpreadConstraints": [by_zone, by_host]}),
        (chance.randint(3, 4), {"affinity": manifests.apart(app, "rack")}),
        (2, {"affinity": manifests.near("anchor", "rack")}),
        (3, {"affinity": manifests.near("anchor", ZONE), "only_on": {"disk": "ssd"}}),
        (many, {"only_on": {"disk": "ssd"}}),
    ]


def _check(stage):
    flags = ["--kubeconfig", stage.cluster.kubeconfig, "--namespace", stage.namespace, "--output", "json"]
    return json.loads(Runner(stage.cluster.folder).run("check", *flags).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=24, help="how many clusters")
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    arguments = parser.parse_args()
    seeds, failed, evictions = range(arguments.first, arguments.first + arguments.seeds), [], 0
    with Kafka() as broker, ControlPlane() as cluster:
        for start in range(0, len(seeds), AT_ONCE):
            broker.reset()
            cluster.reset()
            with Fleet(broker, {"random": cluster}, scratch_folder("fleet"), [BRIEF_CAPS]) as fleet:
                fleet.start()
                with ThreadPoolExecutor(AT_ONCE) as threads:
                    outcomes = {
                        seed: threads.submit(random_cluster, fleet.stage("random", f"seed-{seed}"), seed)
                        for seed in seeds[start : start + AT_ONCE]
                    }
                for seed, outcome in outcomes.items():
                    if error := outcome.exception():
                        failed.append(seed)
                        print(f"seed {seed} failed: {error!r}", fleet.stage("random", f"seed-{seed}").account())
                    else:
                        evictions += outcome.result()
                        print(f"seed {seed} came to rest after {outcome.result()} evictions", flush=True)
    print(f"{len(seeds) - len(failed)} of {len(seeds)} clusters came to rest, after {evictions} evictions that helped.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
