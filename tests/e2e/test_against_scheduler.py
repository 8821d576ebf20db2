"""The short run. `make differential` is the long one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rigs.differential.comparison import disagreements, record
from tests.rigs.differential.scheduler import real_scheduler
from tests.support.random_clusters import FEATURES, random_cluster

pytestmark = pytest.mark.stack

# A resize that releases count differently; nominated pods under an empty spread selector, and with anti-affinity.
RARE_SEEDS = (44, 348, 421)


@pytest.fixture(scope="module")
def scheduler():
    with real_scheduler() as scheduler:
        yield scheduler


def seeds_that_cover_every_feature():
    features = {seed: set().union(*random_cluster(seed).features.values()) for seed in range(200)}
    missing = set(FEATURES)
    while missing:
        best = max(features, key=lambda seed: len(features[seed] & missing))
        assert features[best] & missing, f"no cluster has {missing}"
        missing -= features[best]
        yield best


def test_explain_names_the_same_feasible_nodes_as_the_scheduler(scheduler):
    seeds = [*seeds_that_cover_every_feature(), *RARE_SEEDS]

    with ThreadPoolExecutor(1) as comparer:
        found = comparer.map(disagreements, (record(scheduler, seed) for seed in seeds))

    assert {seed: pods for seed, pods in zip(seeds, found, strict=True) if pods} == {}


def test_a_different_verdict_is_noticed(scheduler):
    recording = record(scheduler, seed=0)
    pod = next(pod for pod, nodes in recording["feasible"].items() if nodes)
    recording["feasible"][pod].pop()

    assert list(disagreements(recording)) == [pod]
