"""When a pod is moved by starting its replacement first."""

import pytest

from streamer.model.labels import ZONE
from streamer.model.objects import Deployment
from tests.support.building import blocked, budget, check, moves, node, replicas, term
from tests.support.outcomes import DRAINING, detail, slim
from tests.support.scenarios import RED, TAINTED_AND_FREE


def follower(*more, room=8):
    return [
        node("n1"),
        node("n2", cpu=room),
        *replicas("db", "n2"),
        *replicas("web", "n1", affinity=(term("db"),)),
        *more,
    ]


@pytest.mark.parametrize(
    ("deployment", "why"),
    [
        (slim("Deployment", "web", spec={"strategy": {"type": "Recreate"}}), "the strategy Recreate"),
        (slim("Deployment", "web", spec={"strategy": {"rollingUpdate": {"maxSurge": 0}}}), "maxSurge 0"),
        (slim("Deployment", "web", spec={"strategy": {"rollingUpdate": {"maxSurge": "0%"}}}), "maxSurge 0"),
        (Deployment(namespace="shop", name="web"), "upgrade the informer"),
    ],
)
def test_a_deployment_that_allows_no_extra_pod_is_not_surged(deployment, why):
    objects = [*TAINTED_AND_FREE, deployment, *replicas("web", "n1")]
    assert why in detail(check(objects, surge=True, **DRAINING))
    assert "--surge" not in detail(check(objects, **DRAINING))
    [plain] = check(objects, surge=True, lift=("LastReplica",), **DRAINING).evictions
    assert plain.method == "evict"


@pytest.mark.parametrize("strategy", [{}, {"rollingUpdate": {"maxSurge": "1%"}}, {"rollingUpdate": {"maxSurge": 1}}])
def test_a_rolling_update_is_surged(strategy):
    objects = [*TAINTED_AND_FREE, slim("Deployment", "web", spec={"strategy": strategy}), *replicas("web", "n1")]
    assert [eviction.method for eviction in check(objects, surge=True, **DRAINING).evictions] == ["surge"]


@pytest.mark.parametrize("budgets", [(), (budget("web", 0, healthy=1, desired=1),)])
def test_a_last_replica_is_moved_by_surge_and_is_told_so(budgets):
    [eviction] = check(follower(*budgets), surge=True).evictions
    assert (eviction.method, eviction.target) == ("surge", "n2")
    [violation] = check(follower(*budgets)).violations
    assert (violation.blocked, "--surge" in violation.blocked_detail) == ("Protected", True)


@pytest.mark.parametrize("objects", [follower(room=1), follower(budget("web", 0, healthy=1, desired=2))])
def test_a_surge_that_would_not_help_is_neither_made_nor_offered(objects):
    assert not check(objects, surge=True).evictions
    assert "--surge" not in check(objects).violations[0].blocked_detail


def test_a_surge_must_fit_while_the_old_pod_still_runs():
    nodes = [node("n1", "a"), node("n2", "a", labels={"pool": "red"})]
    web = replicas("web", "n1", node_selector=RED, anti_affinity=(term("web", ZONE),))
    assert blocked(check([*nodes, *web], surge=True)) == {("web", "NodeAffinity"): "NoFeasibleNode"}
    assert moves(check([*nodes, *web], lift=("LastReplica",))) == [("web-0", "n2")]


def test_a_pod_that_nothing_holds_is_evicted_and_not_surged():
    [eviction] = check([node("n1"), node("n2"), *replicas("web", "n1", "n1")], surge=True).evictions
    assert eviction.method == "evict"
